"""From the desired state to the writes that are safe to make now.

A plan is the first stage that has work, and a step is planned only once what it needs has been seen on the broker.
So the order holds wherever a pass is cut short, and a restart needs no memory. The steps of that stage are judged
by `safety.check` before they are made.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

from warren.api.resource import Ref
from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds import federation
from warren.topology.kinds.links import UPSTREAM
from warren.topology.model import parking
from warren.topology.model.desired import DesiredEntity, DesiredObject
from warren.topology.model.marks import marks_of, unmark
from warren.topology.model.objects import Binding, Key, Snapshot, Subject
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Bind, Declare, Delete, Step, Unbind, unbinds
from warren.topology.plan import deletion, half_made, transitions
from warren.topology.plan.buffers import Buffers
from warren.topology.plan.draining import Draining
from warren.topology.plan.hash_rings import keeping_rings
from warren.topology.plan.made_again import MadeAgain
from warren.topology.plan.rerouting import Rerouting
from warren.topology.policies import guard, packing
from warren.topology.policies.shared import dead_letter_source
from warren.topology.safety.check import Check, subjects_of
from warren.topology.safety.holds import Hold

OVERTAKE_SECONDS = 15.0
# A link is also missing from RabbitMQ's list while it moves to another node.
UNLINKED_SECONDS = 60.0


class Plan:
    def __init__(self, state: DesiredState, progress: Progress) -> None:
        self.state = state
        self.progress = progress
        self.snapshot = state.snapshot
        self.rerouting = Rerouting(state)
        self.transitions = transitions.decide(state, progress, self.rerouting.targets)
        self.draining = Draining(state, progress, self.rerouting)
        self.made_again = MadeAgain(state)
        self._buffers = Buffers(state, progress)
        self._deletions = deletion.Deletions(state, progress)
        self._check = Check(state, progress)

    def again(self, snapshot: Snapshot) -> "Plan":
        """The plan for the same resources, once the broker has been read again."""
        return Plan(DesiredState(self.state.claims, snapshot), self.progress)

    @cached_property
    def deletions(self) -> dict[Ref, deletion.DeletionPlan]:
        return self._deletions.judged(self.holds)

    @property
    def steps(self) -> Sequence[Step]:
        return self._judged[0]

    @property
    def holds(self) -> Mapping[Subject, Hold]:
        """Why steps are not made. Those of stages that come after `steps` have yet to be judged."""
        return self._judged[1]

    @property
    def timed(self) -> set[Subject]:
        """The clocks in `Progress.deferred_for` that should run."""
        held = (subject for subject, hold in self.holds.items() if hold.timed)
        return {*self.transitions.timed, *self.draining.timed, *held, *self._unlinked, *self._restarts}

    @property
    def watched(self) -> list[Key]:
        """The queues that go once they are idle, and that no spec names any more."""
        return [*self.draining.watched, *self._buffers.unused]

    @cached_property
    def _judged(self) -> tuple[Sequence[Step], dict[Subject, Hold]]:
        stages, holds = self._safe(self._stages, most=1)
        return keeping_rings(stages[0] if stages else [], self.snapshot), holds

    def removals(self) -> list[list[Step]]:
        """The last stages without the steps that are held, whether or not their turn has come."""
        return self._safe(self._removals, most=None)[0]

    def _safe(
        self, stages: Callable[[Mapping[Subject, Hold]], Iterator[Sequence[Step]]], most: int | None
    ) -> tuple[list[list[Step]], dict[Subject, Hold]]:
        """Plans again without what the check holds, until the first `most` stages with work are safe."""
        holds: dict[Subject, Hold] = {}
        while True:
            allowed = ([step for step in stage if self._may_run(step, holds)] for stage in stages(holds))
            due = list(islice(filter(None, allowed), most))
            if not (more := next(filter(None, map(self._check.holds, due)), None)):
                return due, holds
            holds |= more

    def _may_run(self, step: Step, holds: Mapping[Subject, Hold]) -> bool:
        return self.progress.allows(step) and holds.keys().isdisjoint(subjects_of(step))

    def _stages(self, holds: Mapping[Subject, Hold]) -> Iterator[Sequence[Step]]:
        state, policies = self.state, self.state.shared_policies
        targets = {key: settings for key, settings in self.transitions.targets.items() if key not in holds}
        yield [Delete(key) for key in half_made.to_delete(state)]
        yield packing.rewrites(policies, half_made.to_configure(state) - self.progress.reapplied)
        # A policy that is written while its queue is being created may never attach.
        new = {key: targets[key] for key in state.entities if key in targets and key not in self.snapshot.entities}
        yield packing.additions(policies, new)
        yield [step for step in packing.removals(policies, new, state.taken_over) if step.removed] if new else []
        yield guard.writes(self.snapshot, self._vhost, self._wanted_entities)
        yield self._writes(each for each in self._wanted_entities.values() if self._can_declare(each))
        binds = [Bind(binding) for binding in self._wanted_bindings if self._can_bind(binding)]
        yield [bind for bind in binds if bind.binding.destination.kind == "queue"]
        # An exchange that is fed before its queues are bound drops what its source's alternate would have kept.
        yield binds
        yield from self._overdue_deletions(holds)
        # A write of an upstream can fail halfway through the broker's links, and leave its own never started.
        upstreams = (each for key, each in state.objects.items() if key.kind == UPSTREAM)
        yield self._writes(each for each in upstreams if not self.snapshot.has(each.key))
        yield packing.additions(policies, targets)
        yield packing.removals(policies, targets, state.taken_over)
        yield packing.rewrites(policies, self._to_reapply())
        yield self._writes(each for key, each in state.objects.items() if key not in state.entities)
        yield [step for key, step in self._restarts.items() if self._is_given_up(key)]
        yield from self._removals(holds)

    def _removals(self, holds: Mapping[Subject, Hold]) -> Iterator[Sequence[Step]]:
        yield unbinds(self.snapshot, dict.fromkeys(b for d in self.state.active for b in self.state.unused_bindings(d)))
        yield from self._deletions.stages(self._deletions.plans, holds)
        marks = marks_of(self.snapshot, self.state.broker.id)
        yield [unmark(mark) for mark in marks if not self.snapshot.has(mark.on) and mark.on not in self.state.objects]
        yield from self.draining.removals()
        yield self.made_again.removals()
        yield self._buffers.removals()
        # Last, so that no other stage comes between this and making them again.
        yield [Delete(key) for key in self.rerouting.internal_return_exchanges()]
        yield guard.removals(self.snapshot, self._vhost, self._wanted_entities)

    @property
    def _vhost(self) -> str:
        return self.state.broker.location.vhost or self.state.broker.default_vhost

    @cached_property
    def _wanted_entities(self) -> dict[Key, DesiredEntity]:
        return {**self.rerouting.exchanges, **self.state.entities}

    def _overdue_deletions(self, holds: Mapping[Subject, Hold]) -> Iterator[Sequence[Step]]:
        """Moving many queues between policies takes minutes, which a deletion that has waited does not sit out."""
        overdue = [ref for ref, seconds in self.progress.leaving_for.items() if seconds > OVERTAKE_SECONDS]
        for stage in self._deletions.stages(overdue, holds) if overdue else ():
            yield [step for step in stage if not isinstance(step, Unbind)]

    def left_undone(self, wanted: DesiredObject) -> str | None:
        return wanted.left_undone(self.snapshot, self.progress.secrets.get(wanted.key, {}))

    def pending_writes(self, wanted: DesiredObject) -> list[Step]:
        """Those without which the object is not as its manifest asks."""
        return [] if self.left_undone(wanted) else self._writes_of(wanted)

    def _writes_of(self, wanted: DesiredObject) -> list[Step]:
        return list(wanted.writes(self.snapshot, self.progress.secrets.get(wanted.key, {})))

    def has_needs_of(self, wanted: DesiredObject) -> bool:
        """Objects of one type may route to each other, and then have to be made together."""
        match wanted.needs:
            case (Key(kind) as target,) if kind == wanted.key.kind and target in self.state.objects:
                return True
        return all(map(self.snapshot.has, wanted.needs))

    def _writes(self, objects: Iterable[DesiredObject]) -> list[Step]:
        return [step for wanted in objects if self.has_needs_of(wanted) for step in self._writes_of(wanted)]

    def _can_declare(self, wanted: DesiredEntity) -> bool:
        if wanted.key in self.snapshot.entities:
            return False
        settings = self.transitions.targets.get(wanted.key, self.state.settings(wanted))
        return settings is None or self.state.shared_policies.holding(wanted.key, settings) is not None

    @cached_property
    def _wanted_bindings(self) -> dict[Binding, None]:
        wanted = [b for desired in self.state.active for b in (desired.fallback_binding, *desired.bindings) if b]
        wanted += [binding for desired in self.state.active for binding in desired.retry_bindings]
        wanted += self.rerouting.bindings
        wanted += [parking.through(key) for key in self.made_again.parked_queues() if not self.missed_its_policy(key)]
        return dict.fromkeys([*wanted, *deletion.bindings_to_restore(self.state.claims)])

    def _can_bind(self, binding: Binding) -> bool:
        is_missing = binding not in self.snapshot.bindings
        if not (is_missing and all(map(self.snapshot.has, binding.ends))):
            return False
        return not (self.made_again.holds(binding) or self._buffers.is_too_early(binding))

    def _to_reapply(self) -> set[Key]:
        missed = {key for key in self.state.entities if self.missed_its_policy(key)}
        unlinked = set(filter(self._is_given_up, self._unlinked))
        return (missed | unlinked | self.progress.rerouted) - self.progress.reapplied

    def _is_given_up(self, key: Key) -> bool:
        """Whether its link has been missing for too long to come back by itself."""
        return self.progress.deferred_for.get(key, 0.0) >= UNLINKED_SECONDS

    @cached_property
    def _restarts(self) -> dict[Key, Step]:
        """One that this pass has written, or tried to, is left out, so that its wait begins again."""
        tried = self.progress.written.keys() | self.progress.failed.keys()
        untried = (each for key, each in self.state.objects.items() if key not in tried)
        return {each.key: step for each in untried if self.has_needs_of(each) and (step := each.restart(self.snapshot))}

    @cached_property
    def _unlinked(self) -> set[Key]:
        upstreams = (key for key in self.state.objects if key.kind == UPSTREAM)
        return {key for upstream in upstreams for key in federation.unlinked(self.snapshot, upstream)}

    def missed_its_policy(self, key: Key) -> bool:
        """Whether our policy lists it and should be in effect, but RabbitMQ says that it is not."""
        found, ours = self.snapshot.entities.get(key), self.state.shared_policies.ours(key)
        if not (found and found.running and ours) or any(found.policy == shared.policy.name for shared in ours):
            return False
        other = self.state.effects.foreign(found)
        return not (other and other.name == found.policy and other.priority >= self.state.broker.priority)


def rerouted_by(plan: Plan, steps: Sequence[Step]) -> set[Key]:
    """The queues that may hold dead letters for which these steps open a route."""
    state, opened = plan.state, [step.binding for step in steps if isinstance(step, Bind)]
    ends: set[object] = {*opened, *(binding.ends[0] for binding in opened if not dead_letter_source(binding))}
    ends.update(step.entity.key for step in steps if isinstance(step, Declare) and step.entity.key.kind == "queue")
    senders = [key for key, wanted in state.entities.items() if not ends.isdisjoint(wanted.route)]
    senders += [key for key, way_back in plan.rerouting.ways_back.items() if way_back in ends]
    return {
        key
        for key in senders
        if (found := state.snapshot.entities.get(key))
        and (policy := state.effects.policy(found))
        and state.effects.holds_dead_letters(found, policy.definition)
    }
