"""Plays many rows at once on one stack, and sums up."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed

from tests.matrix.rows import Step
from tests.matrix.stack import Stack
from tests.matrix.trial import play

AT_ONCE = 28
_STACKS = 4


def run(rows, version, *, logs, seed, commit=None, at_once=AT_ONCE):
    """Yields each row's result as it ends. The seed decides the order, and how each row has its restart.

    If overload breaks RabbitMQ, the rows that have no result yet are played on a new stack.
    """
    rows = random.Random(seed).sample(rows, len(rows))
    rows.sort(key=lambda row: not row.slow)
    for _ in range(_STACKS):
        with ThreadPoolExecutor(at_once) as pool, Stack(version, commit) as stack:
            stack.callback(shutil.copy, stack.operator.log, logs)
            stack.callback(shutil.copy, stack.rabbitmq.server.log, logs)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            for done in as_completed([pool.submit(play, stack, row, seed) for row in rows]):
                result = done.result()
                if stack.stopped.is_set() or (result.faults and stack.has_stopped_dead_lettering()):
                    print(f"RabbitMQ has stopped dead-lettering. {len(rows)} rows go to a new one.", flush=True)
                    break
                rows.remove(result.row)
                yield result
        if not rows:
            return
    raise RuntimeError(f"RabbitMQ broke {_STACKS} times. Is the machine overloaded? Play fewer rows at once.")


def script(row):
    """What a row does, for somebody who wants to do it by hand."""
    lines, before = [row.name, *(f"  {flow}" for flow in row.scene.flows)], {}
    for step in (Step("start", row.start), *row.steps):
        lines.append(f"  {step.name}:")
        lines += [
            f"    apply {key} {json.dumps(spec)}" for key, spec in step.resources.items() if before.get(key) != spec
        ]
        lines += [f"    delete {key}" for key in before if key not in step.resources]
        lines += [f"    warren replace {step.replace}"] if step.replace else []
        before = step.resources
    return "\n".join(lines)


def describe(result):
    verdict = "FAIL" if result.faults else "held" if result.held else "ok"
    counts = f"{len(result.ledger.confirmed)} confirmed, {result.ledger.copies()} copies, {result.seconds:.0f} s"
    head = f"{verdict:4} {result.row.name} ({counts}, namespace {result.namespace})"
    return "\n       ".join([head, *result.faults])


def summary(results):
    ledgers = [result.ledger for result in results]
    lost = sum(len(ledger.lost()) for ledger in ledgers)
    return (
        f"{len(results)} rows, of which {sum(bool(result.faults) for result in results)} failed. "
        f"{sum(len(ledger.confirmed) for ledger in ledgers):,} messages confirmed, {lost:,} lost, "
        f"{sum(len(ledger.missing()) for ledger in ledgers) - lost:,} discarded as asked, "
        f"{sum(ledger.copies() for ledger in ledgers):,} copies."
    )
