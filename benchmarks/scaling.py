"""Waiting time and cost in a closed loop, under targetWait, the backlog formula and an HPA's rule.

    python -m benchmarks.scaling [--loads usual|bad-day] [--plot FILE.svg]

The usual loads run first, and then those of a bad day, whose plot is FILE-bad-day.svg. In each set,
every load runs under all three controllers at once, each on a queue of its own, with one real broker, API server
and operator. Jobs under a second use classic queues, which cost the broker less, and the others quorum queues.

A pod is a consumer in this process, which starts 4 s after the count rises. The HPA is its
documented rule, applied in this process to the exact backlog.
"""

import argparse
import asyncio
import math
import os
import time
from pathlib import Path

from benchmarks.scaling_plot import draw
from benchmarks.scaling_runs import Run
from benchmarks.wake_rig import Rig, rig
from tests.support.loads import BAD_DAYS, PAUSE, PEAK_MOVES, SECONDS, SHAPES, SLOW, Load, Shape, first_second, p95_wait
from warren.api.endpoint import Endpoint
from warren.broker.amqp import Amqp, Channel

# A job's seconds, and the targetWait that goes with it.
JOBS = {0.5: 10, 2: 15, 20: 30}
# Jobs of 50 ms run under one smaller step only, or publishing them would take the processor that the broker needs.
LOADS = {(shape, job): Load(SHAPES[shape], job, target) for shape in SHAPES for job, target in JOBS.items()}
LOADS["step", 0.05] = Load(Shape(lambda t: 3.6 if 110 <= t < 220 else 1.6), 0.05, 10)
PLOTTED_JOB = 0.5
CONTROLLERS = ("targetWait", "backlog", "HPA")
TICK = 0.02

Table = dict[object, list[Run]]


async def watch_lag(publisher: Channel, lags: list[float]) -> None:
    """A call on the publishing channel is answered once the broker has taken in all that was published before it."""
    while True:
        asked = time.monotonic()
        await publisher.call(lambda done: publisher.raw.basic_qos(callback=done), SECONDS)
        lags.append(time.monotonic() - asked)
        await asyncio.sleep(1)


async def drive(running: Rig, runs: list[Run]) -> float:
    """Returns the longest that a publish was held up. It counts as waiting, and shows a machine that is too busy."""
    broker = running.rabbitmq
    endpoint = Endpoint("", broker.amqp_url, broker.username, broker.password)
    connections = {name: await Amqp.connect(endpoint, "/") for name in ("publisher", *CONTROLLERS)}
    publisher = await connections["publisher"].channel()
    for run in runs:  # A backlog takes seconds to publish, which would hold up the other loads.
        run.publish(publisher.raw, until=0)
        await publisher.call(lambda done: publisher.raw.basic_qos(callback=done), SECONDS)
    began = time.monotonic()
    for run in runs:
        run.began = began
    lags = [0.0]
    watching = asyncio.create_task(watch_lag(publisher, lags))
    while time.monotonic() - began < max(run.load.seconds for run in runs):
        for run in runs:
            run.tick(running, connections[run.controller], publisher.raw)
        await asyncio.sleep(TICK)
    for pod in (pod for run in runs for pod in run.pods):
        pod.stop()
    await asyncio.sleep(3)  # Pods that are threads cannot be cancelled.
    for task in (watching, *(pod.task for run in runs for pod in (*run.pods, *run.stopped))):
        if task.done():
            task.result()
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        task.cancel()
    await asyncio.gather(*(amqp.close() for amqp in connections.values()))
    return max(lags)


def measure(table: Table) -> str:
    """Runs all of them side by side, and returns notes on how that went."""
    runs = [run for row in table.values() for run in row]
    with rig(logging_requests=False) as running:
        running.plane.api.apply([manifest for run in runs for manifest in run.manifests()])
        running.wait_ready("Queue")
        running.wait_ready("Worker")
        lag = asyncio.run(drive(running, runs))
        warnings = running.plane.api.items("Event", fieldSelector="type=Warning")
    return (
        f"Warnings: {sorted({(each['involvedObject']['name'], each['reason']) for each in warnings}) or 'none'}\n"
        f"Load average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores\n"
        f"Publishes were held up for at most {lag:.1f} s."
    )


