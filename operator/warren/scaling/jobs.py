"""How many Jobs to start for a Worker with a `jobTemplate`: one for each message that no Job has or will take.

Jobs and messages cannot be matched one to one, and the broker's totals are seconds older than the list of Jobs.
Wherever the two could disagree, the count errs towards starting a Job a few seconds late rather than twice.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warren.api.worker import JobHistory
from warren.scaling.causes import Cause
from warren.scaling.decision import Choice, Decision, limit
from warren.scaling.limits import MINUTE
from warren.scaling.observation import Observation, Sample
from warren.scaling.recommendation import Measurements
from warren.scaling.scale_to_zero import TOTALS_LAG
from warren.scaling.signals.backlog import backlog, combined_backlog, for_federation

# A probe that is answered this soon after a Job has ended may still show its message as ready.
PROBE_LAG = 0.75
# A Job whose pod has been ready for this long is no longer starting, even if it holds no message.
STARTING_SECONDS = 60.0
FIRST_BACKOFF = 10.0
LONGEST_BACKOFF = 300.0
# A Job that has ended has failed if the queues show no progress this much later.
PROGRESS_LAG = 8.0
# A Job whose pod has not been ready after the first time is replaced by an edit, and after the second is reported.
REPLACEABLE_AFTER, STUCK_AFTER = 20.0, 60.0


class Job(NamedTuple):
    """Its times are on the same clock as `now`."""

    name: str
    created_at: float
    ready: bool = False
    ended_at: float | None = None
    failed: bool = False
    template: str | None = None
    """A digest of the jobTemplate that it was made from."""


@dataclass(frozen=True, slots=True)
class JobsState:
    active: Mapping[str, float] = field(default_factory=dict)
    """Each Job that has not ended, and since when its pod has been ready."""
    ready_at: Mapping[str, float] = field(default_factory=dict)
    """When each was last seen with a ready pod. A pod is also unready while it ends, or fails a probe."""
    ended: frozenset[str] = frozenset()
    ended_at: tuple[float, ...] = ()
    """When the Jobs of the last minute ended, including those that have been deleted since."""
    started_at: tuple[float, ...] = ()
    held_by_others: int = 0
    """Messages that were unacknowledged while there was no Job."""
    failures: int = 0
    """Rounds of Jobs that failed with no success in between."""
    failed_at: float = -math.inf
    created_at: Mapping[str, float] = field(default_factory=dict)
    """Of each active Job, since one can be deleted before its outcome is seen."""
    unjudged: tuple[tuple[float, float], ...] = ()
    """The start and the end of each Job that ended without failing, until the queues show whether it did anything."""
    progress: tuple[int, int] | None = None
    """The queues' acknowledgements and messages."""
    progress_at: float = -math.inf
    measured: Measurements = field(default_factory=Measurements)

    @property
    def backoff(self) -> float:
        return min(LONGEST_BACKOFF, FIRST_BACKOFF * 2.0 ** min(self.failures - 2, 10)) if self.failures > 1 else 0.0

    def with_jobs(self, jobs: Sequence[Job], now: float) -> "JobsState":
        active = {
            job.name: min(self.active.get(job.name, math.inf), now) if job.ready else math.inf
            for job in jobs
            if job.ended_at is None
        }
        ended = sorted((job.ended_at, job) for job in jobs if job.ended_at is not None and job.name not in self.ended)
        failures, failed_at = self.failures, self.failed_at
        for at, job in ended:
            # Jobs that fail together are one round. Timestamps are in seconds.
            if job.failed and job.created_at >= failed_at - 1:
                failures, failed_at = failures + 1, now if job.name in self.active else at
            elif not job.failed and job.name not in self.active:
                failures = 0
        failed = {job.name for _, job in ended if job.failed}
        gone = [(at, now) for name, at in self.created_at.items() if name not in active and name not in failed]
        times = [now] * len(self.active.keys() - active.keys()) + [
            at + 1 for at, j in ended if j.name not in self.active
        ]
        return replace(
            self,
            active=active,
            ready_at={
                name: now if since < math.inf else self.ready_at.get(name, -math.inf) for name, since in active.items()
            },
            ended=frozenset(job.name for job in jobs if job.ended_at is not None),
            ended_at=tuple(at for at in (*self.ended_at, *times) if at > now - MINUTE),
            started_at=tuple(
                at for at in (*self.started_at, *(j.created_at for j in jobs if self._is_new(j))) if at > now - MINUTE
            ),
            failures=failures,
            failed_at=failed_at,
            created_at={job.name: job.created_at for job in jobs if job.name in active},
            unjudged=(*self.unjudged, *gone),
        )

    def with_progress(self, samples: Sequence[Sample], now: float) -> "JobsState":
        """Judge the Jobs that have ended by what became of the messages."""
        counters = [each.activity.counters for each in samples if each.activity and each.activity.counters]
        counted = any(each.delivered for each in counters)
        messages = sum(each.totals.ready + each.totals.unacknowledged for each in samples if each.totals)
        progress = sum(each.acknowledged for each in counters), messages
        before = self.progress or progress
        # Without counters, a backlog that grows may hide any number of messages that were finished.
        moved = progress[0] > before[0] or messages < before[1] or (not counted and messages != before[1])
        progress_at = now if moved or not messages else self.progress_at
        failures, failed_at, unjudged = self.failures, self.failed_at, []
        for created_at, ended_at in self.unjudged:
            if progress_at >= created_at:
                failures = 0
            elif now - ended_at < PROGRESS_LAG:
                unjudged.append((created_at, ended_at))
            elif created_at >= failed_at - 1:
                failures, failed_at = failures + 1, ended_at
        return replace(
            self,
            failures=failures,
            failed_at=failed_at,
            unjudged=tuple(unjudged),
            progress=progress,
            progress_at=progress_at,
        )

    def without(self, name: str) -> "JobsState":
        """A Job that Warren deletes has not failed."""
        return replace(self, created_at={other: at for other, at in self.created_at.items() if other != name})

    def never_started(self, jobs: Sequence[Job], seen: Observation, age: float, now: float) -> list[Job]:
        """The Jobs that have had no ready pod for this long. None while one of them may hold a message."""
        samples = seen.samples.values()
        held = sum(each.totals.unacknowledged for each in samples if each.totals) - self.held_by_others
        if not all(each.totals for each in samples) or held > sum(job.ready for job in jobs):
            return []
        unready = [job for job in jobs if self.active.get(job.name) == math.inf]
        # One that has been ready may hold a message, unless no Job does.
        unready = [job for job in unready if held <= 0 or self.ready_at[job.name] == -math.inf]
        return [job for job in unready if now - max(job.created_at, self.ready_at[job.name]) >= age]

    def _is_new(self, job: Job) -> bool:
        return job.name not in self.active and job.name not in self.ended


