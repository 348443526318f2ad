"""Plays many rows at once on one stack, and sums up."""

import json
import random
from concurrent.futures import ThreadPoolExecutor, as_completed

from tests.matrix.rows import Step
from tests.matrix.trial import play

AT_ONCE = 48


def run(stack, rows, *, seed, at_once=AT_ONCE):
    """Yields each row's result as it ends. The seed decides the order, and how each row has its restart."""
    rows = random.Random(seed).sample(rows, len(rows))
    rows.sort(key=lambda row: not ("if-idle" in row.name or any(step.replace for step in row.steps)))  # Slow ones.
    pool = ThreadPoolExecutor(at_once)
    try:
        for done in as_completed([pool.submit(play, stack, row, seed) for row in rows]):
            yield done.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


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
