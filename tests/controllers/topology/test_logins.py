"""A User's password: how it is rotated, and that nothing else changes it."""

import base64
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import eventually, resource, stays
from tests.support.rotation import (
    SECRET,
    Pod,
    application,
    logins,
    pod_template,
    rotate,
    rotate_with_kills,
    template_of,
)
from tests.support.topology import wait_event
from warren.topology.kinds import accounts


@pytest.fixture
def world(make_world):
    return make_world(broker={"resyncInterval": "30s"})


def works(world, uri):
    parts = urlsplit(uri)
    name = unquote(parts.username)
    return world.rabbitmq.logs_in(name, unquote(parts.password)) and world.api.find("permissions", world.vhost, name)


def uri(world, secret=SECRET):
    return world.secret(secret)["uri"]


def reasons(world, name="app"):
    return [event["reason"] for event in world.events(name)]


def rotated(world, value):
    before = uri(world)
    rotate(world, value)
    eventually(lambda: uri(world) != before)
    return before


def forget(world, name="app"):
    """The resource goes without Warren's having a say, as with a cluster that is lost."""
    world.patch("User", name, {"metadata": {"finalizers": None}})
    world.delete("User", name)


def test_twenty_rotations_refuse_no_login_with_the_operator_killed_at_each_step(watched, proxy, kube_proxy):
    world, sent, received = watched, [], []
    world.settle(application(rotation={"overlap": "3s"}))
    pod = Pod(world)

    def reconnect():
        assert works(world, uri(world)) and works(world, pod.uri)
        pod.follow()
        client = world.amqp_client(pod.uri)
        sent.append(str(len(sent)))
        client.publish("jobs", sent[-1])
        received.append(client.take("jobs").text)
        client.close()

    rotate_with_kills(world, {"rabbitmq": proxy, "kubernetes": kube_proxy}, 20, reconnect, world.operator.freeze)
    assert (received, pod.starts) == (sent, 21)
    assert "Repaired" not in reasons(world)


def test_the_old_login_stays_for_the_overlap_and_then_while_it_is_used(world):
    world.settle(resource("User", "app", limits={"maxChannels": 7}, rotation={"overlap": "2m"}))
    name = f"{world.namespace}.app"
    old = rotated(world, "first")
    client = world.connect(uri=old)
    world.wait_reason("User", "app", "Ready", timeout=90, saying="It is still used by 127.0.0.1.")
    status = world.status("User", "app")
    assert (status["username"], status["previousUsername"]) == (f"{name}~warren", name)
    assert world.api.get("users", f"{name}~warren")["limits"] == {"max-channels": 7}

    second = uri(world)
    rotate(world, "second")
    stays(lambda: works(world, old) and uri(world) == second, 200, interval=10)
    world.wait_reason("User", "app", "Ready", saying="The next rotation waits")
    client.close()
    eventually(lambda: uri(world) != second, 150)
    assert not works(world, old)
    stays(lambda: works(world, second), 110, interval=10)
    eventually(lambda: logins(world) == [name], 150)
    wait_event(world, "app", "LoginRemoved", "~warren")


def test_a_planned_rotation_is_neither_reported_nor_counted_as_drift(world):
    def repairs():
        return [line for line in world.operator.metrics().splitlines() if "drift" in line and world.namespace in line]

    world.settle(resource("User", "app", rotation={"every": "3m", "overlap": "10s"}))
    first, counted, since = uri(world), repairs(), world.condition("User", "app")["lastTransitionTime"]
    stays(lambda: uri(world) == first, 170, interval=10)
    eventually(lambda: not works(world, first), 300, interval=1)
    wait_event(world, "app", "LoginRemoved", "")
    assert reasons(world).count("LoginChanged") == 1 and "Repaired" not in reasons(world)
    assert (repairs(), world.condition("User", "app")["lastTransitionTime"]) == (counted, since)


def test_a_changed_password_secret_is_in_effect_within_seconds(world, kube_proxy):
    world.put_secret("chosen", password="first")
    world.settle(application(passwordSecretRef={"name": "chosen"}))
    template = template_of(world)
    world.put_secret("chosen", password="second")
    eventually(lambda: world.rabbitmq.logs_in(f"{world.namespace}.app", "second"), 4)
    eventually(lambda: template_of(world) != template, 1)
    assert "Repaired" not in reasons(world)
    assert not [each for each in kube_proxy.requests if each.method == "GET" and each.path.endswith("/secrets")]


def test_deleting_the_secret_revokes_every_login_at_once(world):
    world.settle(application())
    old = rotated(world, 1)
    current = uri(world)
    world.connect(uri=old), world.connect(uri=current)
    wait_event(world, "app", "LoginChanged", "")
    template = template_of(world)
    world.delete("Secret", SECRET)
    eventually(lambda: not works(world, old) and not works(world, current), 4)
    assert works(world, uri(world)) and logins(world) == [f"{world.namespace}.app"]
    eventually(lambda: template_of(world) != template, 1)


