"""A ScaledObject's or ScaledJob's triggers, as the fields of a Worker that say what it follows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import re2

from warren.api.base import Json
from warren.api.units import format_duration
from warren.api.worker import compile_pattern
from warren.importers import keda_cron
from warren.importers.keda_schema import Trigger
from warren.importers.keda_vhost import Connection
from warren.importers.resources import ImportedResource
from warren.topology.policies.matching import Budget, Undecided

_KEDA_QUEUE_LENGTH = 20
_SHORTEST_WAIT, _KEEPING_UP_WAIT, _SECONDS_OF_BACKLOG = 5, 30, 60
_KNOWN_KEYS = {
    "rabbitmq": {
        *("queueName", "mode", "value", "queueLength", "activationValue", "useRegex", "operation"),
        *("excludeUnacknowledged", "host", "hostFromEnv", "vhostName", "protocol"),
        # The Broker says how to connect.
        *("usernameFromEnv", "passwordFromEnv", "unsafeSsl", "timeout", "pageSize"),
    },
    "cron": {"start", "end", "timezone", "desiredReplicas"},
}


class StaysWithKeda(Exception):
    """One workload cannot have two autoscalers, so a scaler is converted whole or not at all."""


class KnownQueues:
    """The Queues that the import writes, once they have their names."""

    def __init__(self, queues: Iterable[ImportedResource]) -> None:
        self._by_name: dict[str, list[ImportedResource]] = {}
        for queue in queues:
            self._by_name.setdefault(queue.object_name or "", []).append(queue)

    def named(self, name: str) -> list[ImportedResource]:
        return self._by_name.get(name, [])

    def matching(self, pattern: str) -> list[ImportedResource]:
        budget = Budget()
        try:
            return [queue for name in self._by_name if budget.matches(pattern, name) for queue in self._by_name[name]]
        except Undecided as doubt:
            raise StaysWithKeda(f"its pattern {pattern!r} {doubt}. Simplify it") from None


@dataclass
class Triggers:
    known: KnownQueues
    connection: Callable[[Trigger], Connection]
    namespace: str | None
    default_vhost: str | None
    broker: Json | None
    for_jobs: bool
    differences: list[str]
    """Each completes "Worker NAME ..."."""
    _entries: dict[str, tuple[str, Json]] = field(default_factory=dict)
    _shares: dict[str, int] = field(default_factory=dict)
    _rates: list[float] = field(default_factory=list)
    _waits: list[int] = field(default_factory=list)
    _thresholds: list[int] = field(default_factory=list)
    _schedules: list[Json] = field(default_factory=list)
    _operations: set[str] = field(default_factory=set)

    def add(self, trigger: Trigger) -> None:
        if trigger.type == "rabbitmq":
            self._add_queues(trigger)
        elif trigger.type == "cron":
            replicas = int(_number(trigger, "desiredReplicas", 0))
            self._schedules.append(keda_cron.schedule(trigger, replicas, self.differences))
        elif trigger.type in ("cpu", "memory"):
            self.differences.append(f"follows its queues alone, and adds no replicas for {trigger.type} use")
            return
        else:
            raise StaysWithKeda(f"it has a trigger of type {trigger.type!r}, whose work a Worker would not see")
        for key in sorted(trigger.metadata.keys() - _KNOWN_KEYS[trigger.type]):
            self.differences.append(f"has nothing for the trigger's {key[:80]}, which this import does not know")

    def fields(self, max_replicas: int, combine: str = "max") -> Json:
        """`combine` is what KEDA does with several triggers."""
        if not self._entries:
            raise StaysWithKeda("it has no RabbitMQ trigger")
        shares = list(self._shares.values())
        spec: Json = {"messagesPerReplica": max(shares, key=shares.count)} if shares else {}
        for key, (list_name, entry) in self._entries.items():
            own = self._shares.get(key, spec.get("messagesPerReplica"))
            share = {"messagesPerReplica": own} if own != spec.get("messagesPerReplica") else {}
            spec.setdefault(list_name, []).append(entry | share)
        if self._rates and not shares and not self._waits:
            spec["messagesPerReplica"] = max(1, int(_SECONDS_OF_BACKLOG * min(self._rates)))
            self.differences.append("also scales on the backlog, with one replica for each minute of work")
        self._note_merged_rates()
        return spec | {
            "combine": self._combine(combine),
            "ratePerReplica": min(self._rates, default=None),
            "targetWait": format_duration(1000 * min(self._waits)) if self._waits else None,
            "activationThreshold": min(self._thresholds) or None,
            "schedules": [{**each, "minReplicas": min(each["minReplicas"], max_replicas)} for each in self._schedules]
            or None,
        }

    def _note_merged_rates(self) -> None:
        """A Worker has one rate and one wait, for the messages of all its queues together."""
        if len(self._entries) < 2 and self._operations <= {"sum"}:
            return
        if rates := sorted(set(self._rates)):
            each = f"each trigger by its own, from {rates[0]:g} to {rates[-1]:g}" if rates[1:] else "them one by one"
            more = f"{rates[-1] / rates[0]:.3g} times as many, or more" if rates[1:] and rates[0] > 0 else "more"
            self.differences.append(
                f"adds up the arrivals of all its queues, and divides by one ratePerReplica of {rates[0]:g}. KEDA "
                f"divided {each}, so it may run {more}. Set the rate that one replica really handles"
            )
        if self._waits:
            self.differences.append(
                f"has one targetWait of {min(self._waits)} s for all its queues, so it may run more"
            )

    def _combine(self, of_triggers: str) -> str | None:
        several = len(self._thresholds) > 1 and len(self._entries) > 1
        ways = self._operations | ({of_triggers} if several else set())
        chosen = "sum" if "sum" in ways else "max"
        if ways - {chosen}:
            does = "adds up what its queues need" if chosen == "sum" else "follows the queue that needs most"
            self.differences.append(f"{does}, where KEDA took the {' and '.join(sorted(ways))}, so it may run more")
        if len(set(self._thresholds)) > 1:
            self.differences.append("has one activationThreshold for all its queues, the lowest of the triggers'")
        return "max" if ways and chosen == "max" else None

    def _add_queues(self, trigger: Trigger) -> None:
        connection = self.connection(trigger)
        entries = {repr(each): each for each in self._entries_for(trigger, connection.vhost or self.default_vhost)}
        self._entries |= entries
        mode = trigger.text("mode") or "QueueLength"
        value = _number(trigger, "value" if trigger.text("value") else "queueLength", _KEDA_QUEUE_LENGTH)
        activation = _number(trigger, "activationValue", 0)
        self._thresholds.append(max(0, math.floor(activation)) if mode == "QueueLength" else 0)
        if activation and mode != "QueueLength":
            self.differences.append(f"has no activationValue for {mode}: the first message wakes it")
        if self.for_jobs:
            if (mode, value) != ("QueueLength", 1):
                self.differences.append(f"starts a Job for each message, where KEDA had a {mode} of {value:g} for each")
        elif mode == "QueueLength":
            self._add_length(trigger, connection, entries, value)
        else:
            self._add_rate(mode, value)

    def _add_length(self, trigger: Trigger, connection: Connection, keys: Iterable[str], value: float) -> None:
        share = max(1, math.floor(value))
        self._shares |= {key: min(share, self._shares.get(key, share)) for key in keys}
        if share != value:
            self.differences.append(f"takes {share} for each replica instead of {value:g}, as it counts whole messages")
        if trigger.metric_type != "AverageValue":
            self.differences.append(f"takes {share} as the backlog for each replica, and not for all of them together")
        if trigger.flag("excludeUnacknowledged") or connection.protocol != "http":
            keda = "did not" if trigger.flag("excludeUnacknowledged") else "does not over AMQP"
            self.differences.append(f"counts unacknowledged messages too, which KEDA {keda}, so it may run more")

    def _add_rate(self, mode: str, value: float) -> None:
        if mode in ("MessageRate", "DeliverGetRate"):
            self._rates.append(int(value) if value.is_integer() else value)
            if mode == "DeliverGetRate":
                self.differences.append("follows the rate at which messages arrive, and not that of their delivery")
        elif mode == "ExpectedQueueConsumptionTime":
            self._waits.append(max(_SHORTEST_WAIT, math.floor(value)))
            self.differences.append(f"learns what a replica gets done, to clear the backlog in {self._waits[-1]} s")
        elif mode == "PublishedToDeliveredRatio":
            self._waits.append(_KEEPING_UP_WAIT)
            self.differences.append(f"keeps up with arrivals through a targetWait of {_KEEPING_UP_WAIT} s, not a ratio")
        else:
            raise StaysWithKeda(f"it has the mode {mode[:80]!r}, which this import does not know")

    def _entries_for(self, trigger: Trigger, vhost: str | None) -> list[tuple[str, Json]]:
        """Each is the name of one of the Worker's lists, and an entry for it."""
        name = trigger.text("queueName")
        if not trigger.flag("useRegex"):
            return [self._named(name, vhost or self._vhost_of_declared(name, self.known.named(name)))]
        self._operations.add(trigger.text("operation") or "sum")
        # RabbitMQ looks for KEDA's pattern anywhere in a name, and ignores case.
        whole = name.startswith("^") and name.endswith("$") and not name.endswith("\\$") and "|" not in name
        pattern = f"(?i){name}" if whole else f"(?i).*(?:{name}).*"
        vhost = vhost or self._vhost_of_declared(name, self.known.matching(f"(?i){name}"))
        if _suits_a_worker(pattern):
            self.differences.append("leaves out streams and Warren's dead-letter and wait queues, even if they match")
            return [self._on_the_broker({"pattern": pattern}, vhost)]
        matching = [queue for queue in self.known.matching(f"(?i){name}") if queue.vhost in (vhost, None)]
        if not matching:
            raise StaysWithKeda(
                f"its pattern {name!r} has syntax that a Worker lacks, such as a lookahead. Simplify it"
            )
        self.differences.append("lists the queues that match now, as it lacks the pattern's syntax: add later ones")
        return [self._named(queue.object_name or "", vhost) for queue in matching]

    def _named(self, name: str, vhost: str | None) -> tuple[str, Json]:
        queue = next((each for each in self.known.named(name) if each.vhost in (vhost, None)), None)
        if queue and queue.spec.get("type") == "stream":
            raise StaysWithKeda(f"{name!r} is a stream, which has no backlog to scale on")
        # A Queue without a namespace may be applied in any, so a Worker that has one could not be sure to find it.
        if queue and (queue.origin.namespace or not self.namespace):
            elsewhere = {"namespace": queue.origin.namespace} if queue.origin.namespace != self.namespace else {}
            return "queueRefs", {"name": queue.name, **elsewhere}
        return self._on_the_broker({"name": name}, vhost)

    def _on_the_broker(self, which: Json, vhost: str | None) -> tuple[str, Json]:
        place = {"vhost": vhost, "brokerRef": self.broker}
        return "queues", which | {key: value for key, value in place.items() if value}

    def _vhost_of_declared(self, name: str, declared: list[ImportedResource]) -> str | None:
        vhosts = {queue.vhost for queue in declared}
        if len(vhosts) != 1:
            known = "several vhosts have it" if vhosts else "the files do not show it"
            raise StaysWithKeda(f"its trigger for {name!r} names no vhost, and {known}. Give --vhost")
        if vhost := vhosts.pop():
            self.differences.append(
                f"follows {name!r} in the vhost {vhost!r}, the only one that has it in these files. If KEDA's "
                "connection has another, give --vhost"
            )
        return vhost


def _suits_a_worker(pattern: str) -> bool:
    try:
        return bool(compile_pattern(pattern))
    except re2.error:
        return False


def _number(trigger: Trigger, key: str, default: float) -> float:
    try:
        number = float(trigger.text(key) or default)
    except ValueError:
        number = math.nan
    if not abs(number) < 2**31:
        raise StaysWithKeda(f"a trigger's {key} is not a number, or is too large")
    return number
