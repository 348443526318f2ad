"""What a released operator leaves in Kubernetes and on RabbitMQ: how to make it, record it, and load the record."""

import base64
import hashlib
import json

from tests.compatibility.release import HERE, RELEASES
from tests.support import eventually
from tests.support.scaling import wait_replicas
from tests.support.topology import fill, reject_all, remove
from warren.api.kinds import KINDS

REPLICAS = 3
DEAD_LETTERS = 2
BACKLOGS = {"emails": REPLICAS, "invoices": 4, "retained": 5, "unlimited": 2, "classic": 2, "owned": 1, "unroutable": 1}

_PASSWORD = "not-a-secret"
_METADATA = ("name", "uid", "labels", "annotations", "finalizers", "ownerReferences")
_ON_THE_BROKER = (
    *("vhosts", "users", "permissions", "topic_permissions", "policies", "queues", "exchanges", "bindings"),
    *("parameters", "global_parameters"),
)


def manifests(world, release):
    files = (HERE / f"resources/{each}.yaml" for each in RELEASES if each.format <= release.format)
    return "---\n".join(file.read_text() for file in files).replace("WORLD", world.id)


def far_vhost(world):
    return f"{world.id}-far"


def _make_far_end(servers):
    """What the links take messages from. Warren does not manage it."""
    world = servers.world
    vhost = world.new_vhost(far_vhost(world))
    world.api.put("users", "link", password=_PASSWORD, tags="")
    world.api.put("permissions", vhost, "link", configure=".*", write=".*", read=".*")
    world.api.put("exchanges", vhost, "news", type="fanout", durable=True)
    for queue in ("outbox", "federated"):
        world.api.put("queues", vhost, queue, durable=True)
    world.put_secret("far", uri=f"amqp://link:{_PASSWORD}@127.0.0.1:{servers.slow_link.port}/{vhost}")


def make(servers, release):
    """With that release's operator running."""
    world = servers.world
    _make_far_end(servers)
    world.new_vhost(f"{world.id}-owned", create=False)
    world.settle(world.broker(id="released", managementUrl=servers.proxy.url), manifests(world, release))
    remove(world, "Queue", "retained", *(["retained-retrying"] if release.has_links_and_retries else []))
    _publish(world)
    wait_replicas(world, "mailer", REPLICAS)
    eventually(lambda: world.status("Worker", "mailer")["replicas"] == REPLICAS)
    eventually(lambda: world.status("Queue", "invoices")["deadLetters"] == DEAD_LETTERS)


def _publish(world):
    """The messages are not recorded: all that they carry is RabbitMQ's, and a client cannot publish `x-death`."""
    fill(world, "invoices", DEAD_LETTERS, "dead")
    reject_all(world, "invoices", DEAD_LETTERS)
    eventually(lambda: world.amqp.ready("invoices.dlq") == DEAD_LETTERS)
    for queue, count in BACKLOGS.items():
        fill(world, queue, count)


def _placeholders(servers):
    world = servers.world
    cluster = world.api.get("global-parameters", "internal_cluster_id")["value"]
    return {
        "WORLD": world.id,
        "MANAGEMENT_URL": servers.proxy.url,
        "CLUSTER_ID": cluster,
        "CLUSTER_DIGEST": hashlib.sha256(cluster.encode()).hexdigest()[:16],
        "AMQP_PORT": str(world.rabbitmq.amqp_port),
        "LINK_PORT": str(servers.slow_link.port),
    }


def record(servers, release):
    world = servers.world
    kinds = {each["spec"]["names"]["kind"] for each in release.crds()}
    objects = [each for kind in KINDS if kind in kinds for each in world.items(kind)]
    assert {each["kind"] for each in objects} == kinds, "Give each kind a resource."
    objects += [world.get("Secret", f"{user}-rabbitmq") for user in ("mailer", "owned")]
    objects.append(world.get("Deployment", "mailer"))
    for each in objects:
        kept = (*_METADATA, "managedFields") if each["kind"] == "Deployment" else _METADATA
        each["metadata"] = {key: value for key, value in each["metadata"].items() if key in kept}
        if each["kind"] == "Secret":
            data = {key: base64.b64decode(value).decode() for key, value in each.pop("data").items()}
            each["stringData"] = {key: value.replace(data["password"], _PASSWORD) for key, value in data.items()}
    exported = world.api.get("definitions")

    def is_warrens(row):
        return world.id in json.dumps(row) and far_vhost(world) not in (row.get("vhost"), row.get("name"))

    broker = {part: list(filter(is_warrens, exported[part])) for part in _ON_THE_BROKER}
    broker["users"] = [{"name": each["name"], "tags": each["tags"], "password": _PASSWORD} for each in broker["users"]]
    text = json.dumps({"kubernetes": objects, "rabbitmq": broker})
    for placeholder, value in _placeholders(servers).items():
        text = text.replace(value, placeholder)
    return json.loads(text)


def load(servers, release):
    """With no operator running."""
    world = servers.world
    _make_far_end(servers)
    text = json.dumps(release.recorded("state"))
    for placeholder, value in _placeholders(servers).items():
        text = text.replace(placeholder, value)
    state = json.loads(text)
    world.api.post("definitions", **state["rabbitmq"])
    _publish(world)
    uids = {}
    for each in state["kubernetes"]:
        kind, metadata = each["kind"], each["metadata"]
        for owner in metadata.get("ownerReferences", ()):
            owner["uid"] = uids[owner["uid"]]
        uid, managed = metadata.pop("uid"), metadata.pop("managedFields", None)
        made = world.kube.endpoint.request("POST", world.kube.path(kind, None, world.namespace), each)
        uids[uid] = made["metadata"]["uid"]
        if managed:
            world.patch(kind, metadata["name"], {"metadata": {"managedFields": managed}})
        if kind in KINDS:
            # Today's CRDs may add defaults to a spec, but must drop nothing.
            stored = world.patch(kind, metadata["name"], {"status": each["status"]}, subresource="status")
            assert each["spec"].items() <= stored["spec"].items()
            assert each["status"] == stored["status"]
