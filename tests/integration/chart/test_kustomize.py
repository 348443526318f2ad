"""The kustomize component, judged by the real kustomize and by what it does to a Deployment."""

import json
import os

import yaml

from tests import tools
from tests.support import resource
from tests.tools import ROOT
from tools import kustomize

POD = yaml.safe_load("""
spec:
  serviceAccountName: account
  imagePullSecrets: [{name: token}]
  initContainers: [{name: first, image: init, envFrom: [{secretRef: {name: token}}]}]
  containers:
    - name: app
      image: app:1
      ports: [{containerPort: 80, name: http}]
      envFrom: [{configMapRef: {name: settings}}]
      env:
        - {name: KEPT, valueFrom: {secretKeyRef: {name: token, key: a}}}
        - {name: EDITED, value: "1"}
        - {name: DROPPED, valueFrom: {configMapKeyRef: {name: settings, key: a}}}
    - {name: sidecar, image: sidecar}
  volumes:
    - {name: a, configMap: {name: settings}}
    - {name: b, secret: {secretName: token}}
    - {name: c, projected: {sources: [{secret: {name: token}}, {configMap: {name: settings}}]}}
""")
PATCH = yaml.safe_load("""
spec:
  containers:
    - name: app
      ports: [{containerPort: 81}]
      env: [{name: EDITED, value: "2"}, {name: ADDED, value: "3"}, {name: DROPPED, $patch: delete}]
  volumes: [{name: d, emptyDir: {}}]
""")
OVERLAY = {
    "namePrefix": "a-",
    "configMapGenerator": [{"name": "settings", "literals": ["a=b"]}],
    "secretGenerator": [{"name": "token", "literals": ["a=b"]}],
    "images": [{"name": "app", "newTag": "2"}],
    "labels": [{"pairs": {"team": "mail"}, "includeTemplates": True}],
    "commonAnnotations": {"owner": "mail"},
}


def built(folder):
    text = tools.run(tools.kubectl(), "kustomize", folder, env={"KUBECONFIG": "/dev/null"})
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def build(folder, manifests, *, component=True, **kustomization):
    (folder / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    components = [os.path.relpath(ROOT / "kustomize", folder)] if component else []
    (folder / "kustomization.yaml").write_text(
        json.dumps({"resources": ["all.yaml"], "components": components, **kustomization})
    )
    return built(folder)


def workloads(pod):
    return [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app"}, "spec": {"template": pod}},
        resource("Worker", "app", template=pod),
        resource("Worker", "jobs", jobTemplate={"spec": {"template": pod}}),
    ]


def test_a_workers_pods_are_patched_and_renamed_as_a_deployments_are(tmp_path):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "account"}}
    manifests = [*workloads(POD), account, resource("Worker", "other", scaleTargetRef={"name": "app"})]
    overlay = OVERLAY | {"patches": [{"patch": json.dumps(each)} for each in workloads(PATCH)]}
    deployment = build(tmp_path, manifests, component=False, **overlay)["Deployment", "a-app"]
    expected = deployment["spec"]["template"]
    assert [each["image"] for each in expected["spec"]["containers"]] == ["app:2", "sidecar"]

    found = build(tmp_path, manifests, **overlay)

    assert found["Deployment", "a-app"] == deployment
    assert found["Worker", "a-app"]["spec"] == {"template": expected}
    job = {"metadata": expected["metadata"], "spec": {"template": expected}}
    assert found["Worker", "a-jobs"]["spec"] == {"jobTemplate": job}
    assert found["Worker", "a-other"]["spec"] == {"scaleTargetRef": {"name": "a-app"}}


def referring(p, secret):
    """Resources whose references have the prefix `p`."""
    ref = {"name": secret}
    return [
        resource("Broker", "main", oauth2={"clientSecretRef": ref}, tls={"caSecretRef": ref}, defaultVhost=f"{p}shop"),
        resource("Vhost", "shop", brokerRef={"name": f"{p}main"}),
        resource("Exchange", "orders", vhost=f"{p}shop", extraPolicy={"federation-upstream": f"{p}far"}),
        resource("Queue", "jobs", bindings=[{"exchange": f"{p}orders"}, {"exchange": "amq.topic"}]),
        resource("Binding", "route", exchange=f"{p}orders", toQueue=f"{p}jobs", routingKeys=["jobs"]),
        resource("User", "app", consume=[f"{p}jobs"], publish=[f"{p}orders"], passwordSecretRef=ref),
        resource("User", "hashed", passwordHashSecretRef=ref),
        resource("Shovel", "out", source={"queue": f"{p}jobs"}, destination={"uriSecretRef": ref}),
        resource("FederationUpstream", "far", uriSecretRef=ref, queue="jobs", exchange="orders"),
        resource("Worker", "app", queueRefs=[{"name": f"{p}jobs"}], queues=[{"name": f"{p}jobs"}]),
    ]


def test_a_prefix_and_a_generated_name_reach_every_reference(tmp_path):
    found = build(tmp_path, referring("", "token"), namePrefix="a-", secretGenerator=OVERLAY["secretGenerator"])
    (secret,) = (name for kind, name in found if kind == "Secret")
    assert secret.startswith("a-token-")
    for each in referring("a-", secret):
        assert found[each["kind"], f"a-{each['metadata']['name']}"]["spec"] == each["spec"]


def test_the_example_overlay_runs_under_its_own_names(world):
    found = built(ROOT / "examples/kustomize/staging")
    world.settle(list(found.values()))
    (container,) = world.get("Deployment", "staging-mailer")["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each for each in container["env"]}
    assert container["image"] == "warren-example-worker:staging"
    assert world.get("ConfigMap", container["envFrom"][0]["configMapRef"]["name"])["data"] == {"LOG_LEVEL": "debug"}

    world.amqp.publish("order.paid", "hello", exchange="staging-orders")
    mailer = world.connect(uri=world.secret(env["AMQP_URL"]["valueFrom"]["secretKeyRef"]["name"])["uri"])
    assert mailer.consume(env["QUEUE"]["value"]).next().text == "hello"


def test_the_recorded_merges_are_those_of_kubernetes(plane):
    assert json.loads(kustomize.RECORDED.read_text()) == kustomize.merges_of(plane), "Run python -m tools.kustomize."
