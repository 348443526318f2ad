"""From a Worker's queueRefs and queues to queues on brokers."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from warren import clock
from warren.api.conditions import Reason, Verdict
from warren.api.default_vhost import MayNameVhost, vhost_of
from warren.api.exchange import ExchangeSpec
from warren.api.following import broker_of
from warren.api.kinds import QUEUE
from warren.api.names import DEAD_LETTER_SUFFIX
from warren.api.queue import QueueSpec
from warren.api.resource import Ref
from warren.api.worker import QueueRef, WorkerSpec, compile_pattern
from warren.operations.scale.context import Context
from warren.operations.scale.queue_stats import stream_refusal
from warren.scaling.observation import QueueId, VhostId
from warren.topology.policies.definition import dead_letter_queue

WARRENS_PREFIX = "warren."
# The processor time that one pattern may take for all the names in a vhost.
MATCH_SECONDS = 0.25
MATCHES_MAX_AGE = 30.0


@dataclass
class Queues:
    messages_per_replica: dict[QueueId, int] = field(default_factory=dict)
    problems: list[Verdict] = field(default_factory=list)
    unresolved: bool = False
    """Whether there may be more queues than these."""
    searched: set[VhostId] = field(default_factory=set)
    """The vhosts in which a pattern looks for queues."""

    def add(self, queue: QueueId, share: int) -> None:
        # A queue that is named twice holds its messages once.
        self.messages_per_replica[queue] = min(share, self.messages_per_replica.get(queue, share))

    def fail(self, problem: Verdict | None) -> None:
        self.unresolved = True
        self.problems += [problem] if problem else []


class _Matches(NamedTuple):
    among: frozenset[str]
    at: float
    names: list[str] | None
    """None if the pattern took too long."""


def queue_ref(namespace: str, reference: QueueRef) -> Ref:
    return Ref(QUEUE.name, reference.namespace or namespace, reference.name)


class Resolver:
    """Each Worker has its own, which remembers what its patterns matched."""

    def __init__(self, context: Context, namespace: str) -> None:
        self._context = context
        self._namespace = namespace
        self._matches: dict[tuple[VhostId, str], _Matches] = {}

    async def resolve(self, spec: WorkerSpec) -> Queues:
        found, earlier, self._matches = Queues(), self._matches, {}
        for reference in spec.queue_refs:
            queue = await self._referenced(queue_ref(self._namespace, reference))
            if isinstance(queue, Verdict):
                found.fail(queue)
            else:
                found.add(queue, reference.messages_per_replica or spec.messages_per_replica)
        for entry in spec.queues:
            vhost = await self._vhost(broker_of(entry, self._namespace), entry, "queues")
            if isinstance(vhost, Verdict):
                found.fail(vhost)
                continue
            names = [entry.name] if entry.name else self._search(vhost, str(entry.pattern), found, earlier)
            for name in names:
                found.add(QueueId(vhost, name), entry.messages_per_replica or spec.messages_per_replica)
        return found

    async def _referenced(self, ref: Ref) -> QueueId | Verdict:
        queue, watched = self._context.cache.get(QUEUE, ref.namespace, ref.name), self._context.cache.namespaces
        if queue is None:
            if watched and ref.namespace not in watched:
                return Verdict(Reason.WAITING, f"{ref} is in a namespace that this operator does not watch. Add it.")
            return Verdict(Reason.WAITING, f"{ref} does not exist. Create it, or correct queueRefs.")
        assert queue.broker is not None
        vhost = await self._vhost(queue.broker, queue, str(ref))
        if isinstance(vhost, Verdict):
            return vhost
        if queue.spec and queue.spec.type == "stream":
            return stream_refusal(queue.object_name)
        return QueueId(vhost, queue.object_name)

    async def _vhost(self, broker: Ref, subject: MayNameVhost, named_by: str) -> VhostId | Verdict:
        spec = self._context.brokers.spec(broker)
        if spec is None:
            message = f"{broker}, which {named_by} names, is missing or invalid. Correct it."
            return Verdict(Reason.BROKER_UNAVAILABLE, message)
        vhost = VhostId(broker, vhost_of(subject, spec))
        # Depth shows in the replica count, so it is the Worker's namespace that must be allowed to see it.
        return await self._context.brokers.refusal(broker, self._namespace, vhost.name) or vhost

    def _search(
        self, vhost: VhostId, pattern: str, found: Queues, earlier: dict[tuple[VhostId, str], _Matches]
    ) -> list[str]:
        now, matches = clock.monotonic(), earlier.get((vhost, pattern))
        listing = self._context.readings.listing(vhost, now)
        if (
            matches is None
            or now - matches.at > MATCHES_MAX_AGE
            or (matches.names is not None and matches.among is not listing.names)
        ):
            matches = _Matches(listing.names, now, self._match(vhost, pattern, listing.names))
        self._matches[vhost, pattern] = matches
        found.searched.add(vhost)
        if matches.names is None:
            message = f"The pattern {pattern!r} takes too long to match. Make it shorter or simpler."
            found.fail(Verdict(Reason.INVALID, message))
        elif not listing.current:
            # The samples of the queues that it matched earlier say what is wrong.
            found.fail(None if matches.names else listing.problem)
        return matches.names or []

    def _match(self, vhost: VhostId, pattern: str, names: frozenset[str]) -> list[str] | None:
        compiled, deadline, matched = compile_pattern(pattern), time.thread_time() + MATCH_SECONDS, []
        for name in sorted(names):
            if time.thread_time() > deadline:
                return None
            if compiled.fullmatch(name.encode(errors="replace").decode()):
                matched.append(name)
        excluded = self._dead_letter_queues(vhost) | {name + DEAD_LETTER_SUFFIX for name in names} if matched else set()
        return [name for name in matched if name not in excluded and not name.startswith(WARRENS_PREFIX)]

    def _dead_letter_queues(self, vhost: VhostId) -> set[str | None]:
        """The queues in which resources keep dead letters and unroutable messages."""
        found, brokers = set[str | None](), self._context.brokers
        for broker in (vhost.broker, *brokers.siblings(vhost.broker)):
            for resources in self._context.cache.on_broker(broker).values():
                for resource in (each for each in resources.values() if brokers.vhost_of(each) == vhost.name):
                    if isinstance(resource.spec, QueueSpec):
                        found.add(dead_letter_queue(resource.object_name, resource.spec))
                    elif isinstance(resource.spec, ExchangeSpec):
                        found.add(resource.spec.unroutable_queue)
        return found
