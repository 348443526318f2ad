"""The chart against a real API server that has never seen Warren."""

import json
import shutil

import pytest
import yaml

from tests.support import eventually, resource
from tests.tools import CHART, ROOT
from tools import manifests
from warren.api.kinds import KINDS
from warren.sandbox import ControlPlane

OPERATOR = "system:serviceaccount:warren:warren"
EVERYTHING = {
    "defaultBroker": {
        "enabled": True,
        "spec": {"managementUrl": "http://rabbitmq:15672", "credentialsSecretRef": {"name": "rabbitmq"}},
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
    "networkPolicy": {
        "enabled": True,
        "metricsFrom": [{"namespaceSelector": {}}],
        "egress": [{"ports": [{"port": 6443}]}],
    },
    "podLabels": {"team": "platform"},
    "extraEnv": [{"name": "TZ", "value": "UTC"}],
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
}


def foreign_crd(kind):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture
def cluster():
    with ControlPlane(crds=False) as plane:
        yield plane


def can(plane, user, verb, what, namespace="default"):
    """`what` is as in kubectl: "deployments.apps/scale"."""
    name, _, subresource = what.partition("/")
    plural, _, group = name.partition(".")
    attributes = {"verb": verb, "resource": plural, "group": group, "subresource": subresource, "namespace": namespace}
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    reply = plane.api.endpoint.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return reply["status"]["allowed"]


def test_install_upgrade_and_uninstall(cluster, tmp_path):
    api = cluster.api
    cluster.install_crds([foreign_crd("ServiceMonitor"), foreign_crd("PrometheusRule")])
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "warren", "labels": restricted}})
    values = tmp_path / "values.json"
    values.write_text(json.dumps(EVERYTHING))

    def deploy(chart, *args):
        return cluster.helm("upgrade", "--install", "warren", chart, "-n", "warren", "--values", values, *args)

    def queue_fields():
        version = api.get("CustomResourceDefinition", "queues.warren.dev")["spec"]["versions"][0]
        return version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]

    # An earlier release, whose Queue lacks a field. One command brings the CRDs and a Broker.
    earlier = shutil.copytree(CHART, tmp_path / "earlier")
    crd = earlier / "files/crds/queues.warren.dev.yaml"
    definition = yaml.safe_load(crd.read_text())
    spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    del spec["properties"]["bindings"]
    crd.write_text(yaml.safe_dump(definition))
    assert "get wbroker default" in deploy(earlier)
    broker = api.get("Broker", "default", "warren")
    assert "name: brokers.warren.dev" in cluster.helm("get", "hooks", "warren", "-n", "warren")
    assert "bindings" not in queue_fields()
    eventually(lambda: len(api.items("Pod", "warren")) == 2, explain=lambda: api.items("Event", "warren"))
    assert api.items("Pod", "warren")[0]["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert json.loads(api.get("ConfigMap", "warren", "warren")["data"]["warren.json"])["panels"]

    deploy(CHART, "--set=defaultBroker.spec.resyncInterval=10s")
    assert "bindings" in queue_fields()
    assert "name: brokers.warren.dev" in cluster.helm("get", "manifest", "warren", "-n", "warren")
    upgraded = api.get("Broker", "default", "warren")
    assert (upgraded["metadata"]["uid"], upgraded["spec"]["resyncInterval"]) == (broker["metadata"]["uid"], "10s")

    api.apply(resource("Queue", "emails"), namespace="warren")
    cluster.helm("uninstall", "warren", "-n", "warren")
    assert api.find("Deployment", "warren", "warren") is None
    for kind in KINDS.values():
        assert "deletionTimestamp" not in api.get("CustomResourceDefinition", f"{kind.plural}.warren.dev")["metadata"]
    assert api.get("Queue", "emails", "warren") and api.get("Broker", "default", "warren")
    deploy(CHART)  # What stayed is taken back.


def test_who_may_do_what(cluster):
    def deploy(*args):
        cluster.helm("upgrade", "--install", "warren", CHART, "-n", "warren", "--create-namespace", *args)

    def allowed(user, requests, namespace="default"):
        return [request for request in requests if can(cluster, user, *request.split(), namespace)]

    never = [
        *("list secrets", "watch secrets", "delete secrets", "create pods", "create pods/exec", "delete pods"),
        *(
            "delete statefulsets.apps",
            "patch statefulsets.apps",
            "create queues.warren.dev",
            "delete queues.warren.dev",
        ),
        *("update leases.coordination.k8s.io", "create rolebindings.rbac.authorization.k8s.io"),
    ]
    on_request = ["create secrets", "patch secrets", "list pods", "patch pods", "patch statefulsets.apps/scale"]
    deploy()
    eventually(lambda: all(can(cluster, OPERATOR, "patch", f"{k.plural}.warren.dev/status") for k in KINDS.values()))
    assert allowed(OPERATOR, never + on_request) == []

    for role in ("view", "edit", "admin", "warren-topology"):
        cluster.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    writes = {kind.name: f"create {kind.plural}.warren.dev" for kind in KINDS.values()}
    reads = [f"list {kind.plural}.warren.dev" for kind in KINDS.values()]

    def writable(user):
        return {kind for kind, request in writes.items() if allowed(user, [request])}

    # Each role is aggregated, and each binding learned of, in its own time.
    eventually(lambda: writable("admin") == set(KINDS))
    eventually(lambda: allowed("view", reads) == allowed("admin", reads) == reads)
    eventually(lambda: writable("edit") == set(KINDS) - {"Broker", "Vhost"})
    eventually(lambda: writable("warren-topology") == {"Queue", "Exchange", "Binding", "Policy", "SuperStream"})
    assert writable("view") == set()
    assert allowed("admin", ["patch queues.warren.dev/status"]) == []

    grants = {"writeSecrets": True, "patchPods": True}
    grants["scaleTargets"] = [{"apiGroup": "apps", "resources": ["statefulsets"]}]
    deploy(f"--set-json=rbac={json.dumps(grants)}", "--set=watchNamespaces={default}")
    eventually(lambda: allowed(OPERATOR, never + on_request) == on_request)
    eventually(lambda: allowed(OPERATOR, [*on_request, *reads, "get secrets"], "kube-system") == [])


def test_the_plain_manifest_applies_and_then_shows_no_diff(cluster):
    cluster.kubectl("apply", "-f", manifests.PLAIN)
    eventually(lambda: len(cluster.api.items("Pod", "warren")) == 2)
    assert cluster.kubectl("diff", "-f", manifests.PLAIN) == ""
    for path in (ROOT / "crds").iterdir():
        wanted = yaml.safe_load(path.read_text())
        live = cluster.api.get("CustomResourceDefinition", wanted["metadata"]["name"])
        assert live["spec"]["versions"] == wanted["spec"]["versions"]
