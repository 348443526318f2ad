"""The findings on a vhost's resources, and what is remembered from pass to pass to keep them cheap and steady."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from warren.api.conditions import Reason, recorded_risks
from warren.api.following import followed_queues
from warren.api.policy_keys import NEWEST
from warren.api.resource import Ref, Resource
from warren.api.risks import Risk
from warren.api.worker import WorkerSpec
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow import symptoms
from warren.topology.flow.findings import Findings
from warren.topology.flow.graph import Flow
from warren.topology.flow.losses import Intent
from warren.topology.flow.symptoms import Counts, History
from warren.topology.kinds import wait_queues
from warren.topology.kinds.links import Link
from warren.topology.model import parking
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import POLICY, Entity, Key, Snapshot

# RabbitMQ does not resend a refused dead letter until 180 s after it sent it, so one nudge is not enough.
RELEASE_SECONDS = 210.0
RELEASE_INTERVAL = 30.0


def intent_of(resources: Iterable[DesiredResource], scaled_to_zero: Container[str] = frozenset()) -> Intent:
    """Of two resources for one name, the first counts."""
    declared = {}
    policies: set[str] = set()
    for desired in resources:
        policies.update(each.key.name for each in desired.objects if each.key.kind == POLICY)
        if (main := desired.main) and main.key not in declared:
            declared[main.key] = main.entity
    return Intent(declared, policies, scaled_to_zero)


def scaled_to_zero(resources: Iterable[DesiredResource], workers: Iterable[Resource[Any]]) -> set[str]:
    """Those of the queues that are auto-delete, and have a Worker that may stop all their consumers."""
    fleeting = {each.resource.ref: each.resource for each in resources if each.main and each.main.entity.auto_delete}
    followed = (
        ref
        for worker in (workers if fleeting else ())
        if isinstance(worker.spec, WorkerSpec) and worker.spec.min_replicas == 0
        for ref in followed_queues(worker, fleeting)
    )
    return {fleeting[ref].object_name for ref in followed if ref in fleeting}


def _in_charge(state: DesiredState) -> dict[Key, DesiredResource]:
    """The resources that report on an object. One that is paused or has a bad edit goes on doing so."""

    def reports(resource: Resource[Any]) -> bool:
        refusal = state.refused.get(resource.ref)
        return refusal is None or (resource.owned and refusal.reason is not Reason.CONFLICT)

    return {each.objects[0].key: each for each in state.claims.staying if each.objects and reports(each.resource)}


def _parked(state: DesiredState) -> dict[Ref, Risk]:
    """A Queue that was applied again may be Mismatch and own nothing, and still has to tell of its parked messages."""
    queues = ((key, holder) for key, holder in state.claims.holders.items() if key.kind == "queue")
    return {holder.ref: risk for key, holder in queues if (risk := parking.unfinished(state.snapshot, key))}


def _structure(snapshot: Snapshot) -> tuple[object, ...]:
    links = {key: each.value for key, each in snapshot.objects.items() if isinstance(each, Link)}
    return snapshot.entities, snapshot.bindings, snapshot.policies, snapshot.operator_policies, links


class Review:
    """One vhost, as a running operator sees it over time."""

    def __init__(self) -> None:
        self._findings = Findings(Flow(Snapshot(), NEWEST), Intent())
        self._specs: list[object] = []
        self._in_charge: dict[Key, DesiredResource] = {}
        self._snapshot = Snapshot()
        self._parked: dict[Ref, Risk] = {}
        self._wait_queues: dict[Key, list[Entity]] = {}
        self._served: dict[str, Key] = {}
        """For each wait queue, the queue whose resource reports on it."""
        self._histories: dict[str, History] = {}
        self._blocked: set[str] = set()
        self._releases: dict[str, tuple[float, float]] = {}
        """For each queue whose held dead letters have an open way: since when, and its last nudge."""

    @property
    def flow(self) -> Flow:
        return self._findings.flow

    def update(self, state: DesiredState, workers: Iterable[Resource[Any]] = ()) -> None:
        """Most passes find a vhost as they left it, and then keep the findings."""
        self._in_charge, self._snapshot = _in_charge(state), state.snapshot
        self._parked = _parked(state)
        resources = [*self._in_charge.values(), *state.claims.on_other_brokers]
        idle = scaled_to_zero(resources, workers)
        specs: list[object] = [
            state.broker.version,
            idle,
            *((each.resource.ref, each.resource.spec) for each in resources),
        ]
        if specs != self._specs or _structure(state.snapshot) != _structure(self.flow.snapshot):
            self._specs = specs
            self._findings = Findings(state.flow, intent_of(resources, idle))
            self._wait_queues = wait_queues.by_queue(state.snapshot)
            self._served = {each.key.name: queue for queue, found in self._wait_queues.items() for each in found}

    def _reporter(self, name: str) -> DesiredResource | None:
        return self._in_charge.get(self._served.get(name, Key("queue", name)))

    def to_read(self) -> list[str]:
        """The queues whose counters could show something."""
        flow, depths = self.flow, self._snapshot
        return [
            name
            for name, messages in depths.messages.items()
            if messages
            and self._reporter(name)
            and (
                depths.set_aside.get(name)
                or (name not in self._served and symptoms.may_loop(flow.settings(name), flow.version))
                or (name in self._served and symptoms.may_hold_retries_back(messages, flow.version))
            )
        ]

    def observe(self, counts: Mapping[str, Counts], now: float) -> None:
        """`counts` has the queues of `to_read`. One whose depth is unknown keeps its history."""
        earlier = self._histories
        self._histories = {
            name: history
            for name, history in earlier.items()
            if name not in self._snapshot.messages and self.flow.queue(name)
        }
        for name, each in counts.items():
            reporter = self._reporter(name)
            recorded = recorded_risks(reporter.resource.status) if reporter else ()
            history = earlier.get(name) or symptoms.resume(recorded, each, now)
            self._histories[name] = symptoms.observe(history, each, self.flow.settings(name), now)

    def risks(self, desired: DesiredResource, now: float) -> list[Risk] | None:
        """None where nothing new can be said: the spec cannot be read, or the queue is down."""
        if not desired.objects:
            return None if desired.resource.spec is None else []
        key = desired.objects[0].key
        parked = [risk] if (risk := self._parked.get(desired.resource.ref)) else []
        if self._in_charge.get(key) is not desired:
            return parked
        if (found := self._snapshot.entities.get(key)) and not found.running:
            return None
        history = self._histories.get(key.name) if key.kind == "queue" else None
        seen = symptoms.symptoms(history, self.flow.settings(key.name), self.flow.version, now) if history else []
        for name in (each.key.name for each in self._wait_queues.get(key, ())):
            if waiting := self._histories.get(name):
                seen += symptoms.of_wait_queue(name, waiting, self.flow.settings(name), self.flow.version, now)
        return [*parked, *self._findings.of(key), *seen]

    def _holding(self) -> dict[str, float]:
        """The queues that hold dead letters, each with the time since which their number has not fallen."""
        return {name: each.held_since for name, each in self._histories.items() if each.held_since is not None}

    def to_release(self, now: float) -> set[Key]:
        """The queues whose policy should be written afresh, which makes RabbitMQ try their held dead letters."""
        holding, was_blocked = self._holding(), self._blocked
        self._blocked = {name for name in holding if self._findings.is_blocked(name, self._snapshot.messages)}
        # A busy queue always has some on their way, so without a known obstacle they must have stood for a while.
        stuck = {
            name
            for name, since in holding.items()
            if name not in self._blocked and (name in was_blocked or now - since >= RELEASE_INTERVAL)
        }
        self._releases = {
            name: times for name, times in self._releases.items() if name in holding and name not in self._blocked
        }
        due = set()
        for name in stuck | self._releases.keys():
            opened, nudged = self._releases.get(name, (now, now - RELEASE_INTERVAL))
            if now - nudged >= RELEASE_INTERVAL and nudged - opened < RELEASE_SECONDS:
                self._releases[name] = opened, now
                due.add(Key("queue", name))
        return {key for key in due if key in self._in_charge and not self._in_charge[key].resource.paused}

    def wants_a_look(self, now: float) -> bool:
        """Whether held dead letters are about to become a finding, or are being released."""
        young = any(now - since <= symptoms.HELD_SECONDS for since in self._holding().values())
        return young or any(nudged - opened < RELEASE_SECONDS for opened, nudged in self._releases.values())
