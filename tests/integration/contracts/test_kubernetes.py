"""The control plane in memory answers as Kubernetes does."""

import json

import aiohttp

from tests.support import resource
from tests.support.scaling import workload
from tests.support.world import custom_kind

# The operator of this test process may be running, and would write to Warren's own kinds.
SCALE = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
CRATE = custom_kind("contract.test", "Crate", subresources={"status": {}, "scale": SCALE})
CRATE["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
    "type": "object",
    "properties": {
        "spec": {
            "type": "object",
            "properties": {
                "size": {"type": "integer"},
                "colour": {"type": "string", "default": "red"},
                "note": {"type": "string"},
            },
        },
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}


def crate(name, metadata=None, **spec):
    return resource("Crate", name, metadata=metadata, **spec) | {"apiVersion": "contract.test/v1"}


def config(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def test_generations_status_conflicts_and_finalizers(agree, bare_world):
    def script(world, same):
        world.plane.install_crds([CRATE])
        world.eventually(lambda: world.kube.endpoint.answers("/apis/contract.test/v1"))
        request, path = world.kube.endpoint.request, world.kube.path("Crate", "a", world.namespace)

        def json_patch(*operations):
            return request("PATCH", path, operations, content_type="application/json-patch+json")

        def version():
            return world.get("Crate", "a")["metadata"]["resourceVersion"]

        same.now(world.get, "Crate", "a")
        same.now(world.apply, crate("a", size=1) | {"status": {"ignored": True}})
        same.now(request, "POST", path.removesuffix("/a"), crate("a"))
        world.apply(crate("dry"), dry_run=True)
        same.now(world.find, "Crate", "dry")
        same.now(world.patch, "Crate", "a", {"spec": {"typo": 1}})
        first = version()
        same.now(world.patch, "Crate", "a", {"spec": {"size": 1}})
        same.now(lambda: version() == first)
        same.now(world.patch, "Crate", "a", {"spec": {"size": 9}, "status": {"size": 1}}, subresource="status")
        same.now(world.patch, "Crate", "a", {"spec": {"colour": None, "size": 2}, "status": {"size": 9}})
        same.now(world.patch, "Crate", "a", {"metadata": {"resourceVersion": first}, "spec": {"size": 3}})
        same.now(world.patch, "Crate", "a", {"spec": {"replicas": 4}}, subresource="scale")
        same.now(json_patch, {"op": "test", "path": "/spec/size", "value": 0})
        same.now(json_patch, {"op": "add", "path": "/metadata/finalizers", "value": ["contract.test/a"]})
        same.now(request, "DELETE", path, {"preconditions": {"uid": "another"}})
        same.now(request, "DELETE", path)
        same.now(world.patch, "Crate", "a", {"metadata": {"finalizers": ["contract.test/a", "contract.test/b"]}})
        world.patch("Crate", "a", {"metadata": {"finalizers": None}})
        same.now(world.find, "Crate", "a")

    agree(script, bare_world)


def test_an_apply_removes_only_what_its_manager_alone_had(agree, bare_world):
    def script(world, same):
        def after(manager, **data):
            (applied,) = world.apply(config("a") | {"data": data}, manager=manager)
            entries = applied["metadata"]["managedFields"]
            return sorted(applied["data"].items()), sorted(
                (e["manager"], sorted(e["fieldsV1"]["f:data"])) for e in entries
            )

        same.now(after, "one", own="1", shared="1", taken="1")
        same.now(after, "two", shared="1", taken="2")
        same.now(after, "one", new="1")
        same.now(after, "two", taken="2")

    agree(script, bare_world)


def watched(world, path, query):
    async def read():
        endpoint = world.kube.endpoint
        headers = {"Authorization": endpoint.authorization or ""}
        async with aiohttp.ClientSession(headers=headers) as session:
            response = await session.get(endpoint.url + path, params=query, ssl=endpoint.tls or False)
            return [json.loads(line) async for line in response.content]

    return world.run(read())


def test_lists_and_watches(agree, bare_world):
    def script(world, same):
        request, path = world.kube.endpoint.request, world.kube.path("ConfigMap", None, world.namespace)

        def watch(since, **query):
            events = watched(world, path, {"watch": "true", "resourceVersion": since, "timeoutSeconds": 1, **query})
            return [(each["type"], each["object"].get("code") or each["object"]["metadata"]["name"]) for each in events]

        since = world.apply(config("c"))[0]["metadata"]["resourceVersion"]
        world.apply(config("b", labels={"team": "x"}), config("a", labels={"team": "y"}))
        same.now(request, "GET", path, query={"limit": 2})
        same.now(
            lambda: request(
                "GET", path, query={"continue": request("GET", path, query={"limit": 2})["metadata"]["continue"]}
            )
        )
        for selector in ("team", "team=x", "team!=x"):
            same.now(world.items, "ConfigMap", labelSelector=selector)
        same.now(world.items, "ConfigMap", fieldSelector="metadata.name=b")

        world.apply(config("b", labels={"team": "y"}), config("a", labels={"team": "x"}))
        world.delete("ConfigMap", "a")
        # A busy server can end a watch before it has sent all.
        same.soon(watch, since)
        same.soon(watch, since, labelSelector="team=x")
        world.compact()
        same.soon(watch, since)

    agree(script, bare_world)


def test_pods_garbage_and_namespaces(agree, bare_world):
    def script(world, same):
        def pods():
            return len(world.items("Pod")), world.status("Deployment", "app").get("replicas")

        (deployment,) = world.apply(workload("app", 2))
        same.soon(pods)
        same.now(world.patch, "Deployment", "app", {"spec": {"replicas": 1}}, subresource="scale")
        same.soon(pods)
        same.soon(world.get, "Deployment", "app")
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "uid": deployment["metadata"]["uid"]}
        world.apply(config("owned", ownerReferences=[owner]))
        world.delete("Deployment", "app")
        same.soon(lambda: (world.items("Pod"), world.items("ConfigMap")))

        leaving = world.new_namespace()
        world.apply(config("free"), config("held", finalizers=["contract.test/a"]), namespace=leaving)
        world.kube.delete("Namespace", leaving)
        same.soon(world.items, "ConfigMap", leaving)
        same.now(world.apply, config("late"), namespace=leaving)
        world.patch("ConfigMap", "held", {"metadata": {"finalizers": None}}, leaving)

    agree(script, bare_world)
