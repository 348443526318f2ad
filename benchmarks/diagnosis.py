"""What the diagnosis costs: `warren status` beside the reads that it needs, and the metrics at idle.

python -m benchmarks.diagnosis [status] [idle] [--count 1000]
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from benchmarks.topology_rig import Readiness, kubectl_apply
from benchmarks.wake_rig import Rig, cpu_seconds, rig
from tests.support import eventually, resource
from tests.support.scaling import worker
from warren.api.endpoint import Endpoint
from warren.api.kinds import KINDS
from warren.api.resource import PAUSED
from warren.broker.depth import read_totals
from warren.broker.management import Management
from warren.broker.snapshot import read_snapshot
from warren.broker.statistics import read_alarms, read_statistics
from warren.diagnosis.history import RATE_SECONDS
from warren.operations.diagnose.vhosts import LOOK_BACK_SECONDS

ROUNDS = 5
MOST_TIMES_THE_READS = 3
MOST_OF_A_CORE = 0.02
_IMPORTS = "import warren.cli.main, warren.cli.commands.status.render"
_WITHOUT_READINGS = (
    "import asyncio, runpy, warren.runtime.readings as readings\n"
    "readings.Readings.run = lambda _: asyncio.Event().wait()\n"
    "runpy.run_module('warren', run_name='__main__')"
)


def _median_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.monotonic()
        work()
        return time.monotonic() - start

    return statistics.median(once() for _ in range(ROUNDS))


def _read_broker(stack: Rig) -> None:
    async def read() -> None:
        rabbitmq = stack.rabbitmq
        async with Management(Endpoint(rabbitmq.management_url, None, rabbitmq.username, rabbitmq.password)) as api:
            await read_snapshot(api, "/", ())
            await read_alarms(api)
            await read_totals(api, "/")
            await read_statistics(api, "/", time.time(), LOOK_BACK_SECONDS)

    asyncio.run(read())


def status(stack: Rig, count: int) -> None:
    def reads() -> None:
        for kind in KINDS:
            stack.plane.api.items(kind)
        _read_broker(stack)

    def warren(*args: str) -> str:
        command = [sys.executable, "-m", "warren", *args]
        return subprocess.run(command, env=stack.plane.env, check=True, capture_output=True, text=True).stdout

    floor, took = _median_seconds(reads), _median_seconds(lambda: warren("status"))
    start = _median_seconds(lambda: subprocess.run([sys.executable, "-c", _IMPORTS], check=True))
    print(
        f"warren status of {count:,} Queues: {took:.2f} s, of which {start:.2f} s is Python's start, and "
        f"{len(warren('status').splitlines())} lines. Its reads take {floor:.2f} s: that is {took / floor:.1f} times, "
        f"and the target is {MOST_TIMES_THE_READS}."
    )


def _in_use(count: int, seconds: float, *, with_metrics: bool) -> list[float]:
    """The share of a core that the operator and the broker use. Without metrics, nothing is read for them.

    The Workers are paused. That stops the probes, whose cost varies from run to run by more than the metrics cost. It
    also gives each Worker the series of one that is stalled, so the figure errs on the high side.
    """
    with rig(logging_requests=False) as stack:
        _declare(stack, count, workers=True)
        if not with_metrics:
            stack.operator.stop()
            stack.operator.process.command[1:3] = ["-c", _WITHOUT_READINGS]
            stack.operator.start()
        pids = stack.operator.pid, stack.broker_pid
        time.sleep(RATE_SECONDS)
        before, start = list(map(cpu_seconds, pids)), time.monotonic()
        while time.monotonic() - start < seconds:
            if with_metrics:
                stack.operator.metrics()
            time.sleep(RATE_SECONDS)
        return [(cpu_seconds(pid) - used) / (time.monotonic() - start) for pid, used in zip(pids, before, strict=True)]


def idle(count: int, seconds: float) -> None:
    without, with_them = (_in_use(count, seconds, with_metrics=each) for each in (False, True))
    print(f"{count:,} idle Queues and as many paused Workers, scraped every {RATE_SECONDS} s:")
    for name, before, after in zip(("operator", "broker"), without, with_them, strict=True):
        print(
            f"  The {name} uses {after:.1%} of a core, and {before:.1%} with no metrics at all: that is "
            f"{after - before:.1%} more, and the target is {MOST_OF_A_CORE:.0%}."
        )


def _declare(stack: Rig, count: int, *, workers: bool) -> None:
    names = [f"queue-{number}" for number in range(count)]
    Readiness(stack.plane, ["Queue"]).apply([resource("Queue", name) for name in names])
    if workers:
        paused = [worker(name) for name in names]
        for each in paused:
            each["metadata"]["annotations"] = {PAUSED: "true"}
        kubectl_apply(stack.plane, paused)
        eventually(
            lambda: all(each["status"].get("conditions") for each in stack.plane.api.items("Worker")), 600, interval=1
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], "status", "idle"])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=300, help="for how long to measure at idle")
    options = parser.parse_args()
    if "status" in (parts := options.parts or ("status", "idle")):
        with rig(logging_requests=False) as stack:
            _declare(stack, options.count, workers=False)
            status(stack, options.count)
    if "idle" in parts:
        idle(options.count, options.seconds)


if __name__ == "__main__":
    main()
