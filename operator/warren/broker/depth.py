"""Queue depths from the management API's totals list: unacknowledged messages included, up to 5 s old."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from warren.api.worker import mapping_at
from warren.broker.management import READ_SECONDS, Management
from warren.broker.queues import SETTINGS, STATISTICS, TOTALS, QueueReader
from warren.scaling.observation import Activity, Counters
from warren.scaling.observation import Totals as Totals

_COUNTS = ("messages", "messages_ready", "messages_unacknowledged")
# What adds up to each of `Counters`. A message that needs no acknowledgement is finished when it is delivered.
_COUNTERS = (("publish",), ("deliver_get",), ("ack", "deliver_no_ack", "get_no_ack"), ("redeliver",))
_FEDERATION = ("federation-upstream", "federation-upstream-set")
_POLICY_KEYS = ("consumer-timeout", "expires", *_FEDERATION)
# Classic queues have more than one word for being in service.
_IN_SERVICE = ("running", "live", "idle", "flow")

PolicyKeys = Mapping[str | None, set[str]]


@dataclass(frozen=True, slots=True)
class Listed:
    type: str
    state: str
    totals: Totals | None
    """None means unknown, which is not the same as empty."""
    single_active_consumer: bool = False
    consumer_timeout: float | None = None
    """Set by an argument or a policy. RabbitMQ 3.13 leaves policies out of this list."""
    federated: bool = False
    expires: bool = False
    """Whether RabbitMQ deletes it when it is unused."""
    has_policy: bool = False

    @property
    def in_service(self) -> bool:
        return self.state in _IN_SERVICE


async def read_policy_keys(management: Management, vhost: str, deadline: float) -> dict[str | None, set[str]]:
    """The keys of each policy by its name, and under None those of all operator policies."""
    policies = await management.rows("policies", vhost, deadline=deadline)
    limits = await management.rows("operator-policies", vhost, deadline=deadline)
    found: dict[str | None, set[str]] = {str(row.get("name")): set(mapping_at(row, "definition")) for row in policies}
    return found | {None: {key for row in limits for key in mapping_at(row, "definition")}}


async def read_listed(
    management: Management, vhost: str, deadline: float = READ_SECONDS, policy_keys: PolicyKeys | None = None
) -> dict[str, Listed]:
    """The totals list. It silently omits a queue that has no leader: `read_names` tells those from missing ones.

    `policy_keys` are for classic queues, and for all on RabbitMQ 3.13, of whose policy the list has only the name.
    """
    in_effect = (f"effective_policy_definition.{key}" for key in _POLICY_KEYS)
    columns = ("name", "type", "state", "arguments", "policy", *in_effect, *_COUNTS)
    rows = await QueueReader(management, vhost, deadline).all(TOTALS, columns)
    found: dict[str, Listed] = {}
    for row in rows:
        name = row.get("name")
        if isinstance(name, str):
            # While its leader moves, a queue can be listed by two nodes, and either may be the one that is behind.
            found[name] = _listed({**row, "state": "changing its leader"} if name in found else row, policy_keys or {})
    return found


async def read_totals(management: Management, vhost: str) -> dict[str, Totals]:
    """The queues whose depth is known."""
    listed = await read_listed(management, vhost)
    return {name: queue.totals for name, queue in listed.items() if queue.totals}


async def read_names(management: Management, vhost: str, deadline: float = READ_SECONDS) -> set[str]:
    """Every queue that exists, with a leader or without."""
    rows = await QueueReader(management, vhost, deadline).all(SETTINGS, ["name"])
    return {str(row.get("name")) for row in rows}


async def read_messages(management: Management, vhost: str, queue: str, deadline: float) -> int | None:
    """All messages of one classic queue, at this moment. For a quorum queue this is no fresher than the list."""
    count = (await QueueReader(management, vhost, deadline).one(queue, TOTALS)).get("messages")
    return count if isinstance(count, int) else None


async def read_log_position(management: Management, vhost: str, queue: str, deadline: float) -> int | None:
    """The end of a quorum queue's Raft log, at this moment. It moves with each publish, ack and new consumer."""
    members = await QueueReader(management, vhost, deadline).members(queue)
    return max((index for member in members if isinstance(index := member.get("Last Log Index"), int)), default=None)


async def read_activity(management: Management, vhost: str, queue: str, deadline: float) -> Activity:
    """One queue's counters and consumers, up to 5 s old. Any user with access to the vhost sees all of them."""
    columns = ("consumer_details", *(f"message_stats.{key}" for keys in _COUNTERS for key in keys))
    row = await QueueReader(management, vhost, deadline).one(queue, STATISTICS, columns)
    with management.expecting_fields():
        stats, consumers = row.get("message_stats"), row.get("consumer_details") or ()
        acknowledging = [each for each in consumers if each.get("ack_required") is not False]
        timeouts = [ms / 1000 for each in acknowledging if isinstance(ms := each.get("consumer_timeout"), int)]
        return Activity(
            counters=Counters(*(sum(int(stats.get(key, 0)) for key in keys) for keys in _COUNTERS)) if stats else None,
            consumers=len(consumers),
            prefetch=max((int(each.get("prefetch_count", 0)) or math.inf for each in consumers), default=math.inf),
            auto_ack=len(acknowledging) < len(consumers),
            consumer_timeout=min(timeouts, default=math.inf),
            # A consumer over AMQP 1.0 has a link with credit, and neither a channel nor a prefetch.
            uncounted_consumers=any(_has_no_channel(each) and not each.get("prefetch_count") for each in consumers),
        )


def _has_no_channel(consumer: Mapping[str, object]) -> bool:
    return not mapping_at(consumer, "channel_details").get("peer_host")


def _listed(row: Mapping[str, object], policy_keys: PolicyKeys) -> Listed:
    kind, state = str(row.get("type")), str(row.get("state") or "in no known state")
    counts = [count for key in _COUNTS if type(count := row.get(key)) is int and count >= 0]
    known = len(counts) == len(_COUNTS) and state in _IN_SERVICE and kind != "stream"
    arguments, policy = mapping_at(row, "arguments"), mapping_at(row, "effective_policy_definition")
    timeouts = (arguments.get("x-consumer-timeout"), policy.get("consumer-timeout"))
    timeout = min((ms / 1000 for ms in timeouts if isinstance(ms, int)), default=None)
    single_active = arguments.get("x-single-active-consumer") is True
    keys = {*policy, *policy_keys.get(str(row.get("policy")), ()), *policy_keys.get(None, ())}
    federated, expires = not keys.isdisjoint(_FEDERATION), "expires" in keys or "x-expires" in arguments
    totals = Totals(*counts) if known else None
    return Listed(kind, state, totals, single_active, timeout, federated, expires, bool(row.get("policy")))
