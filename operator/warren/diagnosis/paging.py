"""What the alerts need so that one fault pages once."""

from collections import defaultdict
from collections.abc import Iterator

from warren.api.kinds import QUEUE, WORKER
from warren.api.resource import Ref
from warren.diagnosis.report import FAILING, CauseReason, Diagnosis, QueueRow

BACKLOG, DEAD_LETTERS = "Backlog", "DeadLetters"
"""Two symptoms that have alerts, though they are no problems in the diagnosis."""
_MAKE_DEAD_LETTERS = {*FAILING, CauseReason.QUEUE_FULL}
_TOO_SLOW = {CauseReason.CONSUMER_HUNG, CauseReason.NO_CONSUMER, CauseReason.FALLING_BEHIND}


def queue_ref(row: QueueRow) -> Ref:
    return Ref(QUEUE.name, row.namespace or "", row.name or "")


def lasting_causes(found: Diagnosis) -> set[tuple[Ref, str]]:
    """Each resource with each of its causes that needs somebody, but for the consequences of another problem."""
    waiting = (row for row in found.queues if any(c.reason is CauseReason.PODS_NOT_STARTING for c in row.causes))
    of_workers = {(worker, reason) for worker, _, reason in _causes_in_workers(found)}
    return _own_causes(found) | of_workers | {(queue_ref(row), CauseReason.PODS_NOT_STARTING) for row in waiting}


def explained(found: Diagnosis) -> set[tuple[Ref, str]]:
    """Each resource with a reason or symptom of it that should not page, since its cause does."""
    consequences = {(problem.ref, problem.reason) for problem in found.problems if problem.follows_from}
    of_workers = ((queue, reason) for _, queue, reason in _causes_in_workers(found))
    return {*consequences, *of_workers, *_backlogs(found), *_dead_letters(found)}


def _own_causes(found: Diagnosis) -> set[tuple[Ref, str]]:
    return {(p.ref, p.reason) for p in found.problems if not p.follows_from and isinstance(p.reason, CauseReason)}


def _causes_in_workers(found: Diagnosis) -> Iterator[tuple[Ref, Ref, str]]:
    """A Worker of several queues pages in place of each Queue whose jobs fail, stand or fall behind.

    It does so for one too. If that depended on how many fail, waves of failures would keep restarting the alert's wait.
    """
    own = _own_causes(found)
    of_several = {(w.namespace, w.name) for w in found.workers if len(w.queues) + len(w.other_queues) > 1}
    for row in found.queues:
        workers = (Ref(WORKER.name, w.namespace, w.name) for w in row.workers if (w.namespace, w.name) in of_several)
        if worker := next(workers, None):
            queue = queue_ref(row)
            # A queue that is full pages for that, and not also for its backlog.
            reasons = FAILING if (queue, CauseReason.QUEUE_FULL) in own else FAILING | _TOO_SLOW
            yield from ((worker, queue, reason) for reason in reasons if (queue, reason) in own)


def _backlogs(found: Diagnosis) -> Iterator[tuple[Ref, str]]:
    stopping = set(CauseReason) - {CauseReason.WORKER_AT_MAXIMUM}
    troubled = {problem.ref for problem in found.problems if problem.reason in stopping}
    for worker in found.workers:
        ref = Ref(WORKER.name, worker.namespace, worker.name)
        if not troubled.isdisjoint((ref, *(Ref(QUEUE.name, *each.split("/")) for each in worker.queues))):
            yield ref, BACKLOG


def _dead_letters(found: Diagnosis) -> Iterator[tuple[Ref, str]]:
    """Of the Queues that share a dead-letter queue one pages, and none while the cause is still at work."""
    sharing: defaultdict[object, list[QueueRow]] = defaultdict(list)
    for row in found.queues:
        if row.name and row.dead_letters:
            sharing[row.broker, row.vhost, row.dead_letter_queue].append(row)
    for rows in sharing.values():
        goes_on = any(cause.reason in _MAKE_DEAD_LETTERS for row in rows for cause in row.causes)
        yield from ((ref, DEAD_LETTERS) for ref in sorted(map(queue_ref, rows))[0 if goes_on else 1 :])
