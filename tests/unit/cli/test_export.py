"""`warren export`. tests/integration/cli/test_export.py loads its files into real brokers."""

import json

import pytest
import yaml

from tests.support import resource
from warren.topology.kinds import accounts

TOPOLOGY = [
    resource("Exchange", "orders", type="topic", unroutableQueue="strays"),
    resource("Queue", "jobs", retry={"delays": ["1s", "1m"]}, bindings=[{"exchange": "orders", "routingKeys": ["a"]}]),
    resource("Queue", "copies"),
    resource("Shovel", "copy", source={"exchange": "orders", "routingKey": "b"}, destination={"queue": "copies"}),
]


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


LOGINS = [
    resource("User", "given", passwordSecretRef={"name": "own"}),
    resource("User", "generated"),
    resource("FederationUpstream", "far", uriSecretRef={"name": "own"}),
    secret("own", password="sesame", uri="amqp://me:sesame@far"),
]


def test_secrets_stay_out_of_the_file_unless_they_are_asked_for(warren):
    result = warren("export", LOGINS)
    document = json.loads(result.out)
    assert [user["password_hash"] for user in document["users"]] == ["", ""]
    assert document["parameters"] == document["global_parameters"] == [] and "sesame" not in result.out + result.err
    assert "FederationUpstream default/far is left out" in result.err and "default/given has no password" in result.err


def test_given_secrets_and_an_administrator_get_their_passwords_and_nobody_else(warren):
    options = ("--secrets", "--admin", "root:open:up")
    result = warren("export", LOGINS, *options)
    document = json.loads(result.out)
    hashes = {user["name"]: user["password_hash"] for user in document["users"]}
    assert accounts.has_password(hashes["default.given"], accounts.HASHING, "sesame")
    assert accounts.has_password(hashes["root"], accounts.HASHING, "open:up") and hashes["default.generated"] == ""
    assert document["parameters"][0]["value"]["uri"] == "amqp://me:sesame@far"
    assert warren("export", LOGINS[::-1], *options).out == result.out


def test_the_broker_in_the_files_gives_the_id_the_priority_and_the_default_vhost(warren):
    broker = resource(
        "Broker", "default", rabbitmqClusterRef={"name": "mq"}, id="shop", policyPriority=7, defaultVhost="v"
    )
    document = json.loads(warren("export", [broker, resource("Queue", "jobs")]).out)
    first = document["policies"][0]
    assert (first["name"].split(":")[1], first["priority"], first["vhost"]) == ("shop", 7, "v")
    assert document["vhosts"] == [{"name": "v"}]


@pytest.mark.parametrize(
    ("manifests", "message"),
    [
        ([resource("Queue", "a", bindings=[{"exchange": "gone"}])], "t.yaml:1: Queue default/a"),
        ([resource("Queue", "a", arguments={"x-max-priority": 1})], "RabbitMQ would refuse it"),
        (
            [resource("Queue", "a"), resource("Queue", "b", brokerRef={"name": "other"})],
            "default/default, default/other",
        ),
        ([resource("User", "u", permissions={"read": "*"})], "is not a regular expression"),
        ([resource("Broker", "default", rabbitmqClusterRef={"name": "mq"})], "nothing that is kept on a broker"),
    ],
)
def test_no_file_is_printed_that_would_not_do_what_the_manifests_say(warren, manifests, message):
    result = warren("export", manifests)
    assert (result.code, result.out) == (1, "") and message in result.err


def test_a_user_that_is_meant_to_have_no_password_gets_none_and_no_note(warren):
    manifests = [resource("User", "u", passwordless=True), secret("u-rabbitmq", password="sesame")]
    result = warren("export", manifests, "--secrets")
    assert json.loads(result.out)["users"][0]["password_hash"] == "" and "has no password" not in result.err


def test_what_an_older_version_lacks_is_left_out_with_a_note(warren):
    result = warren("export", [resource("Queue", "a", retry={"minDelay": "1s"})], "--rabbitmq", "4.2")
    assert result.code == 0 and "delayed-retry" not in result.out and "needs RabbitMQ 4.3.1" in result.err


@pytest.mark.parametrize("version", ["3.13", "4.2", "4.3"])
def test_an_export_has_no_finding_and_imports_as_the_manifests_that_it_came_from(warren, version):
    exported = warren("export", TOPOLOGY, "--rabbitmq", version).out
    assert warren("audit", exported, "--strict").code == 0
    imported = warren("import", exported)
    assert imported.code == 0 and "warren:exchanges" not in imported.out + imported.err
    specs = {(each["kind"], each["metadata"]["name"]): each.get("spec") for each in yaml.safe_load_all(imported.out)}
    assert {end: specs["Shovel", "copy"][end] for end in ("source", "destination")} == TOPOLOGY[-1]["spec"]
    assert not any("warren" in name for _, name in specs)
    before, after = json.loads(exported), json.loads(warren("export", imported.out, "--rabbitmq", version).out)
    for section in ("queues", "exchanges", "bindings", "parameters", "policies"):
        assert sorted(after[section], key=str) == sorted(before[section], key=str)
