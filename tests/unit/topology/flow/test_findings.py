"""Each row is a vhost, and the findings on its queue `work`."""

from dataclasses import replace

import pytest

from warren.api.names import return_exchange_name
from warren.topology.flow.findings import Findings
from warren.topology.flow.graph import Flow
from warren.topology.flow.losses import Intent
from warren.topology.kinds.links import Link
from warren.topology.model.objects import Binding, Entity, Key, Policy, Snapshot
from warren.topology.policies.shared import dead_letter_binding

KEEPS = {"dead_letter_strategy": "at-least-once", "overflow": "reject-publish"}
WORK = Key("queue", "work")
SHOVEL = Key("shovel", "s")


def queue(name, type="classic", to=None, key=None, **arguments):
    arguments |= {"dead_letter_exchange": to, "dead_letter_routing_key": key}
    given = {f"x-{name.replace('_', '-')}": value for name, value in arguments.items() if value is not None}
    return Entity(Key("queue", name), type, given)


def exchange(name, type="direct", alternate=None):
    return Entity(Key("exchange", name), type, {"alternate-exchange": alternate} if alternate else {})


def bind(source, to, key="", kind="queue", **deaths):
    arguments = {f"x-last-death-{name}": value for name, value in deaths.items()}
    return Binding.of(source, Key(kind, to), key, {"x-match": "all-with-x", **arguments} if deaths else None)


def imposed(pattern, **definition):
    return Policy("rules", pattern, "queues", 0, {key.replace("_", "-"): value for key, value in definition.items()})


def shovel(source, uri="amqp:///%2F", **to):
    destination = {f"dest-{key.replace('_', '-')}": value for key, value in to.items()}
    return Link("/", {"src-uri": "amqp://", "src-queue": source, "dest-uri": uri, **destination})


def vhost(*things):
    return Snapshot(
        {each.key: each for each in things if isinstance(each, Entity)},
        {each: "" for each in things if isinstance(each, Binding)},
        operator_policies={each.name: each for each in things if isinstance(each, Policy)},
        objects=dict(zip([SHOVEL], [each for each in things if isinstance(each, Link)], strict=False)),
    )


def findings(*things, declared=("work",), of=WORK, complete=True):
    snapshot = vhost(*things)
    intent = Intent({key: entity for key, entity in snapshot.entities.items() if key.name in declared})
    return Findings(Flow(snapshot, (4, 3), complete=complete), intent).of(of)


TO_DLQ = queue("work", to="", key="dlq")
WAIT = queue("wait", to="", key="work", message_ttl=1000)
FED = (exchange("jobs"), bind("jobs", "work", "job"))

