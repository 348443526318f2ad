"""The topology loop against baselines measured in the same run.

python -m benchmarks.topology [edit] [sync] [tenfold] [small] [large] [drift]

WARREN_BENCH_QUEUES sets another size than 1,000, and WARREN_BENCH_ROUNDS how often `sync` is measured.
"""

import argparse
import itertools
import os
import statistics
import threading
import time
from collections.abc import Callable

from benchmarks import topology_floor as floor
from benchmarks.topology_rig import Manifest, Readiness, apply_unwatched, kubectl_apply
from benchmarks.wake_rig import HEADING, Rig, idle_cpu, peak_mebibytes, percentile, rig, row
from tests.compatibility.release import LATEST
from tests.support import eventually, resource
from tests.support.scaling import worker
from warren.sandbox import ControlPlane, RabbitMQ
from warren.topology.policies.patterns import listed

QUEUES = int(os.environ.get("WARREN_BENCH_QUEUES", "1000"))
ROUNDS = int(os.environ.get("WARREN_BENCH_ROUNDS", "3"))
WORKERS = 100
WAKERS = 20
SAMPLED_WRITES = 5
IDLE_SECONDS = 60
BETWEEN_DRIFTS = 11

NAMES = [f"queue-{number:04}" for number in range(QUEUES)]
LONG_NAMES = [f"team-{number // 100}.service-{number % 100}.events" for number in range(QUEUES)]


def queues(names: list[str], **spec: object) -> list[Manifest]:
    return [resource("Queue", name, **spec) for name in names]


def small() -> None:
    with rig() as stack:
        ready = Readiness(stack.plane, ["Queue"])
        ready.apply(queues(NAMES[:10]))
        times = [ready.edit(resource("Queue", NAMES[n % 10], deliveryLimit=n + 100)) for n in range(40)]
        p95 = percentile(times, 0.95)
        row("One edit among 10 Queues, p95", f"{p95:.2f} s", "0.5 s", p95 / 0.5, 1)


def _floor() -> tuple[float, float]:
    with ControlPlane(controllers=()) as plane:
        applying = kubectl_apply(plane, queues(NAMES))
    with RabbitMQ() as rabbitmq:
        return applying, floor.make_queues(rabbitmq, "/", NAMES)


def _write_with_a_policy_each() -> float:
    """The mean time of an edit where each Queue has its own policy."""

    def own(name: str, limit: int) -> floor.Call:
        return floor.policy("/", name, [name], {**floor.WORK, "delivery-limit": limit})

    with RabbitMQ() as rabbitmq:
        floor.make_queues(rabbitmq, "/", NAMES, [own(name, 20) for name in NAMES])
        return floor.send(rabbitmq, [own(name, 5) for name in NAMES[:SAMPLED_WRITES]]) / SAMPLED_WRITES


