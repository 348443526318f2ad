"""The operator with just the rights that the chart gives it, cluster-wide and in listed namespaces."""

import contextlib

import pytest
import yaml

from tests.support import HttpProxy, eventually, resource
from tests.support.scaling import job_worker
from tools import manifests
from warren.sandbox import Operator

TEMPLATE = {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "x", "image": "x"}]}}
STATEFUL_SET = {
    "apiVersion": "apps/v1",
    "kind": "StatefulSet",
    "metadata": {"name": "ledger"},
    "spec": {"replicas": 0, "selector": {"matchLabels": {"app": "x"}}, "template": TEMPLATE},
}
GRANTS = (
    "--set=rbac.writeSecrets=true,rbac.patchPods=true,rbac.jobs=true",
    '--set-json=rbac.scaleTargets=[{"apiGroup": "apps", "resources": ["statefulsets"]}]',
)


@pytest.fixture
def world(bare_world, operator):
    operator.stop()
    return bare_world


@contextlib.contextmanager
def installed(world, *values):
    """Runs the operator with the arguments and the service account of the chart's pod."""
    text = manifests.template(
        "--set=crds.install=false,rbac.userRoles=false",
        *values,
        release=f"warren-{world.id}",
        namespace=world.namespace,
    )
    objects = list(filter(None, yaml.safe_load_all(text)))
    world.apply([each for each in objects if "Role" in each["kind"] or each["kind"] == "ServiceAccount"])
    pod = next(each for each in objects if each["kind"] == "Deployment")["spec"]["template"]["spec"]
    args = [arg for arg in pod["containers"][0]["args"][1:] if not arg.startswith("--listen")]
    token = world.plane.kubectl("create", "token", pod["serviceAccountName"], "-n", world.namespace).strip()
    with HttpProxy.for_apiserver(world.plane) as api:
        kubeconfig = world.plane.write_kubeconfig(world.id, token=token, server=api.url)
        with Operator(kubeconfig, *args) as world.operator:
            yield api


@pytest.mark.parametrize("listed", [False, True], ids=["cluster-wide", "listed namespaces"])
def test_the_chart_grants_all_that_the_operator_asks_for(world, listed):
    tenant, outsider = world.new_namespace(labels={"team": world.id}), world.new_namespace()
    scope = [f"--set=watchNamespaces={{{world.namespace},{tenant}}}"] if listed else []
    allow = [{"namespaceSelector": {"matchLabels": {"team": world.id}}, "vhosts": ["*"]}]
    theirs = resource("Queue", "theirs", brokerRef={"name": "default", "namespace": world.namespace})
    world.apply(theirs, namespace=outsider)

    with installed(world, *GRANTS, *scope) as api:
        queues = [{"name": "jobs"}]
        world.settle(
            world.broker(allow=allow),
            resource("Exchange", "events", type="fanout"),
            resource("Queue", "jobs", deletionPolicy="Delete"),
            resource("Binding", "all", exchange="events", toQueue="jobs"),
            resource("User", "app", consume=["jobs"]),
            resource("Worker", "app", queueRefs=queues, template=TEMPLATE),
            job_worker("batch", "jobs"),
            STATEFUL_SET,
            resource("Worker", "ledger", queueRefs=queues, scaleTargetRef={"kind": "StatefulSet", "name": "ledger"}),
        )
        world.amqp.publish("", exchange="events")
        eventually(lambda: world.replicas("app") == world.get("StatefulSet", "ledger")["spec"]["replicas"] == 1)
        eventually(lambda: world.items("batch/v1/Job"))

        world.apply(theirs, namespace=tenant)
        broker = world.condition("Broker", "default")
        if listed:
            world.wait_reason("Queue", "theirs", "NotAllowed", tenant)
            assert "namespaceSelector matches nothing" in broker["message"]
            assert world.condition("Queue", "theirs", outsider) is None
        else:
            world.wait_ready("Queue", "theirs", tenant)
            world.wait_reason("Queue", "theirs", "NotAllowed", outsider)
            assert "namespaceSelector" not in broker["message"]

        for kind, name in (("User", "app"), ("Binding", "all"), ("Queue", "jobs")):
            world.delete(kind, name)
            world.wait_gone(kind, name)
        assert {(request.method, request.path) for request in api.requests if request.status == 403} == set()


def test_a_missing_grant_fails_only_what_needs_it_and_names_its_value(world):
    world.apply(STATEFUL_SET)
    with installed(world, f"--set=watchNamespaces={{{world.namespace}}}"):
        queues = [{"name": "jobs"}]
        world.apply(
            job_worker("batch", "jobs"),
            resource("User", "app", consume=["jobs"]),
            resource("Worker", "ledger", queueRefs=queues, scaleTargetRef={"kind": "StatefulSet", "name": "ledger"}),
        )
        world.settle(
            world.broker(), resource("Queue", "jobs"), resource("Worker", "app", queueRefs=queues, template=TEMPLATE)
        )
        world.wait_reason("User", "app", "Rejected", saying="rbac.writeSecrets")
        world.wait_reason("Worker", "ledger", "Rejected", saying="rbac.scaleTargets")
        world.wait_reason("Worker", "batch", "Rejected", saying="rbac.jobs=true")
