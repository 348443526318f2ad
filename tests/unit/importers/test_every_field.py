"""Each field of the input is converted, is known to change nothing, or is named in a note."""

import json

import pytest

from tests.unit.importers.sources import (
    JOBS,
    export,
    kubernetes,
    policy,
    run,
    said,
    specs,
    theirs,
)
from warren.importers.source import Level

UID = {"uid": "00000000-0000-0000-0000-000000000001"}


@pytest.mark.parametrize(
    ("source", "field"),
    [
        (export(novelty="hunter2"), "novelty"),
        (export(exchanges=[{"name": "dlx", "type": "fanout", "novelty": "hunter2"}]), "exchanges.novelty"),
        (export(vhosts=[{"name": "/", "metadata": {"protected_from_deletion": True}}]), "vhosts.metadata.protected"),
        (theirs("Queue", "q", name="q", autodelete="hunter2"), "spec.autodelete"),
        (theirs("Vhost", "v", name="v", limits={"novelty": 1}), "spec.limits.novelty"),
        (theirs("Federation", "f", name="f", uriSecret={"name": "s"}, uri="hunter2"), "spec.uri"),
        (theirs("Queue", "q", name="q") | {"specs": {}}, "specs"),
    ],
)
def test_an_unknown_field_is_named_without_its_value(source, field):
    conversion = run(source)
    assert f"The field '{field}" in said(conversion, Level.NOTE)
    assert conversion.manifests and "hunter2" not in json.dumps(conversion)


@pytest.mark.parametrize(
    "bad",
    [
        {"queues": [{"name": 5}]},
        {"queues": [], "exchanges": 5},
        theirs("Exchange", "x"),
        theirs("Queue", None, name="r"),
        theirs("Queue", "r", cluster=5, name="r"),
        theirs("ScaledObject", "s"),
    ],
)
def test_one_bad_object_does_not_stop_the_rest(bad):
    conversion = run(bad, JOBS)
    assert list(specs(conversion, "Queue")) == ["jobs"]
    assert "The object is left out" in said(conversion, Level.LOST)


def test_the_topology_operators_defaults():
    applied = theirs("Queue", "scratch", name="scratch", autoDelete=True)
    applied["metadata"] |= UID
    untyped = theirs("Binding", "b", source="x", destination="amq.topic")
    conversion = run(theirs("Queue", "q", name="q"), applied, theirs("Exchange", "x", name="x"), untyped)
    assert specs(conversion, "Queue") == {
        "q": {"type": "classic", "managePolicy": False},
        "scratch": {"type": "classic", "managePolicy": False, "durable": False, "autoDelete": True},
    }
    assert specs(conversion, "Exchange") == {"x": {"type": "direct", "durable": False}}
    assert specs(conversion, "Binding") == {"b": {"exchange": "x", "toExchange": "amq.topic"}}
    for field in ("durable", "destinationType"):
        assert f"{field} is not stated" in said(conversion, Level.NOTE)
    assert not said(conversion, Level.LOST)


def test_a_brokers_default_queue_type_gives_way_to_a_vhosts():
    cluster = theirs("RabbitmqCluster", "main", rabbitmq={"additionalConfig": "# a\ndefault_queue_type = quorum\n"})
    vhost = theirs("Vhost", "v", name="v", defaultQueueType="classic", tags=["billing"], tracing=True)
    conversion = run(cluster, vhost, theirs("Queue", "a", name="a"), theirs("Queue", "b", name="b", vhost="v"))
    assert {name: spec.get("type") for name, spec in specs(conversion, "Queue").items()} == {"a": None, "b": "classic"}
    assert specs(conversion, "Vhost") == {"v": {"defaultQueueType": "classic", "tags": ["billing"], "tracing": True}}


def test_a_super_stream_is_named_as_the_topology_operator_names_it():
    child = theirs("Queue", "s-partition-0", name="s-eu", type="stream", durable=True)
    conversion = run(theirs("SuperStream", "s", name="ignored", routingKeys=["eu", "us"]), child)
    assert [(m["kind"], m["metadata"]["name"], m["spec"]) for m in conversion.manifests] == [
        ("SuperStream", "s", {"routingKeys": ["eu", "us"]})
    ]
    assert "after metadata.name" in said(conversion, Level.SOURCE_PROBLEM)


def test_a_super_stream_under_a_policy_is_its_parts():
    retention = theirs("Policy", "p", name="p", pattern="^s-1$", definition={"max-age": "1D"})
    queues = specs(run(theirs("SuperStream", "s", name="s", partitions=2), retention), "Queue")
    assert {name: spec.get("maxAge") for name, spec in queues.items()} == {"s-0": None, "s-1": "1d"}
    assert queues["s-1"]["bindings"] == [
        {"exchange": "s", "routingKeys": ["1"], "arguments": {"x-stream-partition-order": 1}}
    ]


@pytest.mark.parametrize(
    ("pattern", "kept"), [("^q$", False), ("^(q|dead)$", False), ("^(q|apps)$", True), ("^q|dead$", True), ("^q", True)]
)
def test_a_policy_that_can_govern_more_becomes_a_policy(pattern, kept):
    written = specs(run(export(policies=[policy({"message-ttl": 5}, pattern=pattern, priority=3)])), "Policy")
    expected = {"pattern": pattern, "applyTo": "all", "priority": 3, "definition": {"message-ttl": 5}}
    assert written == ({"p": expected} if kept else {})