def test_only_workloads_that_read_the_secret_roll_and_one_that_may_not_be_patched_gets_an_event(world):
    follows = {"queueRefs": [{"name": "jobs"}]}
    template = {"metadata": {"labels": {"a": "b"}}, **pod_template(envFrom=[{"secretRef": {"name": SECRET}}])}
    spec = {"replicas": 1, "selector": {"matchLabels": {"a": "b"}}, "template": template}
    world.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "own"}, "spec": spec})
    world.settle(
        application(),
        resource("Worker", "own", scaleTargetRef={"name": "own"}, **follows),
        resource("Worker", "paused", template=pod_template(), **follows),
        resource("Worker", "other", template=pod_template(envFrom=[{"secretRef": {"name": "other"}}]), **follows),
    )
    world.patch("Worker", "paused", {"metadata": {"annotations": {"warren.dev/paused": "true"}}})
    world.wait_reason("Worker", "paused", "Paused")
    before = {name: template_of(world, name) for name in ("app", "own", "paused", "other")}
    rotated(world, 1)
    wait_event(world, "paused", "RestartNeeded", SECRET)
    after = {name: template_of(world, name) for name in before}
    assert [name for name in before if after[name] != before[name]] == ["app", "own"]
    stays(lambda: template_of(world) == after["app"], 70, interval=5)


def test_a_paused_deployment_is_not_said_to_have_rolled_and_does_so_when_it_is_resumed(world):
    world.settle(application())
    world.patch("Deployment", "app", {"spec": {"paused": True}})
    template = template_of(world)
    rotated(world, 1)
    wait_event(world, "app", "RestartNeeded", "the Deployment is paused")
    assert "Rolled" not in [event["reason"] for event in world.events("app")]
    assert template_of(world) != template


def test_a_new_address_rolls_the_workers(world, memory):
    world.settle(application())
    template, proxy = template_of(world), memory.tcp_proxy(world.rabbitmq.amqp_url)
    world.apply(world.broker(amqpUrl=proxy.url))
    eventually(lambda: template_of(world) != template)
    assert world.secret(SECRET)["port"] == str(proxy.port)


def test_a_secret_from_an_earlier_release_keeps_its_password_and_rolls_nothing(world):
    world.settle(application())
    world.operator.stop()
    secret, template = world.secret(SECRET), template_of(world)
    owner = {"apiVersion": "warren.dev/v1", "kind": "User", "name": "app"}
    owner["uid"] = world.get("User", "app")["metadata"]["uid"]
    metadata = {"annotations": {"warren.dev/logins": None, "warren.dev/broker": None}, "ownerReferences": [owner]}
    world.patch("Secret", SECRET, {"metadata": metadata, "data": {"management-uri": None}})
    world.patch("User", "app", {"status": {"secretWrittenFor": None}}, subresource="status")
    world.operator.start()
    eventually(lambda: world.secret(SECRET) == secret)
    stays(lambda: template_of(world) == template and works(world, secret["uri"]), 40, interval=5)
    assert not world.get("Secret", SECRET)["metadata"].get("ownerReferences")


@pytest.mark.parametrize("secret", [SECRET, "renamed"])
def test_a_rename_while_the_operator_is_away_keeps_a_rotated_login(world, secret):
    world.settle(application())
    rotated(world, 1)
    current = uri(world)
    world.operator.stop()
    # With no owner, a foreground deletion has no dependent to collect.
    assert not world.get("Secret", SECRET)["metadata"].get("ownerReferences")
    world.apply(resource("User", "new", name=f"{world.namespace}.app", secretName=secret))
    world.delete("User", "app")
    world.operator.start()
    world.wait_gone("User", "app")
    world.wait_ready("User", "new")
    stays(lambda: uri(world, secret) == current and works(world, current), 40, interval=5)
    assert bool(world.find("Secret", SECRET)) == (secret == SECRET)
    world.delete("User", "new")
    world.wait_gone("Secret", secret)
    assert logins(world) == []


@pytest.mark.parametrize("with_status", [False, True], ids=["from Git alone", "from a backup without Secrets"])
def test_a_rebuilt_cluster_locks_no_client_out_and_says_so(world, with_status):
    world.settle(resource("User", "app"))
    old, status = uri(world), world.status("User", "app")
    client = world.connect(uri=old)
    world.operator.stop()
    forget(world)
    world.delete("Secret", SECRET)
    world.apply(resource("User", "app", rotation={"overlap": "10s"}))
    if with_status:
        world.patch("User", "app", {"status": status}, subresource="status")
    world.operator.start()
    wait_event(world, "app", "PasswordUnknown", "~warren")
    stays(lambda: works(world, old) and works(world, uri(world)), 100, interval=10)
    client.close()
    eventually(lambda: not works(world, old), 100)


