"""What the plan is told besides the resources and the broker: the clocks, and how this pass has gone so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warren.api.conditions import Verdict
from warren.api.resource import Ref
from warren.topology.model.objects import Binding, Key, Snapshot, Subject
from warren.topology.model.records import Record
from warren.topology.model.steps import Bind, Declare, PutPolicy, Step, Write

# RabbitMQ's totals are up to 5 s old, so only a later reading shows what a queue held when a wait began.
TOTALS_AGE = 6.0


@dataclass(frozen=True)
class Progress:
    failed: dict[Subject, Verdict] = field(default_factory=dict)
    """What could not be written in this pass, and why."""
    created: set[Key] = field(default_factory=set)
    """What this pass has set out to make."""
    recorded: dict[Ref, Record] = field(default_factory=dict)
    """The records of ownership that this pass has written ahead of its steps."""
    in_doubt: set[Binding] = field(default_factory=set)
    """Bindings whose write got no clear answer, in this pass or a recent one, and may still land."""
    written: dict[Key, list[Write]] = field(default_factory=dict)
    secrets: dict[Key, Mapping[str, str]] = field(default_factory=dict, repr=False)
    """The values that each object needs from Secrets, once they have been read."""
    successors: dict[Ref, bool] = field(default_factory=dict)
    """For each that uses Secrets, whether the broker already holds their values."""
    reapplied: set[Key] = field(default_factory=set)
    """Objects whose policy was written again, only to make RabbitMQ apply it."""
    rerouted: set[Key] = field(default_factory=set)
    """Queues whose dead-letter route came back in this pass."""
    deferred_for: Mapping[Subject, float] = field(default_factory=dict)
    """Seconds for which each edit that needs time has been waiting."""
    idle_for: Mapping[Key, float] = field(default_factory=dict)
    leaving_for: Mapping[Ref, float] = field(default_factory=dict)

    def allows(self, step: Step) -> bool:
        return self.failed.keys().isdisjoint(step.subjects)

    def begin(self, step: Step, snapshot: Snapshot) -> None:
        match step:
            case Declare(entity):
                self.created.add(entity.key)
            case Write(key) if not snapshot.has(key):
                self.created.add(key)

    def fail(self, step: Step, verdict: Verdict) -> None:
        if isinstance(step, Bind) and verdict.stalled:
            self.in_doubt.discard(step.binding)
        self.failed.update(dict.fromkeys(step.subjects, verdict))

    def succeed(self, step: Step) -> None:
        if isinstance(step, PutPolicy):
            self.reapplied.update(step.reapplied)
        elif isinstance(step, Bind):
            self.in_doubt.discard(step.binding)
        elif isinstance(step, Write):
            self.written.setdefault(step.key, []).append(step)
