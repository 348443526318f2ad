"""One entry for each resource that a plan concerns: what happens to its messages, its status, and its fields."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from warren.api.conditions import Reason, Verdict, ready_condition, recorded_risks
from warren.api.resource import Ref, Resource
from warren.operations.plan import fields
from warren.operations.plan.passes import SimulatedPass
from warren.topology.model.steps import summary
from warren.topology.report.simulate import Simulation


class Action(StrEnum):
    CREATE = "create"
    ADOPT = "adopt"
    """The resource is new, and its object is already on the broker."""
    CHANGE = "change"
    REPAIR = "repair"
    """Its spec stays as it is, but the broker has to be written to."""
    KEEP = "keep"


@dataclass(frozen=True)
class Entry:
    ref: Ref
    action: Action
    warnings: tuple[str, ...]
    """What happens to messages, and the risks that it would have."""
    problem: Verdict | None
    details: tuple[str, ...]
    """The fields that are stated or that change, or else the writes of a repair."""


def _steps_by_resource(run: Simulation) -> Mapping[Ref, dict[str, None]]:
    steps = defaultdict[Ref, dict[str, None]](dict)
    for step in run.steps:
        for ref in filter(None, map(run.resources.get, step.subjects)):
            steps[ref][summary(step)] = None
    return steps


def _action(
    new: Resource[Any], old: Resource[Any] | None, exists: bool, steps: Collection[str]
) -> tuple[Action, list[str]]:
    if old is None:
        return Action.ADOPT if exists else Action.CREATE, fields.stated(new.spec) if new.spec else []
    if old.spec != new.spec:
        return Action.CHANGE, fields.changed(old.spec, new.spec)
    return Action.REPAIR if steps else Action.KEEP, list(steps)


def entries(
    live: Mapping[Ref, Resource[Any]],
    after: Mapping[Ref, Resource[Any]],
    given: Collection[Ref],
    passes: Sequence[SimulatedPass],
) -> list[Entry]:
    """Of a resource outside the files, only what is new is told. Those that need a look come first."""
    runs = [each.simulation for each in passes if each.simulation]
    verdicts = {ref: verdict for each in passes for ref, verdict in each.verdicts.items()}
    steps = {ref: made for run in runs for ref, made in _steps_by_resource(run).items()}
    existing = {ref for run in runs for ref in run.existing}
    warnings = defaultdict[Ref | None, list[str]](list)
    for run in runs:
        for about, text in run.warnings:
            warnings[about].append(text)
        for ref, risks in run.risks.items():
            known = {} if ref in given else dict(recorded_risks(live[ref].status))
            warnings[ref] += (f"{ref} would be AtRisk. {risk}" for risk in risks if risk.reason not in known)

    def found() -> Iterator[Entry]:
        for ref, resource in after.items():
            old, verdict = live.get(ref), verdicts.get(ref)
            reason = (ready_condition(old.status) or {}).get("reason", Reason.READY) if old else None
            problem = verdict if verdict and not verdict.ready and (ref in given or verdict.reason != reason) else None
            action, details = _action(resource, old, ref in existing, steps.get(ref, ()))
            if warnings[ref] or problem or action is not Action.KEEP:
                yield Entry(ref, action, tuple(warnings[ref]), problem, tuple(details))

    return sorted(found(), key=lambda each: (not each.warnings, not each.problem, each.ref))
