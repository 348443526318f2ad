"""What a Worker learns from RabbitMQ's consumers, and the settings that are refused."""

import pytest

from tests.support import eventually, on_versions, resource
from tests.support.scaling import (
    ALWAYS,
    queues,
    template,
    wait_event,
    worker,
    workload,
)
from warren.api.worker import WorkerSpec
from warren.sandbox import HttpError


@on_versions("3.13", "4.3")
def test_consumers_that_would_lose_or_repeat_jobs_are_findings(world):
    def finding(name):
        condition = world.condition("Worker", name, type="AtRisk")
        return condition["reason"] if condition and condition["status"] == "True" else None

    def with_grace(name, seconds):
        return worker(
            name, "timed", template={"spec": {**template()["spec"], "terminationGracePeriodSeconds": seconds}}
        )

    queues(world, "careless")
    world.settle(resource("Queue", "timed", consumerTimeout="2m"))
    world.amqp.consume("timed")
    channel = world.amqp.channel()
    channel.basic_consume("careless", lambda *_: None, auto_ack=True)
    existing = workload("existing", 0)
    existing["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 121
    world.settle(existing, worker("existing", "timed", target="existing"))
    world.settle(worker("careless"), with_grace("patient", 121), with_grace("fitting", 120))
    expected = {"careless": "AutoAck", "patient": "ConsumerTimeout", "existing": "ConsumerTimeout", "fitting": None}
    eventually(lambda: {name: finding(name) for name in expected} == expected)
    wait_event(world, "patient", "ConsumerTimeout", "of 2m on queue 'timed'")

    channel.close()
    world.amqp.consume("careless")
    world.settle(with_grace("patient", 60))
    eventually(lambda: finding("careless") is finding("patient") is None)


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({"targetWait": "4s"}, "at least 5s"),
        ({"ratePerReplica": 0}, "ratePerReplica"),
        ({"queueRefs": None}, "in queueRefs, in queues or in both"),
        ({"queues": [{"name": "a", "pattern": "a"}]}, "exactly one of name and pattern"),
        ({"queues": [{"pattern": "(a"}]}, "must be a regular expression"),
        ({"queues": [{"pattern": "(?:a{5000}){1000}"}]}, "must be a regular expression"),
        ({"queues": [{"pattern": "(?!a).*"}]}, "no lookarounds"),
        ({"jobTemplate": {}}, "or else jobTemplate"),
        ({"template": None, "jobTemplate": {}, "targetWait": "5s"}, "remove targetWait"),
        ({"jobHistory": {}}, "only to jobTemplate"),
        ({"schedules": [{**ALWAYS, "minReplicas": 11}]}, "above maxReplicas"),
        ({"schedules": [{**ALWAYS, "minReplicas": 1, "start": "0 24 * * *"}]}, "must be a cron time"),
        ({"schedules": [{**ALWAYS, "minReplicas": 1, "timeZone": "Europe/Atlantis"}]}, "IANA time zone"),
    ],
)
def test_the_api_server_and_the_model_both_refuse(plane, spec, saying):
    manifest = worker("bad")
    manifest["spec"] = {key: value for key, value in (manifest["spec"] | spec).items() if value is not None}
    with pytest.raises(HttpError, match=saying):
        plane.api.apply(manifest, dry_run=True)
    with pytest.raises(ValueError, match=saying):
        WorkerSpec.model_validate(manifest["spec"])