RISKY = {
    "no binding": ([queue("work", to="x"), exchange("x", "fanout")], "DeadLettersUnroutable", "has none"),
    "no exchange": ([queue("work", to="x")], "DeadLettersUnroutable", "does not exist"),
    "no queue of that name": ([TO_DLQ], "DeadLettersUnroutable", "no queue 'dlq'"),
    "held, not dropped": ([queue("work", "quorum", "x", **KEEPS), exchange("x")], "DeadLettersUnroutable", "pile up"),
    "a key that nothing matches": (
        [queue("work", to="x", key="dead"), exchange("x", "topic"), bind("x", "dlq", "dead.*"), queue("dlq")],
        "DeadLettersUnroutable",
        "for the key 'dead'",
    ),
    "the key that its binding lets in": (
        [queue("work", to="x"), *FED, exchange("x"), bind("x", "dlq", "dead"), queue("dlq")],
        "DeadLettersUnroutable",
        "with the routing key 'job'",
    ),
    "its name is the key of a queue with no binding": (
        [queue("work", to="x"), exchange("x"), bind("x", "dlq", "dead"), queue("dlq")],
        "DeadLettersUnroutable",
        "with the routing key 'work'",
    ),
    "the key with which a wait queue returns them": (
        [queue("work", to="x"), *FED, exchange("x"), bind("x", "wait", "job"), WAIT],
        "DeadLettersUnroutable",
        "with the routing key 'work'",
    ),
    "a match that leads nowhere spares the alternate": (
        [
            queue("work", to="x"),
            exchange("x", "fanout", "alt"),
            bind("x", "y", kind="exchange"),
            exchange("y"),
            exchange("alt", "fanout"),
            bind("alt", "dlq"),
            queue("dlq"),
        ],
        "DeadLettersUnroutable",
        "leads to one",
    ),
    "only some reasons are bound": (
        [
            queue("work", to="x", message_ttl=5),
            exchange("x", "headers"),
            bind("x", "dlq", reason="rejected"),
            queue("dlq"),
        ],
        "DeadLettersUnroutable",
        "Its expired messages",
    ),
    "limit, wait, return": ([queue("work", "quorum", "", "wait", delivery_limit=2), WAIT], "DeadLetterCycle", "drops"),
    "a quorum wait queue holds": (
        [queue("work", to="", key="wait", message_ttl=1), queue("wait", "quorum", "", "work", message_ttl=1, **KEEPS)],
        "DeadLetterCycle",
        "holds them in 'wait'",
    ),
    "a cycle that keeps the key": (
        [
            queue("work", "quorum", "x", delivery_limit=2),
            *FED,
            exchange("x", "fanout"),
            bind("x", "wait"),
            queue("wait", to="jobs", message_ttl=1),
        ],
        "DeadLetterCycle",
        "with the routing key 'job'",
    ),
    "straight back by the default limit": ([queue("work", "quorum", "", "work")], "DeadLetterCycle", "retry.delays"),
    "back by its own name": ([queue("work", to="", max_length=5)], "DeadLetterCycle", "(length limit)"),
    "an operator policy": ([TO_DLQ, queue("dlq"), imposed("dlq", message_ttl=8)], "DeadLettersDiscarded", "'rules'"),
    "a TTL argument": ([TO_DLQ, queue("dlq", message_ttl=8)], "DeadLettersDiscarded", "argument x-message-ttl"),
    "a target that expires": ([TO_DLQ, queue("dlq", expires=8)], "DeadLettersDiscarded", "when unused"),
    "a target that drops its oldest": ([TO_DLQ, queue("dlq", max_length=8)], "DeadLettersDiscarded", "max-length"),
    "a stream's retention": ([TO_DLQ, queue("dlq", "stream", max_age="1h")], "DeadLettersDiscarded", "max-age"),
    "a transient target": ([TO_DLQ, replace(queue("dlq"), durable=False)], "DeadLettersDiscarded", "transient"),
    "lost one queue further": (
        [TO_DLQ, queue("dlq", to="", key="end", message_ttl=1), queue("end", message_ttl=1)],
        "DeadLettersDiscarded",
        "to 'end', which discards",
    ),
    "a cycle further on": (
        [TO_DLQ, queue("dlq", to="", key="dlq", message_ttl=1)],
        "DeadLettersDiscarded",
        "Break that cycle",
    ),
    "passing a limit": (
        [TO_DLQ, queue("dlq", "quorum", max_length=1, overflow="reject-publish")],
        "DeadLetterLimit",
        "all the same",
    ),
    "refused at a limit": ([TO_DLQ, queue("dlq", max_length=1, overflow="reject-publish")], "DeadLetterLimit", "drops"),
    "held up by a limit": (
        [queue("work", "quorum", "", "dlq", **KEEPS), queue("dlq", max_length_bytes=1, overflow="reject-publish")],
        "DeadLetterLimit",
        "pile up",
    ),
    "expires, though asked for": ([queue("work", expires=20000)], "QueueExpires", "20 s"),
    "expires by operator policy": ([queue("work"), imposed(".*", expires=1500)], "QueueExpires", "'rules'"),
}


@pytest.mark.parametrize(("things", "reason", "saying"), RISKY.values(), ids=RISKY)
def test_a_loss_that_nobody_asked_for_is_found(things, reason, saying):
    (risk,) = findings(*things)
    assert risk.reason == reason and saying in risk.message


SOUND = {
    "a dead-letter queue": [TO_DLQ, queue("dlq", "quorum")],
    "no dead letters": [queue("work", message_ttl=5)],
    "reject, wait, return": [queue("work", to="", key="wait"), WAIT],
    "the same with RabbitMQ's default limit": [queue("work", "quorum", "", "wait"), WAIT],
    "only a rejection brings it back": [queue("work", to="", key="work")],
    "a key that depends on the message": [
        *(queue("work", to="x"), bind("amq.fanout", "work")),
        *(exchange("x"), bind("x", "dlq", "a"), queue("dlq")),
    ],
    "its name is bound": [queue("work", to="x"), exchange("x"), bind("x", "dlq", "work"), queue("dlq")],
    "a plugin's exchange": [queue("work", to="x"), exchange("x", "x-random")],
    "an alternate exchange": [
        queue("work", to="x"),
        exchange("x", alternate="amq.fanout"),
        bind("amq.fanout", "dlq"),
        queue("dlq"),
    ],
    "a copy is kept": [
        queue("work", to="amq.fanout"),
        bind("amq.fanout", "dlq"),
        bind("amq.fanout", "a-tap"),
        queue("dlq"),
        queue("a-tap", message_ttl=1),
    ],
    "a TTL that passes them on": [TO_DLQ, queue("dlq", to="", key="end", message_ttl=1), queue("end")],
    "wait queues chosen by death headers": [
        queue("work", "quorum", "retry", delivery_limit=3, **KEEPS),
        *(exchange("retry", "headers", "first"), exchange("first", "headers", "dlx"), exchange("dlx", "headers")),
        bind("retry", "dlq", queue="work", reason="rejected", exchange="back"),
        bind("first", "wait", queue="work", reason="rejected"),
        bind("dlx", "dlq", queue="work"),
        *(queue("wait", "quorum", "back", message_ttl=1, **KEEPS), exchange("back", "fanout"), bind("back", "work")),
        queue("dlq"),
    ],
}


@pytest.mark.parametrize("things", SOUND.values(), ids=SOUND)
def test_no_false_alarm(things):
    assert findings(*things) == []


