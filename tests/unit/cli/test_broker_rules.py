"""`warren validate` says beforehand what RabbitMQ will refuse, and `warren import` when it wrote nothing."""

import pytest

from tests.support import resource

TOPIC = resource("Exchange", "x", type="topic")


def classic(**spec):
    return resource("Queue", "q", type="classic", **spec)


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (resource("Queue", "q", arguments={"x-max-priority": 10}), "quorum queues lack this argument"),
        (classic(arguments={"x-message-ttl": "5000"}), "but it is text: remove the quotes"),
        (classic(arguments={"x-dead-letter-routing-key": "k"}), "needs the argument x-dead-letter-exchange"),
        (classic(extraPolicy={"expires": 0}), "extraPolicy.expires: must be a whole number from 1"),
        (classic(extraPolicy={"max-priority": 5}), "is no policy key"),
        (resource("Policy", "p", pattern="", operator=True, definition={"max-age": "1D"}), "in an operator policy"),
        (resource("Exchange", "x", type="direct", arguments={"alternate-exchange": 5}), "must be text"),
        (resource("Policy", "p", pattern="*.reply", definition={"expires": 5}), "pattern: is not a regular expression"),
        (resource("Policy", "p", pattern="^(a", definition={"expires": 5}), "(missing closing parenthesis)"),
        (resource("User", "u", permissions={"read": "[z-a]"}), "permissions.read: is not a regular expression"),
        (
            resource("User", "u", otherVhosts=[{"vhost": "v", "topicPermissions": [{"exchange": "x", "write": "*"}]}]),
            "otherVhosts[0].topicPermissions[0].write: is not a regular expression",
        ),
    ],
)
def test_what_every_version_refuses_is_an_error(warren, manifest, expected):
    result = warren("validate", [manifest])
    assert result.code == 1 and expected in result.out


@pytest.mark.parametrize(
    ("manifest", "refusing", "accepting"),
    [
        (classic(arguments={"x-queue-version": 1}), "4.3", "4.2"),
        (classic(arguments={"x-queue-master-locator": "min-masters"}), "4.3", "4"),
        (classic(extraPolicy={"queue-master-locator": "min-masters"}), "4.3.6", "3.13"),
        (classic(extraPolicy={"ha-mode": "all"}), "4", "3"),
        (classic(bindings=[{"exchange": "x", "routingKeys": ["#.a.#.b.#"]}]), "4.3", "4.2"),
        (resource("Queue", "q", retry={"minDelay": "1s"}), "4.2", "4.3"),
    ],
)
def test_what_some_versions_refuse_is_an_error_only_for_those(warren, manifest, refusing, accepting):
    for options, code in ((["--rabbitmq", refusing], 1), (["--rabbitmq", accepting], 0), ([], 0)):
        assert warren("validate", [TOPIC, manifest], "--strict", *options).code == code, options


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (classic(name="my\u00a0jobs"), "U+00A0 (no-break space)"),
        (classic(name="jobs\u200b"), "U+200B"),
        (classic(name="j\u043ebs"), "U+043E (cyrillic small letter o)"),
        (classic(name="cafe\u0301"), "an accent that is a character of its own"),
        (classic(vhost="shop "), "ends with a space"),
        (classic(bindings=[{"exchange": "amq.topic", "routingKeys": ["a\u2013b"]}]), "routingKeys[0]: has U+2013"),
        (classic(extraPolicy={"expire": 5}), "did you mean expires?"),
    ],
)
def test_a_likely_slip_is_a_warning(warren, manifest, expected):
    result = warren("validate", [manifest])
    assert result.code == 0 and expected in result.out and "1 warning" in result.out


@pytest.mark.parametrize("name", ["caf\u00e9", "\u0437\u0430\u043a\u0430\u0437.new", "\u6ce8\u6587 queue"])
def test_a_name_in_another_language_is_no_slip(warren, name):
    assert warren("validate", [classic(name=name)], "--strict").code == 0


def test_an_import_that_writes_nothing_fails(warren):
    result = warren("import", [{"users": [{"name": "app"}]}])
    assert result.code == 1 and "--users converts them" in result.err


def shovel(source, **extra):
    far = {"uriSecretRef": {"name": "far"}}
    return resource(
        "Shovel", "s", source=source, destination={"queue": "b", **far}, **({"extra": extra} if extra else {})
    )


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (shovel({"queue": "a", "uriSecretRef": {"name": "far"}}, **{"src-protocol": "amqp10"}), "only src-address"),
        (shovel({"exchange": "x"}, **{"src-address": "a"}), "is for AMQP 1.0"),
        (shovel({"exchange": "x"}, **{"dest-protocol": "amqp"}), "must be one of amqp091"),
        (shovel({"exchange": "x"}, **{"src-delete-after-duration": 60}), "would delete itself"),
        (shovel({"exchange": "x", "routingKey": "#.#.#"}), "source.routingKey: may have at most 2 #"),
    ],
)
def test_a_shovel_that_rabbitmq_would_refuse_or_delete_is_an_error(warren, manifest, expected):
    result = warren("validate", [TOPIC, manifest], "--rabbitmq", "4.3.5")
    assert result.code == 1 and expected in result.out


@pytest.mark.parametrize(
    ("publish", "expected"),
    [
        (["log"], "0 errors, 0 warnings"),
        (["clicks", "clicks-0", "clicks-1"], "0 errors, 0 warnings"),
        (["clicks-0", "clicks-1"], "0 errors, 0 warnings"),
        (["clicks", "clicks-0"], "list each partition too, such as 'clicks-1'"),
        (["q"], "no resource declares the exchange 'q'"),
    ],
)
def test_stream_clients_are_granted_the_streams_themselves(warren, publish, expected):
    streams = [
        resource("Queue", "log", type="stream", maxAge="1d"),
        resource("SuperStream", "clicks", partitions=2, maxAge="1d"),
    ]
    assert expected in warren("validate", [*streams, classic(), resource("User", "u", publish=publish)]).out