def _first_sync(stack: Rig, ready: Readiness) -> tuple[float, float, float]:
    """Its time; the p95 of waking a Worker meanwhile; and that of the broker's reply to a passive declare."""
    wakers = [f"wake-{number}" for number in range(WAKERS)]
    ready.apply([*queues(wakers, managePolicy=False), *(worker(name, maxReplicas=1000) for name in wakers)])
    done, sent, replies = threading.Event(), [], []

    def publish() -> None:
        for count in itertools.count():
            if done.wait(1):
                return
            name = wakers[count % WAKERS]
            stack.amqp.publish(name)
            sent.append((name, count // WAKERS + 1, confirmed := time.monotonic()))
            stack.amqp.ready(name)
            replies.append(time.monotonic() - confirmed)

    publisher = threading.Thread(target=publish)
    publisher.start()
    took = ready.apply(queues(NAMES))
    done.set()
    publisher.join()
    wakes = [stack.counts.reached(name, depth) - at for name, depth, at in sent]
    for name in wakers:
        stack.plane.api.delete("Worker", name)
        stack.plane.api.delete("Queue", name)
        stack.rabbitmq.api.delete("queues", "/", name)
    return took, percentile(wakes, 0.95), percentile(replies, 0.95)


def _restart_and_idle(stack: Rig, ready: Readiness) -> None:
    ready.apply([worker(name) for name in NAMES[:WORKERS]])
    time.sleep(10)
    peak, writes = peak_mebibytes(stack.operator.pid), stack.writes()
    stack.operator.stop()
    stack.operator.start()
    time.sleep(15)
    (cpu,) = idle_cpu(stack.operator.pid, seconds=IDLE_SECONDS)
    written = stack.writes() - writes

    stack.operator.stop()
    stack.amqp.publish(NAMES[0])
    started = time.monotonic()
    stack.operator.start()
    scaling = stack.counts.reached(NAMES[0], 1) - started
    row("Restart until scaling", f"{scaling:.1f} s", "5 s", scaling / 5, 1)
    row("Writes in a restart and 75 s of idling", str(written), "none", written, 0)
    row("Idle CPU", f"{cpu:.1%} of a core", "15%", cpu / 0.15, 1)
    row("Peak memory, first sync included", f"{peak:.0f} MiB", "150 MiB", peak / 150, 1)


def _sync_beside_floor() -> tuple[float, float, float, float, float]:
    applying, script = _floor()
    with rig(logging_requests=False) as stack:  # The floor's servers log none.
        stack.wait_ready("Broker")
        with stack.telling_processor_time("First sync"):
            took = apply_unwatched(stack.plane, queues(NAMES))
        return took / (applying + script), took, applying, script, peak_mebibytes(stack.operator.pid)


def sync() -> None:
    """RabbitMQ's time for the same work varies by a fifth from run to run, so one pair says little."""
    rounds = sorted(_sync_beside_floor() for _ in range(ROUNDS))
    ratio, took, applying, script, peak = statistics.median_low(rounds)
    work = f"First sync of {QUEUES:,} Queues, median of {ROUNDS} ratios ({rounds[0][0]:.2f} to {rounds[-1][0]:.2f})"
    row(work, f"{took:.1f} s", f"{applying:.1f} s kubectl + {script:.1f} s script", ratio, 1.3)
    row("Peak memory in that sync", f"{peak:.0f} MiB", "150 MiB", peak / 150, 1)


def large() -> None:
    each = _write_with_a_policy_each()
    with rig() as stack:
        ready = Readiness(stack.plane, ["Queue", "Worker"])
        took, wake, reply = _first_sync(stack, ready)
        baseline = f"1 s, or the broker's reply: {reply:.2f} s"
        row(f"Waking a Worker in a first sync of {took:.0f} s, p95", f"{wake:.2f} s", baseline, wake / max(1, reply), 1)
        _restart_and_idle(stack, ready)
        took = ready.apply(queues(NAMES, deliveryLimit=5))
        baseline = f"{each * QUEUES:.0f} s with a policy each ({SAMPLED_WRITES} writes timed)"
        row(f"The same edit to all {QUEUES:,}", f"{took:.0f} s", baseline, took / (each * QUEUES), 0.1)


def _policies_of_queues(stack: Rig) -> list[Manifest]:
    return [each for each in stack.rabbitmq.api.get("policies", "/") if "dead-letter-exchange" in each["definition"]]


def _drift(stack: Rig, names: list[str]) -> None:
    """Each is done to an idle operator, and timed from the request until RabbitMQ shows the change undone."""
    api, dlq = stack.rabbitmq.api, f"{names[0]}.dlq"

    def has_policy() -> bool:
        patterns = [each["pattern"] for each in _policies_of_queues(stack)]
        return {name for pattern in patterns for name in listed(pattern)[0]} == set(names)

    def edit_policy() -> None:
        old = _policies_of_queues(stack)[0]
        kept = {key: old[key] for key in ("pattern", "apply-to", "priority")}
        api.put("policies", "/", old["name"], definition={"max-length": 10**6}, **kept)

    def exists(*path: str) -> Callable[[], object]:
        return lambda: api.find(path[0], "/", path[1], disable_stats="true")

    drifts = {
        "A deleted queue": (lambda: api.delete("queues", "/", dlq), exists("queues", dlq)),
        "A deleted exchange": (lambda: api.delete("exchanges", "/", "events"), exists("exchanges", "events")),
        "An edited policy": (edit_policy, has_policy),
    }
    Readiness(stack.plane, ["Queue", "Exchange"]).apply([*queues(names), resource("Exchange", "events", type="topic")])
    for what, (change, is_undone) in drifts.items():
        time.sleep(BETWEEN_DRIFTS)
        started = time.monotonic()
        change()
        eventually(is_undone, interval=0.05)
        took = time.monotonic() - started
        row(f"{what} among {len(names):,} Queues, until repaired", f"{took:.1f} s", "3 s", took / 3, 1)


def drift() -> None:
    with rig() as stack:
        _drift(stack, NAMES[:10])
    with rig() as stack:
        _drift(stack, LONG_NAMES)


def _one_edit(stack: Rig, whose: str) -> float:
    """The median of five."""
    Readiness(stack.plane, ["Broker"]).edit(resource("Broker", "default", compactPatterns=True, resyncInterval="5m"))
    ready = Readiness(stack.plane, ["Queue"])
    ready.apply(queues(LONG_NAMES))
    patterns = [each["pattern"] for each in stack.rabbitmq.api.get("policies", "/")]
    print(f"| Policies of {whose} | {len(patterns)}, with {sum(map(len, patterns)):,} bytes of patterns | | | | |")
    time.sleep(5)
    times = []
    with stack.telling_processor_time(f"Five edits by {whose}"):
        for number in range(1, 6):
            times.append(ready.edit(resource("Queue", LONG_NAMES[-number], deliveryLimit=100 + number)))
            time.sleep(1)  # The other Queues' statuses are worked out after the edited one's.
    return statistics.median(times)


def _deleted_policy(stack: Rig, pause: float) -> tuple[float, float]:
    """The seconds for which a queue has no policy; and those of the deletion, which is one policy write."""
    api, name = stack.rabbitmq.api, LONG_NAMES[0]

    def policy() -> str | None:
        return api.get("queues", "/", name, disable_stats="true").get("policy")

    time.sleep(pause)
    started = time.monotonic()
    api.delete("policies", "/", policy())
    deleted = time.monotonic()
    eventually(policy, 120, interval=0.05)
    return time.monotonic() - deleted, deleted - started


def edit() -> None:
    with rig(logging_requests=False, released=True) as stack:
        old = _one_edit(stack, str(LATEST))
    with rig(logging_requests=False) as stack:
        new = _one_edit(stack, "Warren")
        row(f"One edit among {QUEUES:,} Queues", f"{new:.2f} s", f"{old:.2f} s with {LATEST}", new / old, 0.7)
        # The pauses differ, so that the deletions fall at different times between two checks for drift.
        took, write = max(_deleted_policy(stack, pause) for pause in (3, 3.5, 4))
        work, baseline = "A deleted policy until it is back, slowest of 3", f"{write:.2f} s for one write + 2 s"
        row(work, f"{took:.2f} s", baseline, took / (write + 2), 1)


def _mix(vhost: str) -> list[Manifest]:
    plain = {"type": "classic", "deadLetter": {"enabled": False}}
    made = [resource("Exchange", f"{vhost}-x", vhost=vhost, type="direct")]
    made += [resource("Queue", f"{vhost}-q{n}", vhost=vhost, **(plain if n else {})) for n in range(49)]
    route = {"vhost": vhost, "exchange": f"{vhost}-x"}
    return made + [
        resource("Binding", f"{vhost}-b{n}", toQueue=f"{vhost}-q{n % 49}", routingKeys=[str(n)], **route)
        for n in range(50)
    ]


def _spread(count: int) -> tuple[float, float]:
    with rig() as stack:
        vhosts = [f"v{number}" for number in range(count)]
        for vhost in vhosts:
            stack.rabbitmq.api.put("vhosts", vhost)
        ready, manifests = (
            Readiness(stack.plane, ["Queue", "Exchange", "Binding"]),
            [m for v in vhosts for m in _mix(v)],
        )
        with stack.telling_processor_time(f"{len(manifests):,} resources"):
            return ready.apply(manifests), peak_mebibytes(stack.operator.pid)


def tenfold() -> None:
    vhosts = QUEUES // 100
    measured = zip(("time", "peak memory"), ("s", "MiB"), _spread(vhosts), _spread(10 * vhosts), strict=True)
    for what, unit, few, many in measured:
        work = f"{10 * QUEUES:,} resources in {10 * vhosts} vhosts, {what}"
        row(work, f"{many:.0f} {unit}", f"{few:.0f} {unit} for {QUEUES:,} in {vhosts}", many / few, 12)


PARTS = {part.__name__: part for part in (edit, sync, tenfold, small, large, drift)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    print(HEADING, flush=True)
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main()
