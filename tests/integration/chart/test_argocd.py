"""An application's life under the real Argo CD, with the example's health check and sync policy: `make argocd`."""

import os

import pytest
import yaml

from tests.support import eventually, resource, stays
from tests.support.argocd import EXAMPLES, NAMESPACE, ArgoCD
from tests.support.rollouts import bring_up, set_deadline
from tests.support.scaling import following, template, wait_replicas

pytestmark = pytest.mark.skipif(not os.environ.get("WARREN_ARGOCD"), reason="needs a network of its own: make argocd")

KIND = "argoproj.io/v1alpha1/Application"
SECONDS = 90
BACKLOG = ["a", "b", "c"]


@pytest.fixture(scope="module")
def argocd(plane):
    with ArgoCD(plane) as argocd:
        yield argocd


class Application:
    def __init__(self, argocd, world):
        self._argocd, self._kube, self._name = argocd, world.kube, world.id
        self._manifests, self._commit = {}, None
        *_, self._body = yaml.safe_load_all((EXAMPLES / "applications.yaml").read_text())
        self._body["metadata"]["name"] = self._name
        self._body["spec"]["source"] = {"repoURL": argocd.repository.as_uri(), "targetRevision": "main", "path": "."}
        self._body["spec"]["destination"]["namespace"] = world.namespace

    def push(self, *manifests, remove=()):
        self._manifests |= {f"{each['kind']}/{each['metadata']['name']}": each for each in manifests}
        self._manifests = {key: each for key, each in self._manifests.items() if key not in remove}
        self._commit = self._argocd.commit(self._manifests.values())
        self._body["metadata"]["annotations"] = {"argocd.argoproj.io/refresh": "normal"}
        self._kube.apply(self._body)

    def _status(self):
        return self._kube.get(KIND, self._name, NAMESPACE).get("status", {})

    def state(self):
        """The phase of the last commit's sync, whether all is in sync, and the health."""
        status = self._status()
        operation = status.get("operationState", {})
        if operation.get("syncResult", {}).get("revision") != self._commit:
            return None
        return operation["phase"], status["sync"]["status"], status["health"]["status"]

    def wait(self, health="Healthy", phase="Succeeded", sync="Synced"):
        def explain():
            status = self._status()
            parts = {key: status.get(key) for key in ("conditions", "resources")}
            return f"{self.state()} {status.get('operationState', {}).get('message')}\n{yaml.safe_dump(parts)}"

        eventually(lambda: self.state() == (phase, sync, health), SECONDS, explain=explain)

    def message(self, kind):
        return next(each["health"]["message"] for each in self._status()["resources"] if each["kind"] == kind)

    def delete(self):
        self._kube.delete(KIND, self._name, NAMESPACE)
        eventually(lambda: self._kube.find(KIND, self._name, NAMESPACE) is None, SECONDS)


def emails(name="emails", /, **more):
    return resource("Queue", name, bindings=[{"exchange": "orders"}], **more)


def mailer(image):
    return following("mailer", {"name": "emails"}, template=template(image=image))


@pytest.fixture
def app(argocd, world):
    """After its first sync, with a backlog. Deleting it at the end must leave that."""
    app = Application(argocd, world)
    app.push(
        mailer("good"),
        resource("User", "mailer", consume=["emails"]),
        emails(),
        resource("Exchange", "orders", type="fanout"),
    )
    app.wait()
    world.amqp.publish_many("", BACKLOG, exchange="orders")
    wait_replicas(world, "mailer", len(BACKLOG))
    yield app
    app.delete()
    assert [kind for kind in ("Queue", "Exchange", "User", "Worker", "Deployment") if world.items(kind)] == []
    assert [message.text for message in world.amqp.drain("emails")] == BACKLOG


def test_scaling_is_no_change_and_an_edit_is_in_effect_once_it_is_healthy(app, world):
    stays(lambda: app.state() == ("Succeeded", "Synced", "Healthy"), 5)
    app.push(emails(deliveryLimit=7))
    app.wait()
    assert [each["definition"].get("delivery-limit") for each in world.api.get("policies", world.vhost)].count(7) == 1


def test_a_held_write_is_degraded_until_its_cause_is_gone(app):
    into_nothing = {"source": {"queue": "old"}, "destination": {"exchange": "amq.fanout"}, "deletionPolicy": "Delete"}
    app.push(resource("Queue", "old"), resource("Shovel", "carry", **into_nothing))
    app.wait("Degraded")
    assert app.message("Shovel").startswith("WouldLoseMessages")
    app.push(resource("Queue", "new", bindings=[{"exchange": "amq.fanout"}]))
    app.wait()


def test_an_image_that_cannot_be_pulled_is_progressing_and_then_degraded(app, world):
    app.push(mailer("absent"))
    app.wait("Progressing")
    set_deadline(world, "mailer", 1)
    app.wait("Degraded")
    assert app.message("Worker").startswith("RolloutFailed")
    set_deadline(world, "mailer", 600)
    app.push(mailer("mended"))
    app.wait("Progressing")
    bring_up(world, "mailer", "mended")
    app.wait()


def test_a_rename_keeps_the_queue_and_pruning_retains_it(app, world):
    app.push(emails("renamed", name="emails"), remove=["Queue/emails"])
    app.wait()
    assert [each["metadata"]["name"] for each in world.items("Queue")] == ["renamed"]
    app.push(remove=["Queue/renamed", "User/mailer", "Worker/mailer"])
    app.wait()
    world.wait_gone("Secret", "mailer-rabbitmq")


def test_a_paused_resource_holds_up_pruning_until_it_is_resumed(app, world):
    app.push(emails(metadata={"annotations": {"warren.dev/paused": "true"}}))
    app.wait("Suspended")
    app.push(remove=["User/mailer"])
    app.wait("Suspended", "Running", "OutOfSync")
    stays(lambda: world.find("User", "mailer"), 5)
    world.patch("Queue", "emails", {"metadata": {"annotations": {"warren.dev/paused": None}}})
    world.wait_gone("User", "mailer")
