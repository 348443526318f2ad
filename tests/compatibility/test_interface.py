"""Nothing of the released interface goes or changes. The rules are in docs/operating/compatibility.md."""

import sys
from importlib.metadata import entry_points

import pytest
import yaml

from tests.compatibility.interface import breaks, crd_facts, describe
from tests.compatibility.release import LATEST, RELEASES
from tests.tools import ROOT, run
from tools import manifests
from warren.api import crd


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_the_released_interface_is_all_there(release):
    assert breaks(release.recorded("interface"), describe(ROOT)) == []


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_the_chart_takes_the_released_values(release):
    assert "kind: Deployment" in manifests.template("--values", release.records / "values.yaml")


def test_the_entry_points_work(tmp_path):
    scripts = entry_points(group="console_scripts")
    assert scripts["warren"].value == scripts["kubectl-warren"].value == "warren.cli.main:main"
    assert run(sys.executable, "-m", "warren", "--version").startswith("warren ")
    run(sys.executable, "-m", "warren.api.crd", tmp_path)
    assert yaml.safe_load((tmp_path / "queues.warren.dev.yaml").read_text())["spec"]["names"]["kind"] == "Queue"


def add(name, **schema):
    return lambda spec: spec["properties"].update({name: schema})


def change(name, **schema):
    return lambda spec: spec["properties"][name].update(schema)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        pytest.param(add("new", type="string"), None, id="a new field"),
        pytest.param(add("new", type="object", required=["a"]), None, id="a new field that has required parts"),
        pytest.param(change("type", enum=["quorum", "classic", "stream", "new"]), None, id="a new enum value"),
        pytest.param(add("new", type="object", properties={"a": {"default": 1}}), None, id="a default in a new object"),
        pytest.param(change("bindings", maxItems=9999), None, id="a wider bound"),
        pytest.param(add("new", type="boolean", default=False), None, id="a new field's default"),
        pytest.param(change("deliveryLimit", default=20), "default is new", id="a default for an old field"),
        pytest.param(change("type", default="classic"), "was 'quorum' and is 'classic'", id="another default"),
        pytest.param(change("type", enum=["quorum"]), ".type enum was", id="an enum value less"),
        pytest.param(change("vhost", enum=["a"]), ".vhost enum is new", id="an enum for free text"),
        pytest.param(change("bindings", maxItems=8), "maxItems was 256", id="a tighter bound"),
        pytest.param(change("deliveryLimit", type="string"), "was 'integer'", id="another type"),
        pytest.param(lambda spec: spec["properties"].pop("maxAge"), ".maxAge is gone", id="a field less"),
        pytest.param(lambda spec: spec.update(required=["vhost"]), "required is new", id="a newly required field"),
    ],
)
def test_a_crd_may_only_grow(edit, complaint):
    (queue,) = (each for each in crd.definitions() if each["spec"]["names"]["kind"] == "Queue")
    before = crd_facts([queue])
    edit(queue["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    found = breaks(before, crd_facts([queue]))
    assert [complaint in line for line in found] == ([True] if complaint else []), found


@pytest.mark.parametrize(
    "fact",
    [
        "event Repaired",
        "command warren dlq replay --dry-run",
        "command warren run --log-level default",
        "value .rbac .writeSecrets",
        "python warren.api.conditions.Reason.MISMATCH",
        "python warren.api.resource.parse (namespace) position",
        "python warren.sandbox.RabbitMQ.amqp_port",
    ],
)
def test_a_fact_that_goes_or_changes_is_noticed(fact):
    released = LATEST.recorded("interface")
    assert breaks(released, {key: value for key, value in released.items() if key != fact}) == [f"{fact} is gone"]
    assert len(breaks(released, {**released, fact: "other"})) == 1


def test_a_new_kind_may_have_defaults_but_an_old_command_no_new_required_flag():
    released = LATEST.recorded("interface")
    assert breaks(released, {**released, "crd Novel": "object", "crd Novel .spec .a default": 1}) == []
    assert breaks(released, {**released, "command warren plan --new required": True}) != []
