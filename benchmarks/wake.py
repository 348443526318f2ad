"""From a confirmed publish to the new replica count in the API server, beside a baseline that polls.

    python -m benchmarks.wake [--against-release] [WORKERS...]

Each Worker has a quorum queue of its own, all in one vhost. Messages are published at seeded random times, each
to a Worker at zero while there is one left. The baselines then get the same messages, with the operator stopped.
CPU and requests are measured beforehand, while all is idle; the baselines' requests are their set rate.
"""

import argparse
import contextlib
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pika import frame, spec

from benchmarks.wake_baseline import queue_name
from benchmarks.wake_rig import HEADING, Rig, idle_cpu, peak_mebibytes, percentile, rig, row
from tests.compatibility.release import LATEST
from tests.support import resource
from tests.support.scaling import worker, workload
from warren.sandbox import Process
from warren.sandbox.process import clean_environment

MESSAGES = 60
PUBLISH_SECONDS = 30
IDLE_SECONDS = 20
RESYNC_SECONDS = 30
BURST = 1000
BASELINE_INTERVALS = (1, 30)
DECLARE_BYTES = len(frame.Method(1, spec.Queue.Declare(queue=queue_name(0), passive=True)).marshal())

Sent = list[tuple[str, int, float]]
"""Each message's queue, the depth that it brought about, and when it was confirmed."""


def chosen_queues(workers: int) -> list[str]:
    some = random.Random(1).sample(range(workers), min(workers, MESSAGES))
    return [queue_name(some[n % len(some)]) for n in range(MESSAGES)]


def publish(rig: Rig, queues: list[str]) -> Sent:
    chance, depths, sent, start = random.Random(2), Counter[str](), [], time.monotonic()
    for offset, queue in zip(sorted(chance.uniform(0, PUBLISH_SECONDS) for _ in queues), queues, strict=True):
        time.sleep(max(0, start + offset - time.monotonic()))
        rig.amqp.publish(queue)
        depths[queue] += 1
        sent.append((queue, depths[queue], time.monotonic()))
    return sent


def latencies(rig: Rig, sent: Sent, suffix: str = "") -> list[float]:
    found = [rig.counts.reached(queue + suffix, depth) - at for queue, depth, at in sent]
    return [percentile(found, share) for share in (0.5, 0.95, 1)]


def show(workers: int, scaler: str, times: list[float], cpu: float, memory: float, requests: str) -> None:
    cells = [workers, scaler, *(f"{each:.2f} s" for each in times), f"{cpu:.1%}", f"{memory:.0f} MiB", requests]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def measure_warren(rig: Rig, workers: int, queues: list[str]) -> str:
    """Prints its row, and returns a line on the burst and the restart."""

    def meters() -> list[float]:
        declares = rig.probe_bytes() / DECLARE_BYTES
        return [time.monotonic(), declares, rig.management_requests(), rig.kubernetes_requests()]

    before = meters()
    cpu, broker_cpu = idle_cpu(rig.operator.pid, rig.broker_pid, seconds=IDLE_SECONDS)
    seconds, *requests = (after - earlier for after, earlier in zip(meters(), before, strict=True))
    times = latencies(rig, publish(rig, queues))
    rates = " / ".join(f"{each / seconds:.1f}" for each in requests)
    show(workers, "Warren", times, cpu, peak_mebibytes(rig.operator.pid), rates)

    queue, depth = queues[0], queues.count(queues[0]) + BURST
    rig.amqp.publish_many(queue, [b""] * BURST)
    confirmed = time.monotonic()
    burst = rig.counts.reached(queue, depth) - confirmed

    rig.operator.stop()
    rig.amqp.publish(queue)
    started = time.monotonic()
    rig.operator.start()
    restart = rig.counts.reached(queue, depth + 1) - started
    rig.operator.stop()
    (broker_alone,) = idle_cpu(rig.broker_pid, seconds=IDLE_SECONDS / 2)
    return (
        f"{workers} Workers: the final count stood {burst:.2f} s after the last confirm of a burst of {BURST}; "
        f"a restarted operator scaled {restart:.1f} s after it was launched. "
        f"RabbitMQ took {broker_cpu:.1%} of a core while idle, and {broker_alone:.1%} without the operator."
    )


