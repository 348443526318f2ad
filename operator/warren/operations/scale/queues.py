"""From a Worker's queueRefs and queues to queues on brokers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warren import clock
from warren.api.conditions import Reason, Verdict, ready_condition
from warren.api.default_vhost import MayNameVhost, vhost_of
from warren.api.exchange import ExchangeSpec
from warren.api.following import broker_of
from warren.api.kinds import QUEUE
from warren.api.names import DEAD_LETTER_SUFFIX
from warren.api.queue import QueueSpec
from warren.api.resource import Ref, Resource
from warren.api.worker import QueueRef, WorkerSpec
from warren.operations.scale.context import Context
from warren.operations.scale.lags import Stream
from warren.operations.scale.patterns import Matcher
from warren.operations.scale.queue_stats import Listing, stream_refusal
from warren.scaling.observation import QueueId, VhostId
from warren.topology.policies.definition import dead_letter_queue

WARRENS_PREFIX = "warren."
EXCLUSIONS_MAX_AGE = 30.0
# Probes have one budget for all Workers, so the rest of what a Worker's patterns match is seen in the totals only.
MOST_PROBED_MATCHES = 128


@dataclass
class Queues:
    messages_per_replica: dict[QueueId, int] = field(default_factory=dict)
    problems: list[Verdict] = field(default_factory=list)
    unresolved: bool = False
    """Whether there may be more queues than these."""
    searched: set[VhostId] = field(default_factory=set)
    """The vhosts in which a pattern looks for queues."""
    probed: set[QueueId] = field(default_factory=set)
    streams: tuple[Stream, ...] = ()
    stream_share: int = 1

    def add(self, queue: QueueId, share: int, *, probed: bool = True) -> None:
        self.probed.update([queue] if probed else ())
        # A queue that is named twice holds its messages once.
        self.messages_per_replica[queue] = min(share, self.messages_per_replica.get(queue, share))

    def fail(self, problem: Verdict | None) -> None:
        self.unresolved = True
        self.problems += [problem] if problem else []


class _Exclusions(NamedTuple):
    among: frozenset[str]
    at: float
    names: set[str | None]


def queue_ref(namespace: str, reference: QueueRef) -> Ref:
    return Ref(QUEUE.name, reference.namespace or namespace, reference.name)


class Resolver:
    """Each Worker has its own, which remembers what its patterns matched."""

    def __init__(self, context: Context, namespace: str) -> None:
        self._context = context
        self._namespace = namespace
        self._matchers: dict[tuple[VhostId, str], Matcher] = {}
        self._exclusions: dict[VhostId, _Exclusions] = {}

    async def resolve(self, spec: WorkerSpec) -> Queues:
        found, used, probed_matches = Queues(stream_share=spec.messages_per_replica), set(), 0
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
            share = entry.messages_per_replica or spec.messages_per_replica
            if entry.name:
                found.add(QueueId(vhost, entry.name), share)
                continue
            used.add((vhost, entry.pattern))
            if any(problem.stalled for problem in found.problems):  # The Worker is left alone anyway.
                continue
            listing = self._context.readings.listing(vhost, clock.monotonic())
            for name in await self._search(vhost, str(entry.pattern), listing, found):
                # A probe would keep a classic queue from expiring.
                probed = name not in listing.expiring and probed_matches < MOST_PROBED_MATCHES
                probed_matches += probed
                found.add(QueueId(vhost, name), share, probed=probed)
        for stream in spec.streams:
            vhost = await self._vhost(broker_of(stream, self._namespace), stream, "streams")
            if isinstance(vhost, Verdict):
                found.fail(vhost)
            else:
                queue = QueueId(vhost, stream.name or str(stream.super_stream), stream.consumer)
                found.streams += (Stream(queue, is_super=stream.name is None),)
        if self._matchers:
            self._matchers = {key: matcher for key, matcher in self._matchers.items() if key in used}
            self._exclusions = {vhost: each for vhost, each in self._exclusions.items() if vhost in found.searched}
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

    async def _search(self, vhost: VhostId, pattern: str, listing: Listing, found: Queues) -> list[str]:
        found.searched.add(vhost)
        matcher = self._matchers.setdefault((vhost, pattern), Matcher(pattern, self._context.matching))
        names = await matcher.matches(listing.names)
        if names is None:
            message = f"The pattern {pattern!r} takes too long to match. Make it shorter or simpler."
            found.fail(Verdict(Reason.INVALID, message))
            return []
        excluded = await self._excluded(vhost, listing.names) if names else set()
        names = [name for name in names if name not in excluded and not name.startswith(WARRENS_PREFIX)]
        if not listing.current:
            # The samples of the queues that it matched earlier say what is wrong.
            found.fail(None if names else listing.problem)
        return names

    async def _excluded(self, vhost: VhostId, names: frozenset[str]) -> set[str | None]:
        """The queues that keep dead letters and unroutable messages."""
        known, now = self._exclusions.get(vhost), clock.monotonic()
        if known and known.among is names and now - known.at <= EXCLUSIONS_MAX_AGE:
            return known.names
        found: set[str | None] = {name + DEAD_LETTER_SUFFIX for name in names}
        for resource in await self._in_effect(vhost):
            if isinstance(resource.spec, QueueSpec):
                found.add(dead_letter_queue(resource.object_name, resource.spec))
            elif isinstance(resource.spec, ExchangeSpec):
                found.add(resource.spec.unroutable_queue)
        self._exclusions[vhost] = _Exclusions(names, now, found)
        return found

    async def _in_effect(self, vhost: VhostId) -> list[Resource[Any]]:
        """The vhost's resources, without those that could otherwise hide a queue in which they have no say."""
        found, brokers = [], self._context.brokers
        # Any tenant can make a Broker that claims to be the same RabbitMQ.
        trusted = (self._namespace, vhost.broker.namespace)
        for broker in (vhost.broker, *(ref for ref in brokers.siblings(vhost.broker) if ref.namespace in trusted)):
            groups = self._context.cache.on_broker(broker).values()
            resources = [each for group in groups for each in group.values() if brokers.vhost_of(each) == vhost.name]
            namespaces = {each.namespace for each in resources}
            refused = {namespace for namespace in namespaces if await brokers.refusal(broker, namespace, vhost.name)}
            found += [each for each in resources if each.namespace not in refused and not _is_refused(each)]
        return found


def _is_refused(resource: Resource[Any]) -> bool:
    return (ready_condition(resource.status) or {}).get("reason") in (Reason.CONFLICT, Reason.NOT_ALLOWED)
