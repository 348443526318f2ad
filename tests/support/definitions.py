"""Definitions files for the audit's tests: a fault of each kind, beside sound topologies that look much like them."""

from collections import defaultdict


def queue(name, kind="classic", *, durable=True, auto_delete=False, **arguments):
    arguments = {f"x-{key.replace('_', '-')}": value for key, value in {"queue_type": kind, **arguments}.items()}
    return "queues", {"name": name, "durable": durable, "auto_delete": auto_delete, "arguments": arguments}


def dying(name, to, key=None, kind="classic", **arguments):
    """A queue that dead-letters to the exchange `to`."""
    return queue(name, kind, dead_letter_exchange=to, **({"dead_letter_routing_key": key} if key else {}), **arguments)


def exchange(name, kind="fanout", alternate=None):
    arguments = {"alternate-exchange": alternate} if alternate else {}
    return "exchanges", {"name": name, "type": kind, "durable": True, "auto_delete": False, "arguments": arguments}


def bind(source, to, key=""):
    ends = {"source": source, "destination": to, "destination_type": "queue"}
    return "bindings", {**ends, "routing_key": key, "arguments": {}}


def policy(name, pattern, priority=0, **keys):
    definition = {key.replace("_", "-"): value for key, value in keys.items()}
    return "policies", {"name": name, "pattern": pattern, "apply-to": "queues", "priority": priority} | {
        "definition": definition
    }


def shovel(name, vhost="%2F", **keys):
    value = {"src-uri": f"amqp:///{vhost}", "dest-uri": f"amqp:///{vhost}"}
    value |= {key.replace("_", "-"): each for key, each in keys.items()}
    return "parameters", {"component": "shovel", "name": name, "value": value}


def definitions(*entries, version="4.3.0", vhost="/"):
    sections = defaultdict(list)
    for section, entry in entries:
        sections[section].append({"vhost": vhost, **entry})
    return {**({"rabbit_version": version} if version else {}), **sections}


def planted(vhost="%2F"):
    """By the reason and the object of a finding, the entries that cause it on every version."""
    return {
        ("DeadLettersUnroutable", "no-exchange"): [dying("no-exchange", "missing")],
        ("DeadLettersUnroutable", "wrong-key"): [dying("wrong-key", "amq.direct", "nobody")],
        ("DeadLetterCycle", "circle"): [dying("circle", "", "circle", message_ttl=1)],
        ("DeadLettersDiscarded", "forgetful"): [dying("forgetful", "", "brief")],
        ("LimitDiscards", "brief"): [queue("brief", message_ttl=1)],
        ("DeliveryLimitDrops", "limited"): [queue("limited", "quorum", delivery_limit=1)],
        ("AlternateExchangeUnroutable", "front"): [exchange("front", "direct", alternate="absent")],
        ("ExchangeUnbound", "void"): [exchange("void")],
        ("ShovelUnroutable", "digger"): [
            queue("heap"),
            shovel("digger", vhost, src_queue="heap", dest_exchange="void"),
        ],
        ("DeadLettersReturn", "boomerang"): [dying("boomerang", "", "boomerang")],
        ("DeadLetterCopyDropped", "echo"): [
            *(exchange("echoes"), queue("witness"), dying("echo", "echoes", message_ttl=1)),
            *(bind("echoes", "echo"), bind("echoes", "witness")),
        ],
        ("DeadLetterLimit", "overflowing"): [
            dying("overflowing", "", "small"),
            queue("small", max_length=1, overflow="reject-publish"),
        ],
        ("ShovelDiscards", "hasty"): [
            queue("pile"),
            shovel("hasty", vhost, src_queue="pile", dest_queue="small", ack_mode="no-ack"),
        ],
        ("LinkDuplicates", "round"): [queue("ring"), shovel("round", vhost, src_queue="ring", dest_queue="ring")],
        ("AtLeastOnceIgnored", "hopeful"): [
            dying("hopeful", "", "witness", "quorum", dead_letter_strategy="at-least-once")
        ],
        ("QueueExpires", "fleeting"): [queue("fleeting", expires=600_000)],
        ("PolicyHidden", "shaded"): [
            queue("shaded"),
            policy("low", "^shaded|^lit$", dead_letter_exchange="", dead_letter_routing_key="witness"),
            policy("high", "^shaded$", 1, max_length=9, overflow="reject-publish"),
            queue("lit"),
        ],
        ("PolicyTie", "torn"): [
            queue("torn"),
            policy("left", "^torn$", max_length=8, overflow="reject-publish"),
            policy("right", "^torn$", max_length=9, overflow="reject-publish"),
        ],
        ("PolicySkipped", "old-style"): [
            queue("old-style"),
            policy("modern", "^old-style$", delivery_limit=3, dead_letter_exchange="echoes"),
        ],
        ("PolicyUnused", "modern"): [],
        ("PolicyUnused", "typo"): [policy("typo", "^nothing$", max_length=1)],
    }


SOUND = [
    *(exchange("jobs", "topic", alternate="strays"), exchange("strays"), queue("strayed"), bind("strays", "strayed")),
    *(exchange("retry"), dying("work", "retry"), bind("jobs", "work", "job.#")),
    *(dying("wait", "", "work", message_ttl=600_000), bind("retry", "wait")),
    *(dying("careful", "", "graveyard", "quorum", delivery_limit=2), queue("graveyard")),
    *(exchange("broadcast", alternate="absent"), bind("broadcast", "strayed")),
]