def usual(plot: Path | None) -> None:
    table: Table = {
        (shape, job): [Run(f"{shape}-{round(job * 1000)}-{each.lower()}", load, each) for each in CONTROLLERS]
        for (shape, job), load in sorted(LOADS.items())
    }
    notes = measure(table)
    print("| Load | Job | Target |", " | ".join(f"{each}: p95 wait | Cost" for each in CONTROLLERS), "|")
    print("| --- " * (3 + 2 * len(CONTROLLERS)) + "|")
    for (shape, job), row in table.items():
        cells = (f"{p95_wait(run.waits):.1f} s | {run.load.cost(run.replicas):.2f}" for run in row)
        print(f"| {shape} | {job:g} s | {row[0].load.target_wait} s |", " | ".join(cells), "|")
    print("\nThe first minute is left out above. With it, the costs range as follows.")
    for column, controller in enumerate(CONTROLLERS):
        costs = [row[column].load.cost(row[column].replicas, since=0) for row in table.values()]
        print(f"{controller}: {min(costs):.2f} to {max(costs):.2f}")
    print(notes)
    if plot:
        plot.write_text(draw({shape: row for (shape, job), row in table.items() if job == PLOTTED_JOB}))


def _seconds(seconds: float) -> str:
    return "never" if seconds == math.inf else f"{seconds:.0f} s"


def _drained(run: Run) -> str:
    return f"{_seconds(run.load.drained_after(run.backlogs))}, with up to {max(run.replicas[PAUSE.stop :])} replicas"


def _new_peak(run: Run) -> str:
    def is_near(count: int) -> bool:
        return run.load.throughput(count, PEAK_MOVES) >= 0.8 * run.load.best_count(PEAK_MOVES)

    return _seconds(first_second(run.replicas, PEAK_MOVES, is_near))


def _followed(run: Run) -> str:
    up = first_second(run.replicas, SLOW.start, lambda count: count >= 0.8 * run.load.need(SLOW.start))
    return f"{_seconds(up)}; {_seconds(first_second(run.replicas, SLOW.stop, lambda count: count <= 2))}"


def _dead_letters(run: Run) -> str:
    resumed = first_second(run.replicas, run.load.failing.stop, lambda count: count == run.load.max_replicas)
    return f"{run.failed}; {_seconds(resumed)}"


def _wait_and_cost(run: Run) -> str:
    return f"{p95_wait(run.waits):.1f} s; {run.load.cost(run.replicas):.2f}"


MEASURES = {
    "contention": (f"Drained after; {BAD_DAYS['contention'].quickest_drain():.0f} s at best", _drained),
    "peak-moves": ("Within 80% of the new peak after", _new_peak),
    "pause": ("Drained after", _drained),
    "slow-jobs": ("80% of the replicas needed after; back to 2 after", _followed),
    "outage": ("Dead letters; at full strength this long after its end", _dead_letters),
    "amqp-1-steady": ("p95 wait; cost", _wait_and_cost),
    "amqp-1-step": ("p95 wait; cost", _wait_and_cost),
}


def bad_day(plot: Path | None) -> None:
    over_1_0 = {f"amqp-1-{shape}": LOADS[shape, PLOTTED_JOB] for shape in ("steady", "step")}
    table: Table = {
        name: [Run(f"{name}-{each.lower()}", load, each, amqp_1_0=name in over_1_0) for each in CONTROLLERS]
        for name, load in (BAD_DAYS | over_1_0).items()
    }
    notes = measure(table)
    print("| Load | Measure |", " | ".join(CONTROLLERS), "|")
    print("| --- " * (2 + len(CONTROLLERS)) + "|")
    for name, (measured, cell) in MEASURES.items():
        print(f"| {name} | {measured} |", " | ".join(map(cell, table[name])), "|")
    print(notes)
    if plot:
        plot.with_stem(f"{plot.stem}-bad-day").write_text(draw(table, backlogs=True))


def main() -> None:
    sets = {"usual": usual, "bad-day": bad_day}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--loads", choices=sets, help="run only this set")
    parser.add_argument("--plot", type=Path, help=f"draw the usual runs with jobs of {PLOTTED_JOB} s, and the others")
    options = parser.parse_args()
    for name in [options.loads] if options.loads else sets:
        sets[name](options.plot)


if __name__ == "__main__":
    main()