def test_an_operator_policy_goes_to_the_brokers_namespace():
    source = theirs("OperatorPolicy", "cap", name="cap", pattern="^a", definition={"expires": 9, "ha-mode": "all"})
    (manifest,) = run(source, broker={"name": "b", "namespace": "rabbit"}, rabbitmq="4").manifests
    assert manifest["metadata"]["namespace"] == "rabbit"
    assert (manifest["spec"]["operator"], manifest["spec"]["definition"]) == (True, {"expires": 9})


URI = "amqp://u:hunter2@far.invalid"


def link(component, **value):
    value = {key.replace("_", "-"): each for key, each in value.items()}
    return {"parameters": [{"component": component, "vhost": "/", "name": "l", "value": value}]}


def test_a_shovels_uri_goes_into_a_secret_only_on_request():
    source = link(
        "shovel",
        src_uri="amqp://",
        src_queue="q",
        src_protocol="amqp091",
        src_delete_after="never",
        dest_uri=[URI, URI],
        dest_exchange="x",
        dest_exchange_key="k",
        dest_add_forward_headers=True,
        ack_mode="on-publish",
        src_prefetch_count=5,
        reconnect_delay=90,
    )
    conversion = run(source)
    assert specs(conversion, "Shovel")["l"] == {
        "source": {"queue": "q"},
        "destination": {"exchange": "x", "routingKey": "k", "uriSecretRef": {"name": "l-shovel", "key": "destUri"}},
        "ackMode": "on-publish",
        "prefetch": 5,
        "reconnectDelay": "1m30s",
        "extra": {"dest-add-forward-headers": True},
    }
    assert "hunter2" not in json.dumps(conversion) and "the Secret l-shovel" in said(conversion, Level.NOTE)
    asked = run(source, secrets=True)
    assert asked.manifests[0]["stringData"] == {"destUri": f"{URI}\n{URI}"}
    assert "hunter2" not in json.dumps(asked.notes)


def test_a_shovel_that_ends_by_itself_is_not_started_again():
    conversion = run(link("shovel", src_uri=URI, src_queue="a", dest_uri=URI, src_delete_after="queue-length"))
    assert not conversion.manifests and "deletes itself" in said(conversion, Level.LOST)


def test_an_upstream_comes_out_alike_from_both_formats():
    exported = link("federation-upstream", uri=URI, message_ttl=60000, max_hops=2, prefetch_count=7, trust_user_id=True)
    fields = {"messageTTL": 60000, "maxHops": 2, "prefetch-count": 7, "trustUserId": True, "expires": 0}
    resource = theirs("Federation", "l", name="l", uriSecret={"name": "l-federation-upstream"}, **fields)
    expected = {"uriSecretRef": {"name": "l-federation-upstream"}, "maxHops": 2, "messageTTL": "1m", "prefetch": 7}
    for source in (exported, resource):
        assert specs(run(source), "FederationUpstream") == {"l": expected | {"extra": {"trust-user-id": True}}}


def user_with(**data):
    user = theirs("User", "printer", importCredentialsSecret={"name": "login"}, limits={"channels": 4})
    return kubernetes("Secret", "login", stringData={"username": "app", **data}), user


def test_a_user_takes_its_name_from_a_secret_in_the_files():
    grants = [
        theirs("Permission", "a", vhost="a", userReference={"name": "printer"}, permissions={"read": "^q$"}),
        theirs("Permission", "b", vhost="b", user="app", permissions={"write": "^x$"}),
    ]
    assert specs(run(*user_with(password="hunter2"), *grants, users=True), "User")["printer"] == {
        "vhost": "a",
        "name": "app",
        "adopt": True,
        "passwordSecretRef": {"name": "login"},
        "deletionPolicy": "Retain",
        "permissions": {"read": "^q$"},
        "otherVhosts": [{"vhost": "b", "permissions": {"write": "^x$"}}],
        "limits": {"maxChannels": 4},
    }


@pytest.mark.parametrize(
    ("sources", "login"),
    [
        (user_with(passwordHash="", password="ignored"), {"passwordless": True}),
        (user_with(passwordHash="c2FsdA==", password="ignored"), {"passwordHashSecretRef": {"name": "login"}}),
        (user_with(), {"passwordSecretRef": {"name": "printer-user-credentials"}}),
        ([{"users": [{"name": "app", "password_hash": ""}]}], {"passwordless": True}),
        ([*user_with(password="stale"), {"users": [{"name": "app", "password_hash": None}]}], {"passwordless": True}),
    ],
)
def test_a_user_keeps_its_form_of_login(sources, login):
    (user,) = run(*sources, users=True).manifests
    assert {field: value for field, value in user["spec"].items() if field.startswith("password")} == login


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (theirs("User", "u"), "its name on the broker is not known"),
        ({"users": [{"name": "app~warren", "password_hash": "c2FsdA=="}]}, "the second login"),
    ],
)
def test_a_user_that_is_left_out_says_why(source, reason):
    conversion = run(source, users=True)
    assert not conversion.manifests and reason in said(conversion, Level.NOTE)


def test_an_exports_hash_goes_into_a_secret_only_on_request():
    source = {"users": [{"name": "app", "password_hash": "c2FsdA=="}]}
    secret, user = run(source, users=True, secrets=True).manifests
    assert secret["stringData"] == {"passwordHash": "c2FsdA=="}
    assert user["spec"]["passwordHashSecretRef"] == {"name": secret["metadata"]["name"]}
    assert "c2FsdA" not in str(run(source, users=True).manifests)


def test_an_exports_plain_password_goes_into_a_secret_only_on_request():
    source = {"users": [{"name": "app", "password": "hunter2"}]}
    secret, user = run(source, users=True, secrets=True).manifests
    assert secret["stringData"] == {"password": "hunter2"}
    assert user["spec"]["passwordSecretRef"] == {"name": secret["metadata"]["name"]}