def step(state: JobsState, seen: Observation, jobs: Sequence[Job], now: float) -> tuple[JobsState, Decision]:
    """The decision is how many Jobs should be active. It is never fewer than there are."""
    settings, samples = seen.settings, list(seen.samples.values())
    state = state.with_jobs(jobs, now).with_progress(samples, now)
    active = len(state.active)
    if settings.pause_on_failures or state.measured.breaker.pauses:
        state = replace(state, measured=state.measured.after(replace(seen, current=active or len(state.ended_at)), now))
    on_failures = state.measured.breaker.most(settings.pause_on_failures, now)
    settings = settings.at_most(on_failures, Cause.FAILING)
    totals_as_of = min((sample.read_at for sample in samples if sample.totals), default=now) - TOTALS_LAG
    just_ended = sum(at > totals_as_of for at in state.ended_at)
    held = sum(sample.totals.unacknowledged for sample in samples if sample.totals)
    if any(sample.totals for sample in samples):  # No reading does not mean that the others have let go.
        state = replace(state, held_by_others=min(held, state.held_by_others) if active or just_ended else held)

    groups = [[sample] for sample in samples] if settings.combine_max else [samples]
    choice = Choice(
        active + max((_uncovered(state, group, just_ended, now) for group in groups), default=0), Cause.BACKLOG
    )
    if settings.activation_threshold and not active and combined_backlog(seen) <= settings.activation_threshold:
        choice = Choice(0, Cause.INACTIVE)
    choice = max(choice, for_federation(seen), key=lambda each: each.replicas)
    if settings.up_limit is not None:
        most = max(1, active + settings.up_limit - len(state.started_at))
        choice = Choice(most, Cause.UP_LIMIT) if most < choice.replicas else choice
    choice = limit(choice, settings) if settings.paused_at is None else Choice(settings.paused_at, Cause.PAUSED)
    if now < state.failed_at + state.backoff:
        choice = Choice(active, Cause.JOBS_FAILING)
    known = not seen.unresolved and all(sample.totals for sample in samples)
    return state, Decision(
        max(active, choice.replicas),
        choice.cause,
        sum(map(backlog, samples)) if known else None,
        trouble=Cause.FAILING if on_failures is not None else Cause.JOBS_FAILING if state.backoff else None,
        failure_share=state.measured.breaker.share,
    )


def _uncovered(state: JobsState, samples: Sequence[Sample], just_ended: int, now: float) -> int:
    """The ready messages that no starting Job will take."""
    ready = probed_ready = in_totals = held = consumers = 0
    for sample in samples:
        most = 1 if sample.one_at_a_time else 2**63
        totals, probed = sample.totals, sample.probed
        ready += min(most, probed.ready if probed else totals.ready if totals else 0)
        if totals:
            in_totals += min(most, totals.ready + totals.unacknowledged)
        if probed:
            probed_ready += min(most, probed.ready)
        if totals and probed and not sample.one_at_a_time:
            held, consumers = held + totals.unacknowledged, consumers + probed.consumers
    # The totals may still count the messages of Jobs that have just ended.
    not_ours = state.held_by_others + just_ended
    settled = sum(now - since >= STARTING_SECONDS for since in state.active.values())
    if all(sample.one_at_a_time for sample in samples):
        settled = 0
    working = max(settled, min(held - not_ours, consumers))
    probed_as_of = now - max((sample.probe_age for sample in samples), default=0.0) - PROBE_LAG
    ending = sum(at > probed_as_of for at in state.ended_at)
    messages = max(in_totals - not_ours, probed_ready + working - ending, ready - max(just_ended, ending) + settled)
    return max(0, min(ready, messages - len(state.active)))


def to_delete(jobs: Sequence[Job], history: JobHistory) -> list[str]:
    """The finished Jobs beyond those that `jobHistory` keeps."""
    latest_first = sorted(((job.ended_at, job) for job in jobs if job.ended_at is not None), reverse=True)
    succeeded, failed = ([job.name for _, job in latest_first if job.failed is flag] for flag in (False, True))
    return succeeded[history.succeeded :] + failed[history.failed :]