@contextlib.contextmanager
def baseline(rig: Rig, workers: int, interval: int) -> Iterator[Process]:
    broker = rig.rabbitmq
    arguments = [broker.amqp_url, broker.username, broker.password, str(workers), str(interval)]
    process = Process(
        "baseline",
        [sys.executable, Path(__file__).with_name("wake_baseline.py").resolve(), *arguments],
        log=broker.directory / f"baseline-{interval}.log",
        env=clean_environment() | {"KUBECONFIG": str(rig.plane.kubeconfig)},
    )
    process.start()
    try:
        process.wait_until(lambda: "polling" in process.output())
        yield process
    finally:
        process.stop()


def measure_baselines(rig: Rig, workers: int, queues: list[str]) -> None:
    for queue in set(queues):
        rig.rabbitmq.api.delete("queues", "/", queue, "contents")
        rig.plane.api.apply([workload(f"{queue}-{interval}s", 0) for interval in BASELINE_INTERVALS])
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(baseline(rig, workers, interval)).pid for interval in BASELINE_INTERVALS]
        cpus, sent = idle_cpu(*pids, seconds=IDLE_SECONDS), publish(rig, queues)
        for interval, pid, cpu in zip(BASELINE_INTERVALS, pids, cpus, strict=True):
            times = latencies(rig, sent, f"-{interval}s")
            show(
                workers,
                f"poll every {interval} s",
                times,
                cpu,
                peak_mebibytes(pid),
                f"{workers / interval:.1f} / 0 / 0",
            )


@contextlib.contextmanager
def with_workers(workers: int, *, released: bool = False) -> Iterator[Rig]:
    with rig(released=released) as running:
        names = [queue_name(number) for number in range(workers)]
        running.plane.api.apply([resource("Queue", name, managePolicy=False) for name in names])
        running.wait_ready("Queue")
        running.plane.api.apply([worker(name, maxReplicas=10 * BURST, scaleDownDelay="1h") for name in names])
        running.wait_ready("Worker")
        yield running


def wake_and_load(workers: int, *, released: bool) -> tuple[float, float]:
    """The p95 of waking, and the share of a core that the idle operator adds to RabbitMQ's own."""
    with with_workers(workers, released=released) as running:
        time.sleep(5)
        (busy,) = idle_cpu(running.broker_pid, seconds=RESYNC_SECONDS)
        _, p95, _ = latencies(running, publish(running, chosen_queues(workers)))
        running.operator.stop()
        (alone,) = idle_cpu(running.broker_pid, seconds=IDLE_SECONDS / 2)
        return p95, busy - alone


def against_release(workers: int) -> None:
    (old_p95, old_load), (p95, load) = (wake_and_load(workers, released=released) for released in (True, False))
    print(HEADING)
    row(f"Waking with {workers:,} Workers, p95", f"{p95:.3f} s", f"{old_p95:.3f} s with {LATEST}", p95 / old_p95, 1)
    row("RabbitMQ's added load at idle", f"{load:.1%} of a core", f"{old_load:.1%} with {LATEST}", load / old_load, 0.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workers", nargs="*", type=int, default=[1, 100, 1000])
    parser.add_argument("--no-baseline", action="store_true", help="measure Warren alone")
    parser.add_argument("--against-release", action="store_true", help=f"compare with {LATEST}, at the largest size")
    options = parser.parse_args()
    if options.against_release:
        against_release(max(options.workers))
        return
    print("| Workers | Scaler | p50 | p95 | Maximum | Idle CPU | Peak memory | AMQP / HTTP API / Kubernetes a second |")
    print("| --- " * 8 + "|")
    remarks = []
    for workers in options.workers:
        with with_workers(workers) as running:
            queues = chosen_queues(workers)
            remarks.append(measure_warren(running, workers, queues))
            if not options.no_baseline:
                measure_baselines(running, workers, queues)
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
