"""`warren plan`: it writes nothing, and the operator then does as it said."""

import pytest
import yaml

from tests.support import HttpProxy, resource
from tests.support.terminal import warren, warren_json
from warren.sandbox import HttpError


def plan(world, *manifests, exits=0, args=()):
    __tracebackhide__ = True
    return warren_json(world, "plan", "-", *args, input=yaml.safe_dump_all(manifests), exits=exits)


def steps(planned):
    return [each["step"] for each in planned["steps"]]


def problems(planned):
    return {each["name"]: each["reason"] for each in planned["problems"]}


def test_the_steps_are_the_operators_and_none_is_taken(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        world.wait_ready("Broker", "default")
        vhost = world.new_vhost(create=False)
        manifests = [
            resource("Vhost", "team", name=vhost),
            resource("User", "app", vhost=vhost, consume=["jobs"]),
            resource("Queue", "jobs", vhost=vhost, bindings=[{"exchange": "amq.topic", "routingKeys": ["a.#"]}]),
        ]
        planned = plan(world, *manifests, args=["--strict"])
        assert not proxy.writes and not world.items("Queue")
        assert steps(planned)[0] == f"create vhost {vhost!r}" and "create quorum queue 'jobs'" in steps(planned)

        world.settle(*manifests)
        # Before it changes anything, the operator may write a policy as it stands.
        assert len({(write.method, write.path, write.body) for write in proxy.writes}) == len(steps(planned))
        shown = warren(world, "plan", "-", input=yaml.safe_dump_all(manifests)).stdout
        assert shown == "No changes to the broker.\n"


def test_it_warns_of_discarded_messages_and_hidden_policies(world):
    world.settle(resource("Queue", "jobs", bindings=[{"exchange": "amq.direct", "routingKeys": ["old"]}]))
    world.api.put("policies", world.vhost, "theirs", pattern="^legacy$", definition={"max-length": 7})
    world.amqp.declare("legacy", {"x-queue-type": "quorum"})
    edit = resource("Queue", "jobs", messageTTL="1s", deadLetter={"enabled": False})
    planned = plan(world, edit, resource("Queue", "legacy", overridePolicies=True), args=["--strict"], exits=1)
    assert "delete binding from 'amq.direct' to queue 'jobs' with key 'old'" in steps(planned)
    assert any("older messages are discarded" in warning for warning in planned["warnings"])
    assert any("'theirs'" in warning and "max-length" in warning for warning in planned["warnings"])
    assert problems(plan(world, resource("Queue", "legacy"))) == {"legacy": "Conflict"}


def test_the_live_resources_and_the_allow_list_count(world):
    tenant = world.new_namespace()
    world.settle(resource("Queue", "zebra", name="jobs"))
    theirs = resource("Queue", "theirs", metadata={"namespace": tenant}, brokerRef={"namespace": world.namespace})
    rival = resource("Queue", "aardvark", name="jobs", maxLength=5)
    planned = plan(world, rival, resource("Queue", "lost", vhost="absent"), theirs)
    assert problems(planned) == {"aardvark": "Conflict", "lost": "Waiting", "theirs": "NotAllowed"}
    assert not steps(planned)

    opened = world.broker(allow=[{"namespaceSelector": {"matchLabels": {"mq": "yes"}}, "vhosts": ["*"]}])
    labelled = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": tenant, "labels": {"mq": "yes"}}}
    assert "create quorum queue 'theirs'" in steps(plan(world, opened, labelled, theirs))
    assert any("'jobs'" in step for step in steps(plan(world, world.broker(policyPriority=7))))


def test_an_edit_that_the_api_server_would_refuse(world):
    world.apply(resource("Queue", "jobs"))
    edit = yaml.safe_dump(resource("Queue", "jobs", name="other", brokerRef={"name": "absent"}))
    refusal = warren(world, "plan", "-", input=edit, exits=1).stderr
    assert "spec.name: name is immutable" in refusal and "spec.brokerRef: brokerRef is immutable" in refusal


@pytest.mark.parametrize("field", ["brokerRef", "name"])
def test_to_spell_out_an_immutable_default_is_an_edit(bare_world, field):
    world = bare_world
    world.apply(resource("User", "app"))
    defaults = {"brokerRef": {"namespace": world.namespace}, "name": f"{world.namespace}.app"}
    edit = resource("User", "app", **{field: defaults[field]})
    with pytest.raises(HttpError, match=f"{field} is immutable"):
        world.apply(edit)
    assert f"{field} is immutable" in warren(world, "plan", "-", input=yaml.safe_dump(edit), exits=1).stderr


def secret(name, password):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}}


def test_a_secret_serves_one_user(world):
    world.settle(resource("User", "holder", secretName="held"))
    manifests = [
        secret("handmade", "first"),
        resource("User", "a", secretName="new"),
        resource("User", "b", secretName="new"),
        resource("User", "c", secretName="held"),
        resource("User", "d", secretName="handmade"),
    ]
    assert problems(plan(world, *manifests)) == dict.fromkeys("bcd", "Conflict")
    world.apply(*manifests)
    world.wait_ready("User", "a")
    for name in "bcd":
        world.wait_reason("User", name, "Conflict")


def test_a_password_in_the_files_counts(world):
    user = resource("User", "app", passwordSecretRef={"name": "login"})
    world.apply(secret("login", "first"))
    world.settle(user)
    assert not steps(plan(world, user, secret("login", "first")))
    assert steps(plan(world, user, secret("login", "second"))) == [f"update user '{world.namespace}.app'"]
