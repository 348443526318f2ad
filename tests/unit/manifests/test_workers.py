import itertools
from types import SimpleNamespace

import pytest

from tests.support import resource
from tests.support.scaling import following, job_worker, template, worker
from warren.api import following as following_module
from warren.api.following import followed_queues
from warren.api.resource import parse
from warren.manifests.layout import Layout
from warren.manifests.lint import check

QUEUES = [
    resource("Queue", "eu", name="orders.eu", consumerTimeout="1m"),
    resource("Queue", "us", name="orders.us", vhost="other"),
    resource("Queue", "log", name="orders.log", type="stream"),
]
BROKER = resource("Broker", "default", managementUrl="http://rabbitmq", credentialsSecretRef={"name": "login"})
PATIENT = {"spec": {**template()["spec"], "terminationGracePeriodSeconds": 61}}


def layout_of(*manifests):
    return Layout(parse({**each, "metadata": {"namespace": "shop", **each["metadata"]}}) for each in manifests)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"name": "orders.eu"}, ["eu"]),
        ({"pattern": r"orders\..*"}, ["eu"]),
        ({"pattern": r"orders\..*", "vhost": "other"}, ["us"]),
        ({"pattern": "orders"}, []),
        ({"name": "orders.eu", "brokerRef": {"name": "another"}}, []),
    ],
)
def test_the_queues_that_an_entry_follows(entry, expected):
    resources = layout_of(*QUEUES, following("app", entry)).resources
    assert [ref.name for ref in followed_queues(list(resources.values())[-1], resources)] == expected


def test_a_slow_pattern_is_given_up_and_not_tried_again(monkeypatch):
    queues = (resource("Queue", f"slow-{number}") for number in range(100))
    resources = layout_of(*queues, following("app", {"pattern": "slow-.*"})).resources
    tenths = itertools.count()
    monkeypatch.setattr(following_module, "time", SimpleNamespace(thread_time=lambda: next(tenths) / 10))
    assert [followed_queues(list(resources.values())[-1], resources) for _ in range(2)] == [[], []]
    assert next(tenths) < 10


def test_one_long_pause_does_not_make_a_pattern_slow(monkeypatch):
    times = itertools.chain([0], itertools.repeat(9))
    monkeypatch.setattr(following_module, "time", SimpleNamespace(thread_time=lambda: next(times)))
    queues = (resource("Queue", f"paused-{number}") for number in (1, 2))
    resources = layout_of(*queues, following("app", {"pattern": "paused-."})).resources
    assert [ref.name for ref in followed_queues(list(resources.values())[-1], resources)] == ["paused-1", "paused-2"]


@pytest.mark.parametrize(
    ("pattern", "is_refused"),
    [
        pytest.param(r"team-\w{1,255}\.\pL+", False, id="ordinary ones"),
        pytest.param("(?:a?b?){1000}" * 12, True, id="large ones"),
        pytest.param("(?:a?b?){1000}" * 70, True, id="too large to compile"),
        pytest.param("[" + r"\pL" * 100 + "]", True, id="slow to parse"),
    ],
)
def test_a_workers_patterns_have_a_limit_together(pattern, is_refused):
    app = parse(following("app", *({"pattern": f"{pattern}{number}"} for number in range(50))))
    assert ["which is the limit" in each.message for each in app.problems] == ([True] if is_refused else [])


@pytest.mark.parametrize(
    ("manifest", "saying"),
    [
        (following("app", {"name": "made-by-an-application"}), None),
        (job_worker("app", "eu"), None),
        (following("app", {"name": "orders.log"}), "is a stream"),
        (following("app", {"name": "a", "brokerRef": {"namespace": "shop"}}, metadata={"namespace": "guest"}), "guest"),
        (job_worker("app", "eu", jobTemplate={}), "containers"),
        (job_worker("app", "eu", jobTemplate={"spec": {"template": template()}}), "restartPolicy"),
        (worker("app", "eu", template=PATIENT), "ConsumerTimeout"),
        (following("app", {"pattern": "orders.*"}, template=PATIENT), "ConsumerTimeout"),
        (
            worker(
                "app", "eu", template=PATIENT, metadata={"annotations": {"warren.dev/accept-risk": "ConsumerTimeout"}}
            ),
            None,
        ),
    ],
)
def test_what_validate_finds(manifest, saying):
    found = [each.problem.message for each in check(layout_of(BROKER, *QUEUES, manifest)) if each.ref.name == "app"]
    assert [saying in message for message in found] == ([True] if saying else [])
