"""The one check of a plan: which of the steps that are due would lose messages, or copy them without end.

| A step that would                                              | Is held                                  |
| -------------------------------------------------------------- | ---------------------------------------- |
| restart a link that then loses its buffer                      | as `WouldLoseMessages`                   |
| give a link a finding that it does not have now                | the same, unless a missing route ends it |
| take messages off their route, or send them along a new one    | until the routes meant for them exist    |
| restart a federated exchange's link while it starts            | until the link runs                      |
| take a shovel off its buffer                                   | until the buffer is empty                |
| have a Policy take a queue off at-least-once dead-lettering    | until the queue holds no dead letter     |

It looks only at steps, so a pass that has none pays nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from warren.api.names import is_shovel_buffer, shovel_buffer_name
from warren.api.policy_keys import federates
from warren.api.resource import Resource
from warren.api.risks import Risk, RiskReason
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.graph import Flow, shovels_in
from warren.topology.flow.links import LinkFinding, LinkFindings
from warren.topology.flow.shovels import Shovel
from warren.topology.kinds.links import SHOVEL
from warren.topology.kinds.policy import leaving_at_least_once
from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Binding, Key, Policy, Subject
from warren.topology.model.parking import through
from warren.topology.model.progress import TOTALS_AGE, Progress
from warren.topology.model.steps import Bind, DeleteIfIdle, DeletePolicy, PutPolicy, Step, Unbind, Write, summary
from warren.topology.safety import overlay
from warren.topology.safety.holds import Hold
from warren.topology.safety.restarts import Restarts
from warren.topology.safety.routes import Messages, Routes

# The documents of one apply arrive one by one, so the Queue that takes over a routing key may come a moment later.
HANDOVER_SECONDS = 3.0
# How long a Shovel that is being deleted goes on, to empty its buffer. A buffer that is not empty stays.
DRAIN_SECONDS = 30.0
# A link that takes longer to start is still trying to connect, and the step may be the cure.
STARTING_SECONDS = 15.0
_REDIRECTS = {"dead-letter-exchange": "dead-letter-routing-key", "alternate-exchange": ""}


def subjects_of(step: Step) -> tuple[Subject, ...]:
    """What a hold on this step is filed under.

    A policy write that moves no name is filed under the policy, and the return of parked traffic under its queue.
    """
    if isinstance(step, Bind) and step.binding == through(step.binding.destination):
        return (step.binding.destination,)
    if isinstance(step, PutPolicy | DeletePolicy) and not (step.removed or getattr(step, "added", ())):
        return (Key(POLICY, step.policy.name if isinstance(step, PutPolicy) else step.name),)
    return step.subjects


def _one_by_one(steps: Sequence[Step]) -> Iterator[Step]:
    """A write of a shared policy is judged for each name that it moves, so that a held name holds up no other."""
    for step in steps:
        if isinstance(step, PutPolicy) and step.added:
            yield from (replace(step, added=(key,)) for key in step.added)
        elif isinstance(step, PutPolicy | DeletePolicy) and step.removed:
            yield from (replace(step, removed=(key,)) for key in step.removed)
        else:
            yield step


class Check:
    def __init__(self, state: DesiredState, progress: Progress) -> None:
        self._state = state
        self._snapshot = state.snapshot
        self._progress = progress
        self._routes = Routes(state)
        self._restarts = Restarts(state)

    def holds(self, steps: Sequence[Step]) -> dict[Subject, Hold]:
        """For the steps of one stage, which may be made in any order. The others are safe once these are left out."""
        changes = list(_one_by_one(steps))
        rules: tuple[Callable[[list[Step]], Iterator[tuple[Step, Hold]]], ...] = (
            self._restarting,
            self._giving_findings,
            self._waiting,
        )
        for rule in rules:
            if held := {subject: hold for step, hold in rule(changes) for subject in subjects_of(step)}:
                return held
        return {}

    @cached_property
    def _resources(self) -> defaultdict[Subject, list[Resource[Any]]]:
        found = defaultdict(list)
        for desired in (*self._state.claims.staying, *self._state.claims.leaving):
            if desired.resource.ref not in self._state.refused:
                for subject in desired.subjects:
                    found[subject].append(desired.resource)
        return found

    def _is_accepted(self, reason: RiskReason, *subjects: Subject) -> bool:
        return any(resource.accepts(reason) for subject in subjects for resource in self._resources[subject])

    def _restarting(self, changes: list[Step]) -> Iterator[tuple[Step, Hold]]:
        for step in changes:
            if not (loss := self._restarts.loss(step)):
                continue
            risk, links = loss
            # An exchange that is not edited accepts for its own link alone, so it has no say here.
            if not self._is_accepted(risk.reason, *step.subjects):
                yield step, Hold(summary(step), risk=risk, links=links)

    def _giving_findings(self, changes: list[Step]) -> Iterator[tuple[Step, Hold]]:
        """Lays the steps over the snapshot, and compares what the links do there with what they do now."""
        if not self._involves_links(changes):
            return
        # A change to a shovel's source may mend what another change causes, and must be in effect before that one.
        sources = {shovel.source for shovel in self._shovels.values()}
        at_sources = [step for step in changes if not sources.isdisjoint(step.subjects)]
        others = [step for step in changes if sources.isdisjoint(step.subjects)]
        held = [*self._culprits([], others), *self._culprits([], at_sources)]
        for step, finding in held or self._culprits(others, at_sources):
            yield (
                step,
                Hold(summary(step), self._mended_by(step, finding), self._worded(step, finding), (finding.link,)),
            )

    @cached_property
    def _shovels(self) -> dict[Key, Shovel]:
        return shovels_in(self._snapshot)

    def _involves_links(self, changes: list[Step]) -> bool:
        written = (s.policy if isinstance(s, PutPolicy) else getattr(s, "result", None) for s in changes)
        policies = (*self._snapshot.policies.values(), *(each for each in written if isinstance(each, Policy)))
        return (
            bool(self._shovels)
            or any(federates(policy.definition) for policy in policies)
            or any(isinstance(step, Write) and step.key.kind == SHOVEL for step in changes)
        )

    @cached_property
    def _present_findings(self) -> set[object]:
        return {finding.identity for finding in self._findings_after([])}

    def _findings_after(self, steps: list[Step]) -> list[LinkFinding]:
        # A shovel's buffer is bound only once the shovel exists, and is judged with it.
        buffers = {shovel_buffer_name(s.key.name) for s in steps if isinstance(s, Write) and s.result}
        binds = [Bind(b) for b in self._state.active_bindings if b.destination.name in buffers] if buffers else []
        return LinkFindings(Flow(overlay.after(self._snapshot, [*steps, *binds]), self._state.broker.version)).all()

    def _is_stopped_shovel(self, key: Key) -> bool:
        """Its findings do no harm until a write starts it."""
        return key in self._shovels and not self._snapshot.objects[key].may_run()

    def _culprits(self, safe: list[Step], steps: list[Step]) -> list[tuple[Step, LinkFinding]]:
        """The steps that bring a new finding when they follow the safe ones. It halves, since nearly all are safe."""
        started = {step.key for step in steps if isinstance(step, Write) and self._is_stopped_shovel(step.key)}
        after = self._findings_after([*safe, *steps])
        new = (f for f in after if f.identity not in self._present_findings or f.link in started)
        unaccepted = [f for f in new if not self._is_accepted(f.risk.reason, f.link)] if steps else []
        if len(steps) == 1:
            subjects = *steps[0].subjects, *subjects_of(steps[0])
            unaccepted = [f for f in unaccepted if not self._is_accepted(f.risk.reason, *subjects)]
        if not unaccepted or len(steps) == 1:
            return [(steps[0], finding) for finding in unaccepted[:1]]
        first, second = steps[: len(steps) // 2], steps[len(steps) // 2 :]
        held = self._culprits(safe, first)
        passed = [step for step in first if all(step is not each for each, _ in held)]
        return held + self._culprits([*safe, *passed], second)

    @staticmethod
    def _worded(step: Step, finding: LinkFinding) -> Risk:
        """A finding speaks of "the shovel", which has to be named to any other resource."""
        if finding.link.kind != SHOVEL or finding.link in step.subjects:
            return finding.risk
        return finding.risk._replace(message=f"The {finding.link} is affected. {finding.risk.message}")

    def _mended_by(self, step: Step, finding: LinkFinding) -> str | None:
        """What is declared and will end the finding."""
        if any(resource.deleted_at is not None for resource in self._resources[finding.link]):
            return f"the {finding.link} is gone, which is being deleted"
        if finding.risk.reason is not RiskReason.SHOVEL_UNROUTABLE:
            return None
        shovel = shovels_in(overlay.after(self._snapshot, [step])).get(finding.link)
        published = shovel.publishes(finding.about) if shovel else None
        return self._routes.missing_from(published[0], Messages(published[1])) if published else None

    def _waiting(self, changes: list[Step]) -> Iterator[tuple[Step, Hold]]:
        timed = self._handover, self._backlog, self._held_dead_letters, self._starting_link
        for step in changes:
            if until := self._missing_route(step):
                yield step, Hold(summary(step), until)
            elif hold := next(filter(None, (rule(step) for rule in timed)), None):
                yield step, hold

    def _missing_route(self, step: Step) -> str | None:
        routes, snapshot = self._routes, self._snapshot
        match step:
            case Unbind(binding) if binding in self._recorded_bindings:
                return routes.missing_beside(binding)
            case DeleteIfIdle(inflow=inflow):
                return next(filter(None, (routes.missing_beside(binding) for binding, _ in inflow)), None)
            case Bind(Binding(source, Key("exchange", onward)) as binding):
                # Once the binding matches, the alternate exchange no longer keeps these messages.
                exchange = snapshot.entities.get(Key("exchange", source))
                kept = exchange and self._state.effects.now(exchange, "alternate-exchange")
                return routes.missing_from(onward, routes.messages_of(binding)) if kept else None
            case PutPolicy(policy, added=(key,)) if key in snapshot.entities:
                return self._missing_after_redirect(self._state.effects.policy(snapshot.entities[key]), policy)
            case Write(key, result=Policy() as policy):
                return self._missing_after_redirect(snapshot.policy(key), policy)
            case Write(key, result=link) if key.kind == SHOVEL and link:
                return self._missing_for_shovel(key, Shovel.of(key.name, link.vhost, link.value))
        return None

    @cached_property
    def _recorded_bindings(self) -> set[Binding]:
        """Those that manifests have asked for, unlike the ones that Warren makes for dead letters and retries."""
        claims = self._state.claims
        return {binding for desired in (*claims.staying, *claims.leaving) for binding in desired.record.bindings}

    def _missing_after_redirect(self, old: Policy | None, new: Policy) -> str | None:
        for exchange_key, routing_key in _REDIRECTS.items():
            was, will = ([each.definition.get(k) for k in (exchange_key, routing_key)] for each in (old or new, new))
            if will[0] and (old is None or was != will):
                pattern = None if will[1] is None else str(will[1])
                if until := self._routes.missing_from(str(will[0]), Messages(pattern)):
                    return until
        return None

    def _missing_for_shovel(self, key: Key, shovel: Shovel) -> str | None:
        present = self._shovels.get(key)
        goes_the_same_way = present and (present.source, present.publishes(None)) == (
            shovel.source,
            shovel.publishes(None),
        )
        published = shovel.publishes(None)
        if goes_the_same_way or published is None or self._is_accepted(RiskReason.SHOVEL_UNROUTABLE, key):
            return None
        return self._routes.missing_from(published[0], Messages(published[1]), but_for=shovel.source)

    def _handover(self, step: Step) -> Hold | None:
        if not isinstance(step, Unbind) or step.binding not in self._recorded_bindings:
            return None
        waited = self._progress.deferred_for.get(step.binding, 0.0)
        if waited >= HANDOVER_SECONDS or self._routes.is_taken_on(step.binding):
            return None
        until = f"{HANDOVER_SECONDS:.0f} s have passed, in case the same apply gives its messages to another queue"
        return Hold(summary(step), until, timed=True)

    def _backlog(self, step: Step) -> Hold | None:
        """A shovel leaves its buffer once nothing feeds that, and a later count shows it empty."""
        present = self._shovels.get(step.key) if isinstance(step, Write) else None
        if not (isinstance(step, Write) and present and present.source and is_shovel_buffer(present.source.name)):
            return None
        buffer, progress = present.source, self._progress
        if step.result and Shovel.of(step.key.name, step.result.vhost, step.result.value).source == buffer:
            return None
        overdue = any(progress.leaving_for.get(each.ref, 0.0) >= DRAIN_SECONDS for each in self._resources[step.key])
        if overdue or not self._snapshot.has(buffer) or self._is_accepted(RiskReason.LINK_RESTART, step.key):
            return None
        is_fed = any(binding.destination == buffer for binding in self._snapshot.bindings)
        is_counted = not is_fed and progress.deferred_for.get(step.key, 0.0) >= TOTALS_AGE
        if is_counted and self._snapshot.messages.get(buffer.name) == 0:
            return None
        until = f"it has passed on all that waits in the {buffer}. If it cannot, take that out with `warren move`"
        return Hold(summary(step), until, timed=not is_fed)

    def _held_dead_letters(self, step: Step) -> Hold | None:
        """Only a count from after the edit will do. `plan.transitions` has the same rule for a Queue's own edits."""
        if not (isinstance(step, Write) and step.key.kind in (POLICY, OPERATOR_POLICY) and self._resources[step.key]):
            return None
        is_counted = self._progress.deferred_for.get(step.key, 0.0) >= TOTALS_AGE
        for queue in leaving_at_least_once(self._snapshot, self._snapshot.with_policy(step.key, step.result)):
            if not (is_counted and self._snapshot.set_aside.get(queue.key.name) == 0):
                until = (
                    f"the {queue.key} is seen to hold no undelivered dead letters, which leaving at-least-once would "
                    "discard. Make sure that their route exists and has room"
                )
                return Hold(summary(step), until, timed=True)
        return None

    def _starting_link(self, step: Step) -> Hold | None:
        exchanges = self._restarts.interrupted(step)
        if not exchanges or any(self._progress.deferred_for.get(s, 0.0) >= STARTING_SECONDS for s in subjects_of(step)):
            return None
        return Hold(summary(step), f"the link of {exchanges} has started", timed=True)