@pytest.mark.parametrize(("bound", "lost"), [("work", False), ("dlq", True)])
@pytest.mark.parametrize("source", ["work", "dlq"])
def test_a_shovel_keeps_the_key_of_a_message_that_was_published_by_name(source, bound, lost):
    things = (
        queue("work", to="warren.dlx.0"),
        dead_letter_binding("warren.dlx.0", "work", "dlq"),
        queue("dlq"),
        queue("kept"),
    )
    retry = bind(return_exchange_name("work", 1), "work")
    found = findings(
        *things, retry, bind("amq.direct", "kept", bound), shovel(source, exchange="amq.direct"), of=SHOVEL
    )
    assert [risk.reason for risk in found if "for the key 'work'" in risk.message] == ["ShovelUnroutable"] * lost
    assert len(found) == lost


def test_a_wait_queue_that_many_share_may_return_each_message_by_its_key():
    shared = queue("wait", to="", message_ttl=1), exchange("later", "headers"), bind("later", "wait")
    things = queue("work", to="later", key="work"), *shared
    assert findings(*things) == findings(*things, declared=("work", "wait"), of=Key("queue", "wait")) == []


def test_what_a_resource_sets_is_asked_for():
    assert findings(TO_DLQ, queue("dlq", message_ttl=8), declared=("work", "dlq")) == []


@pytest.mark.parametrize("work", [TO_DLQ, queue("work", to="x")])
def test_what_files_do_not_declare_may_be_made_elsewhere(work):
    assert findings(work, complete=False) == []


def test_an_exchange_is_at_risk_when_its_unroutable_queue_discards():
    things = exchange("x", alternate="amq.fanout"), bind("amq.fanout", "rest"), queue("rest", message_ttl=1)
    (risk,) = findings(*things, of=Key("exchange", "x"))
    assert risk.reason == "DeadLettersDiscarded" and "'rest'" in risk.message


def test_senders_are_found_through_any_chain_of_exchanges():
    things = [queue("work", to="a"), exchange("a", "x-random"), bind("a", "b", kind="exchange")]
    things += [exchange("b", alternate="c"), exchange("c", "topic"), bind("c", "dlq", "x.#"), queue("dlq"), queue("q")]
    flow = Flow(vhost(*things, shovel("q", queue="work")), (4, 3))
    assert flow.senders(Key("queue", "dlq")) == flow.senders(Key("exchange", "c")) == {WORK, Key("exchange", "b")}
    assert flow.senders(WORK) == {SHOVEL}
    assert flow.senders(Key("queue", "q")) == set()


def test_a_sender_that_is_down_counts_though_its_policy_is_not_reported():
    policy = Policy("dead", "^work$", "queues", 0, {"dead-letter-exchange": "", "dead-letter-routing-key": "dlq"})
    snapshot = replace(vhost(replace(queue("work"), running=False), queue("dlq")), policies={"dead": policy})
    assert Flow(snapshot, (4, 3)).senders(Key("queue", "dlq")) == {WORK}


@pytest.mark.parametrize(("scaled_to_zero", "expected"), [({"work"}, ["QueueExpires"]), (set(), [])])
def test_an_auto_delete_queue_vanishes_if_its_worker_may_reach_zero(scaled_to_zero, expected):
    work = replace(queue("work"), durable=False, auto_delete=True)
    found = Findings(Flow(vhost(work), (4, 3)), Intent({WORK: work}, scaled_to_zero=scaled_to_zero)).of(WORK)
    assert [risk.reason for risk in found] == expected


@pytest.mark.parametrize(
    ("to", "lost"),
    [
        ({"queue": "kept"}, False),
        ({"queue": "missing"}, True),
        ({"exchange": "missing"}, True),
        ({"exchange": "amq.fanout"}, True),
        ({"exchange": "amq.direct", "exchange_key": "good"}, False),
        ({"exchange": "amq.direct", "exchange_key": "bad"}, True),
        ({"exchange": "amq.fanout", "uri": "amqp://app:pw@elsewhere/%2F"}, False),
        ({"exchange": "amq.fanout", "uri": "amqp:///other"}, False),
    ],
)
def test_dead_letters_are_followed_through_a_shovel(to, lost):
    things = TO_DLQ, queue("dlq"), queue("kept"), bind("amq.direct", "kept", "good"), shovel("dlq", **to)
    assert [risk.reason for risk in findings(*things, of=SHOVEL)] == ["ShovelUnroutable"] * lost
    assert [risk.reason for risk in findings(*things)] == ["DeadLettersDiscarded"] * lost


@pytest.mark.parametrize(("reported", "expected"), [("rules", ["DeadLettersDiscarded"]), ("members", [])])
def test_of_two_operator_policies_that_tie_the_reported_one_counts(reported, expected):
    tied = imposed(".*", message_ttl=1000), replace(imposed(".*", target_group_size=3), name="members")
    dead_letters = replace(queue("dlq", "quorum"), operator_policy=reported)
    assert [risk.reason for risk in findings(TO_DLQ, dead_letters, *tied)] == expected
