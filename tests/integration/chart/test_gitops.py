"""What Helm, Argo CD and Flux rely on. test_argocd.py runs Argo CD itself."""

import json

import pytest
import yaml

from tests import tools
from tests.support import eventually, resource
from tests.tools import ROOT
from tools import manifests
from warren.api.conditions import Reason, Verdict, next_status, ready_condition
from warren.sandbox import SandboxError

EXAMPLE_CHART = ROOT / "examples/chart"


def as_lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{as_lua(key)}] = {as_lua(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(as_lua, value)) + "}"
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)


def argo_health(body):
    """Argo CD gives the script the object and, of Lua's libraries, no `string`, `math` or `io`."""
    patch = yaml.safe_load((ROOT / "examples/gitops/argocd/health.yaml").read_text())
    script = yaml.safe_load(patch["data"]["resource.customizations"])["warren.dev/*"]["health.lua"]
    program = f"""
        local health = load({as_lua(script)}, "health", "t", {{obj = {as_lua(body)}, ipairs = ipairs}})()
        io.write(health.status, "\\n", health.message)
    """
    return tuple(tools.run(tools.lua(), "-", input=program).split("\n", 1))


def test_the_health_check_reads_real_statuses(world):
    world.amqp.declare("classic", {"x-queue-type": "classic"})
    [new] = world.apply(resource("Queue", "jobs"))
    world.apply(
        resource("Queue", "classic"),
        resource("Queue", "paused", metadata={"annotations": {"warren.dev/paused": "true"}}),
        resource("Binding", "early", exchange="missing", toQueue="jobs"),
    )
    # Flux's kstatus takes a resource with no observedGeneration for ready.
    assert new["status"]["observedGeneration"] != new["metadata"]["generation"]
    assert argo_health(new)[0] == "Progressing"

    for kind, name, reason, health in (
        ("Broker", "default", "Ready", "Healthy"),
        ("Queue", "jobs", "Ready", "Healthy"),
        ("Queue", "classic", "Mismatch", "Degraded"),
        ("Queue", "paused", "Paused", "Suspended"),
        ("Binding", "early", "Waiting", "Progressing"),
    ):
        world.wait_reason(kind, name, reason)
        body = world.get(kind, name)
        status, message = argo_health(body)
        assert status == health and ready_condition(body["status"])["message"] in message

    edited = world.patch("Queue", "jobs", {"spec": {"deliveryLimit": 1}})
    assert edited["status"]["conditions"][0]["status"] == "True"
    assert argo_health(edited)[0] == "Progressing"


@pytest.mark.parametrize(
    ("reason", "health"), [(Reason.ROLLING_OUT, "Progressing"), (Reason.ROLLOUT_FAILED, "Degraded")]
)
def test_the_health_check_sees_the_rollout_of_a_worker_that_is_ready(reason, health):
    status = next_status({}, 1, Verdict(Reason.READY, "Scaled.", Verdict(reason, "Not up.")), {}, 0)
    assert argo_health({"metadata": {"generation": 1}, "status": status}) == (health, f"{reason}: Not up.")


def test_the_examples_give_the_charts_values_that_they_accept():
    def read(path):
        return list(yaml.safe_load_all((ROOT / "examples/gitops" / path).read_text()))

    sources = [each["spec"]["source"] for each in read("argocd/applications.yaml")]
    releases = [each["spec"] for each in read("flux/releases.yaml") if each["kind"] == "HelmRelease"]
    uses = [(source["path"], source["helm"]["valuesObject"]) for source in sources]
    uses += [(release["chart"]["spec"]["chart"], release["values"]) for release in releases]
    assert len(uses) == 4
    for chart, values in uses:
        rendered = manifests.template(f"--set-json={json.dumps(values)}", chart=ROOT / chart)
        assert "registry.example.com/" in rendered


def test_flux_follows_a_commit_that_leaves_the_charts_version_alone():
    documents = yaml.safe_load_all((ROOT / "examples/gitops/flux/releases.yaml").read_text())
    charts = [each["spec"]["chart"]["spec"] for each in documents if each["kind"] == "HelmRelease"]
    assert [chart.get("reconcileStrategy") for chart in charts] == ["Revision"] * 2


def test_an_application_s_chart_from_install_to_uninstall(world):
    def helm(verb, *args):
        return world.plane.helm(verb, *args, f"--namespace={world.namespace}")

    def deliveries_of_a_failing_job():
        world.amqp.publish("emails", "fails")
        dead_letters, consumer, deliveries = world.amqp.ready("emails.dlq"), world.amqp.consume("emails"), 0
        while world.amqp.ready("emails.dlq") == dead_letters:
            if message := consumer.poll(0.2):
                deliveries += 1
                message.reject()
        consumer.close()
        return deliveries

    kinds = {"Queue": "emails", "User": "mailer", "Worker": "mailer"}
    helm("install", "mailer", EXAMPLE_CHART, "--wait")
    assert all(world.condition(kind, name)["status"] == "True" for kind, name in kinds.items())
    assert deliveries_of_a_failing_job() == 4

    helm("upgrade", "mailer", EXAMPLE_CHART, "--set=queue.deliveryLimit=5", "--wait")
    world.wait_ready("Queue", "emails")
    world.amqp.declare("emails", {"x-queue-type": "quorum"})  # Would raise on a 406.
    assert deliveries_of_a_failing_job() == 6

    world.amqp.publish_many("emails", [f"job {n}" for n in range(6)])
    eventually(lambda: world.replicas("mailer") == 2)
    assert world.plane.kubectl("diff", "-n", world.namespace, "-f", "-", input=helm("get", "manifest", "mailer")) == ""
    for kind, name in kinds.items():
        managers = world.get(kind, name)["metadata"]["managedFields"]
        assert {entry["manager"] for entry in managers if "f:spec" in entry["fieldsV1"]} == {"helm"}

    # A paused resource is Stalled, so a release that waits fails even though nothing in it changed.
    world.patch("Queue", "emails", {"metadata": {"annotations": {"warren.dev/paused": "true"}}})
    world.wait_reason("Queue", "emails", "Paused")
    with pytest.raises(SandboxError, match="emails"):
        helm("upgrade", "mailer", EXAMPLE_CHART, "--reuse-values", "--wait", "--timeout=3s")
    helm("upgrade", "mailer", EXAMPLE_CHART, "--reuse-values")
    world.patch("Queue", "emails", {"metadata": {"annotations": None}})
    world.wait_ready("Queue", "emails")

    # Helm 4's own watcher can stop before it has heard of each resource, and then fails for one that is terminating.
    helm("uninstall", "mailer", "--wait=legacy")
    for kind, name in (*kinds.items(), ("Deployment", "mailer")):
        world.wait_gone(kind, name)
    world.stays(lambda: (world.amqp.ready("emails"), world.amqp.ready("emails.dlq")) == (6, 2), 3)
    assert sorted(message.text for message in world.amqp.drain("emails")) == [f"job {n}" for n in range(6)]
