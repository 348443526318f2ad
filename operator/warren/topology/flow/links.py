"""Shovels and federation links as consumers: what becomes of a message that reaches no queue, or is refused.

A link acknowledges a message that reaches no queue. One that any queue refuses, it returns to its source at once,
and so sends it again, to all the queues, for as long as that one is full.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from warren.api.base import Json
from warren.api.risks import Risk, RiskReason
from warren.api.versions import COUNTS_EVERY_RETURN
from warren.topology.flow.cycles import MOST_KEYS
from warren.topology.flow.finding import Finding
from warren.topology.flow.graph import Flow
from warren.topology.flow.routing import Router
from warren.topology.flow.shovels import Shovel
from warren.topology.kinds.federation import federated, upstreams_of
from warren.topology.kinds.links import UPSTREAM
from warren.topology.model.objects import Binding, Key

_RESTRICT = "Remove that limit, or give the queue overflow: drop-head"


class LinkFinding(NamedTuple):
    link: Key
    """A shovel, or a federated queue or exchange."""
    finding: Finding
    about: str | None
    """The routing key or the queue that it is about, which tells it from another finding with the same reason."""

    @property
    def risk(self) -> Risk:
        return self.finding.risk

    @property
    def identity(self) -> tuple[Key, RiskReason, str | None]:
        return self.link, self.finding.reason, self.about


class _Inflow(NamedTuple):
    """What a link publishes in this vhost."""

    link: Key
    exchange: str
    keys: list[str | None]
    returns: bool
    """Whether it returns a refused message to its source."""
    drops_refused: tuple[str, str] | None
    """How a refused message may be lost, and the remedy."""


class LinkFindings:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._federated = federated(flow.snapshot)
        self._found: dict[Key, list[LinkFinding]] = {}

    def all(self) -> list[LinkFinding]:
        return [finding for key in (*self._flow.shovels, *self._federated) for finding in self.of(key)]

    def of(self, key: Key) -> list[LinkFinding]:
        """Those of a shovel, of a federated queue or exchange, or of all the links of an upstream."""
        if key.kind == UPSTREAM:
            served = (each for each, keys in self._federated.items() if key in upstreams_of(self._flow.snapshot, keys))
            return [finding for each in served for finding in self.of(each)]
        if key not in self._flow.shovels and key not in self._federated:
            return []
        if key not in self._found:
            shovel = self._flow.shovels.get(key)
            self._found[key] = list(self._of_shovel(key, shovel) if shovel else self._refused(self._federation(key)))
        return self._found[key]

    def _of_shovel(self, link: Key, shovel: Shovel) -> Iterator[LinkFinding]:
        source = self._flow.snapshot.entities.get(shovel.source) if shovel.source else None
        if source and source.type == "stream" and shovel.starts_at_the_end:
            message = (
                f"The shovel starts at the end of the stream {source.key.name!r} each time that it connects, and so "
                "skips what it has not yet passed on."
            )
            yield LinkFinding(link, Finding(RiskReason.SHOVEL_DISCARDS, message, "Have it read a quorum queue"), None)
        keys = self._flow.keys_into(shovel)
        published = list(dict.fromkeys(filter(None, map(shovel.publishes, keys))))
        if not published:
            return
        if (entry := self._flow.router.exchange(published[0][0])) and entry.internal:
            message = (
                f"The {entry.key} is internal, so the shovel fails at each message and starts again. Each failure "
                "counts towards the delivery limit of all the messages that it has taken."
            )
            yield LinkFinding(link, Finding(RiskReason.SHOVEL_UNROUTABLE, message, "Correct destination"), None)
        for exchange, key in published:
            if self._flow.router.follow(exchange, key, {}).nowhere:
                yield LinkFinding(link, self._unroutable(shovel, key), key)
        used = [key for _, key in published]
        yield from self._refused(_Inflow(link, published[0][0], used, shovel.confirms, self._drops_refused(shovel)))
        if loop := self._loop(shovel, keys):
            path = " → ".join(repr(name) for name in (*loop, shovel.name))
            message = f"What the shovel publishes comes back to its source, through the shovels {path}, without end."
            remedy = "Give the destination another exchange, queue or routingKey"
            yield LinkFinding(link, Finding(RiskReason.LINK_DUPLICATES, message, remedy), None)

    def _unroutable(self, shovel: Shovel, key: str | None) -> Finding:
        end = shovel.destination
        assert end
        if end.name and not self._flow.snapshot.has(end) and not self._flow.router.exchange(end.name):
            cause, remedy = f"the {end} does not exist", "Declare it"
        else:
            keyed = "" if key is None else f" for the key {key!r}"
            cause, remedy = f"no binding of the {end} leads to one{keyed}", "Bind a queue to it"
        return Finding(
            RiskReason.SHOVEL_UNROUTABLE,
            f"The shovel's messages reach no queue, because {cause}. It acknowledges them all the same, so they are "
            "lost.",
            f"{remedy}, or correct destination",
        )

    def _drops_refused(self, shovel: Shovel) -> tuple[str, str] | None:
        if not shovel.confirms:
            return "has already acknowledged them, so they are lost", "Use ackMode: on-confirm"
        if shovel.source is None:
            return None if shovel.has_temporary_queue else _far_queue("its source")
        source, queue = shovel.source, self._flow.queue(shovel.source.name)
        if source.kind != "queue" or queue is None:
            return None
        settings = self._flow.settings(source.name)
        if not settings.consumable:
            return f"cannot return them to the stream {source.name!r}, and goes on without them", _RESTRICT
        if settings.delivery_limit and COUNTS_EVERY_RETURN.include(self._flow.version):
            fate = "drops" if settings.dead_letter_exchange is None else "dead-letters"
            return (
                f"returns them to the {source} again and again. Before RabbitMQ 4.3, that queue {fate} them at its "
                f"{settings.delivery_limit}",
                "Give it deliveryLimit: -1",
            )
        return None

    def _federation(self, link: Key) -> _Inflow:
        upstreams = [each.value for each in upstreams_of(self._flow.snapshot, self._federated[link]).values()]
        returns = all(each.get("ack-mode", "on-confirm") == "on-confirm" for each in upstreams)
        drops = None
        if not returns:
            drops = "has already acknowledged them, so they are lost", "Give the upstream ackMode: on-confirm"
        elif link.kind == "queue" or any(each.get("queue-type") == "quorum" for each in upstreams):
            drops = _far_queue("the upstream")
        exchange, key = ("", link.name) if link.kind == "queue" else (link.name, None)
        return _Inflow(link, exchange, [key], returns, drops)

    def _refused(self, inflow: _Inflow) -> Iterator[LinkFinding]:
        flow = self._flow
        who = "The shovel" if inflow.link in flow.shovels else f"The link of the federated {inflow.link}"
        reached = {name for key in inflow.keys for name in flow.reached(flow.router.follow(inflow.exchange, key, {}))}
        for name in sorted(each for each in reached if flow.settings(each).refuses_when_full):
            limit = flow.settings(name).length_limits[0]
            full = f"The queue {name!r} refuses messages once it is at its {limit.key} of {limit.value}."
            if inflow.drops_refused:
                how, remedy = inflow.drops_refused
                yield LinkFinding(
                    inflow.link, Finding(RiskReason.SHOVEL_DISCARDS, f"{full} {who} {how}.", remedy), name
                )
            if inflow.returns and (copies := self._copies(inflow, name)):
                message = f"{full} {who} then sends them again without end, and {copies} each time."
                yield LinkFinding(inflow.link, Finding(RiskReason.LINK_DUPLICATES, message, _RESTRICT), name)

    def _copies(self, inflow: _Inflow, full: str) -> str | None:
        settings = self._flow.settings(full)
        if settings.overflow == "reject-publish-dlx" and settings.dead_letter_exchange is not None:
            return "that queue dead-letters a copy"
        for key, headers in self._samples(inflow):
            queues = self._flow.router.route(inflow.exchange, key, headers).queues
            if full in queues and len(queues) > 1:
                return f"the queue {min(queues - {full})!r} gets a copy"
        return None

    def _samples(self, inflow: _Inflow) -> Iterator[tuple[str, Json]]:
        """For each binding that the link's messages may meet, a key and headers that match it."""
        for key in inflow.keys:
            passed = self._flow.router.follow(inflow.exchange, key, {}).exchanges
            for binding in (each for name in sorted(passed) for each in self._flow.router.bindings_of(name)):
                yield binding.routing_key if key is None else key, binding.arguments

    @cached_property
    def _readers(self) -> dict[str, list[Shovel]]:
        """By the queue that they read. Those with a temporary queue have a made-up one, named like no other."""
        readers = defaultdict(list)
        for shovel in self._flow.shovels.values():
            if shovel.source:
                readers[shovel.source.name if shovel.source.kind == "queue" else f"\n{shovel.name}"].append(shovel)
        return readers

    @cached_property
    def _router(self) -> Router:
        snapshot = self._flow.snapshot
        temporary = (
            Binding(each.source.name, Key("queue", f"\n{each.name}"), each.source_key or "")
            for each in self._flow.shovels.values()
            if each.source and each.source.kind == "exchange"
        )
        return Router(snapshot.entities, (*snapshot.bindings, *temporary), self._flow.alternate)

    def _loop(self, start: Shovel, keys: list[str | None]) -> tuple[str, ...] | None:
        """The shovels through which a message is sure to come back to this one, and to be sent the same way again."""
        if start.source is None:
            return None
        patterns = self._flow.sample_keys(start.source.name) if start.source.kind == "queue" else [start.source_key]
        for first in islice(dict.fromkeys(map(start.publishes, (*keys, *patterns))), MOST_KEYS):
            waiting: list[tuple[tuple[str, str | None], tuple[str, ...]]] = [(first, (start.name,))] if first else []
            seen = {(start.name, first)}
            while waiting:
                published, trail = waiting.pop()
                for queue in sorted(self._router.follow(*published, {}).queues):
                    for shovel in self._readers.get(queue, ()):
                        onward = shovel.publishes(published[1])
                        if shovel is start and onward == first:
                            return trail
                        if onward and (shovel.name, onward) not in seen:
                            seen.add((shovel.name, onward))
                            waiting.append((onward, (*trail, shovel.name)))
        return None


def _far_queue(where: str) -> tuple[str, str]:
    return (
        f"returns them to {where} again and again. A quorum queue there drops them at its delivery limit, which is 20 "
        "by default on RabbitMQ 4.0 to 4.2, and which Warren cannot see",
        _RESTRICT,
    )