def test_going_back_to_an_earlier_secret_name_keeps_the_current_login(world):
    world.settle(resource("User", "app", secretName="earlier"))
    world.settle(resource("User", "app"))
    rotated(world, 1)
    world.settle(resource("User", "app", secretName="earlier"))
    assert uri(world, "earlier") == uri(world) and works(world, uri(world))
    world.delete("User", "app")
    world.wait_gone("Secret", "earlier")
    world.wait_gone("Secret", SECRET)


def test_a_restored_secret_keeps_its_password(world):
    world.settle(resource("User", "app"))
    secret = world.secret(SECRET)
    world.operator.stop()
    forget(world)
    world.apply(resource("User", "app"))
    world.operator.start()
    world.wait_ready("User", "app")
    assert world.secret(SECRET) == secret and works(world, secret["uri"])


def test_a_backup_with_an_outdated_password_does_not_replace_the_one_in_use(world):
    world.settle(resource("User", "app"))
    current = uri(world)
    world.operator.stop()
    forget(world)
    world.patch("Secret", SECRET, {"data": {"password": base64.b64encode(b"outdated").decode()}})
    world.apply(resource("User", "app"))
    world.operator.start()
    wait_event(world, "app", "PasswordUnknown", "")
    assert works(world, current) and works(world, uri(world))


def test_a_rebuild_during_a_rotation_waits_while_both_logins_are_in_use(world):
    world.settle(application())
    old, current = rotated(world, 1), uri(world)
    client, _ = world.connect(uri=old), world.connect(uri=current)
    world.operator.stop()
    forget(world)
    world.delete("Secret", SECRET)
    world.apply(resource("User", "app"))
    world.operator.start()
    world.wait_reason("User", "app", "Waiting", saying="knows neither password")
    assert works(world, old)
    client.close()
    world.wait_ready("User", "app")
    assert works(world, current) and works(world, uri(world))


def test_a_hash_or_no_password_leaves_none_in_the_secret(world):
    name, sha512 = f"{world.namespace}.app", "rabbit_password_hashing_sha512"
    world.settle(resource("User", "app"))
    world.put_secret("hash", passwordHash="not a hash")
    world.apply(resource("User", "app", passwordHashSecretRef={"name": "hash"}))
    world.wait_reason("User", "app", "Invalid", saying="hash_password")
    assert works(world, uri(world))
    for password in ("first", "second"):
        world.put_secret("hash", passwordHash=accounts.hashed(password, b"salt", sha512) + "\n")
        eventually(lambda password=password: world.rabbitmq.logs_in(name, password), 4)
        world.wait_ready("User", "app")
    assert "password" not in world.secret(SECRET) and "@" not in uri(world)
    world.settle(resource("User", "app", passwordless=True))
    assert world.api.get("users", name)["password_hash"] == ""
    world.settle(resource("User", "app"))
    assert works(world, uri(world)) and logins(world) == [name] and "Repaired" not in reasons(world)


def test_the_secret_has_the_labels_of_the_spec_and_keeps_those_of_others(world):
    world.settle(resource("User", "app", secretMetadata={"labels": {"a": "1", "b": ""}, "annotations": {"c": "3"}}))
    world.patch("Secret", SECRET, {"metadata": {"labels": {"theirs": "x"}}})
    assert world.get("Secret", SECRET)["metadata"]["annotations"]["c"] == "3"
    world.settle(resource("User", "app", secretMetadata={"labels": {"a": "2"}}))
    metadata = world.get("Secret", SECRET)["metadata"]
    assert metadata["labels"] == {"a": "2", "theirs": "x"} and "c" not in metadata["annotations"]
    world.apply(resource("User", "app", secretMetadata={"annotations": {"warren.dev/user": "other"}}))
    world.wait_reason("User", "app", "Invalid", saying="Warren's own")


def test_a_settled_rotation_causes_no_write(world):
    world.settle(resource("User", "app"))
    rotated(world, 1)
    wait_event(world, "app", "LoginChanged", "")
    world.wait_reason("User", "app", "Ready", saying="stays until")
    writes = len(world.kubernetes_writes())
    stays(lambda: len(world.kubernetes_writes()) == writes, 70, interval=10)


def test_a_valid_login_with_the_tag_management_is_told_the_tag_that_it_lacks(world):
    username, password = world.new_user("management")
    world.put_secret("rabbitmq", username=username, password=password)
    world.wait_reason("Broker", "default", "Unauthorized", saying="lacks the policymaker tag")
