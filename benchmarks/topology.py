"""The topology loop against baselines measured in the same run.

python -m benchmarks.topology [small] [sync] [large] [drift] [compact] [tenfold]
"""

import argparse
import itertools
import statistics
import threading
import time
from collections.abc import Callable

from benchmarks import topology_floor as floor
from benchmarks.topology_rig import Manifest, Readiness, apply_unwatched, kubectl_apply
from benchmarks.wake_rig import Rig, idle_cpu, peak_mebibytes, percentile, rig
from tests.support import HttpProxy, eventually, resource
from tests.support.scaling import worker
from warren.sandbox import ControlPlane, RabbitMQ
from warren.topology.policies.patterns import listed

QUEUES = 1000
WORKERS = 100
WAKERS = 20
SAMPLED_WRITES = 5
IDLE_SECONDS = 60
BETWEEN_DRIFTS = 11

NAMES = [f"queue-{number:04}" for number in range(QUEUES)]
LONG_NAMES = [f"team-{number // 100}.service-{number % 100}.events" for number in range(QUEUES)]


def row(work: str, warren: str, baseline: str, ratio: float, limit: float, target: str) -> None:
    print(
        f"| {work} | {warren} | {baseline} | {ratio:.2f} | {target} | {'met' if ratio <= limit else 'MISSED'} |",
        flush=True,
    )


def queues(names: list[str], **spec: object) -> list[Manifest]:
    return [resource("Queue", name, **spec) for name in names]


def small() -> None:
    with rig() as stack:
        ready = Readiness(stack.plane, ["Queue"])
        ready.apply(queues(NAMES[:10]))
        times = [ready.edit(resource("Queue", NAMES[n % 10], deliveryLimit=n + 100)) for n in range(40)]
        p95 = percentile(times, 0.95)
        row("One edit among 10 Queues, p95", f"{p95:.2f} s", "0.5 s", p95 / 0.5, 1, "at most 1")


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
    row("Restart until scaling", f"{scaling:.1f} s", "5 s", scaling / 5, 1, "at most 1")
    row("Writes in a restart and 75 s of idling", str(written), "none", written, 0, "0")
    row("Idle CPU", f"{cpu:.1%} of a core", "15%", cpu / 0.15, 1, "at most 1")
    row("Peak memory, first sync included", f"{peak:.0f} MiB", "150 MiB", peak / 150, 1, "at most 1")


def _one_edit(stack: Rig, ready: Readiness) -> None:
    """Through a proxy, which shows how long the broker took over each of the pass's own policy writes."""
    with HttpProxy(stack.rabbitmq.management_url) as proxy:
        ready_broker = Readiness(stack.plane, ["Broker"])
        ready_broker.edit(resource("Broker", "default", managementUrl=proxy.url))
        time.sleep(5)
        pairs = []
        for number in range(3):
            proxy.requests.clear()
            took = ready.edit(resource("Queue", NAMES[-1 - number], deliveryLimit=100 + number))
            calls = sorted(proxy.requests, key=lambda call: (call.connection, call.time))
            writing = sum((b.time - a.time).total_seconds() for a, b in itertools.pairwise(calls) if a.method != "GET")
            pairs.append((took - writing, took, writing))
            time.sleep(2)
        ready_broker.edit(resource("Broker", "default", managementUrl=stack.rabbitmq.management_url))
    _, took, writing = statistics.median_low(pairs)
    baseline = f"{writing:.2f} s of policy writes + 1 s"
    row("One edit among 1,000, median of 3", f"{took:.2f} s", baseline, took / (writing + 1), 1, "at most 1")


def _sync_beside_floor() -> tuple[float, float, float, float]:
    applying, script = _floor()
    with rig(logging_requests=False) as stack:  # The floor's servers log none.
        stack.wait_ready("Broker")
        took = apply_unwatched(stack.plane, queues(NAMES))
    return took / (applying + script), took, applying, script


def sync() -> None:
    """RabbitMQ's time for the same work varies by a fifth from run to run, so one pair would say little."""
    (least, *_), (ratio, took, applying, script), (most, *_) = sorted(_sync_beside_floor() for _ in range(3))
    work = f"First sync of 1,000 Queues, median of 3 ratios ({least:.2f} to {most:.2f})"
    row(work, f"{took:.1f} s", f"{applying:.1f} s kubectl + {script:.1f} s script", ratio, 1.3, "at most 1.3")
    with RabbitMQ() as rabbitmq:
        serial = floor.make_queues(rabbitmq, "/", NAMES, lanes=1)
    work, baseline = "The same, if the script has one connection", f"{applying:.1f} s kubectl + {serial:.1f} s script"
    row(work, f"{took:.1f} s", baseline, took / (applying + serial), 1.3, "at most 1.3")


def large() -> None:
    each = _write_with_a_policy_each()
    with rig() as stack:
        ready = Readiness(stack.plane, ["Queue", "Worker"])
        took, wake, reply = _first_sync(stack, ready)
        baseline = f"1 s, or the broker's reply: {reply:.2f} s"
        row(
            f"Waking a Worker in a first sync of {took:.0f} s, p95",
            f"{wake:.2f} s",
            baseline,
            wake / max(1, reply),
            1,
            "at most 1",
        )
        _restart_and_idle(stack, ready)
        _one_edit(stack, ready)
        took = ready.apply(queues(NAMES, deliveryLimit=5))
        baseline = f"{each * QUEUES:.0f} s with a policy each ({SAMPLED_WRITES} writes timed)"
        row("The same edit to all 1,000", f"{took:.0f} s", baseline, took / (each * QUEUES), 0.1, "at most 0.1")


def _compact_patterns(stack: Rig) -> None:
    Readiness(stack.plane, ["Broker"]).edit(resource("Broker", "default", compactPatterns=True))


def _drift(stack: Rig, names: list[str]) -> None:
    """Each is done to an idle operator, and timed from the request until RabbitMQ shows the change undone."""
    api, dlq = stack.rabbitmq.api, f"{names[0]}.dlq"

    def has_policy() -> bool:
        patterns = [each["pattern"] for each in api.get("policies", "/") if each["definition"] == work]
        return {name for pattern in patterns for name in listed(pattern)[0]} == set(names)

    def policy() -> Manifest:
        return next(each for each in api.get("policies", "/") if "dead-letter-exchange" in each["definition"])

    def edit_policy() -> None:
        old = policy()
        kept = {key: old[key] for key in ("pattern", "apply-to", "priority")}
        api.put("policies", "/", old["name"], definition={"max-length": 10**6}, **kept)

    def exists(*path: str) -> Callable[[], object]:
        return lambda: api.find(path[0], "/", path[1], disable_stats="true")

    drifts = {
        "A deleted queue": (lambda: api.delete("queues", "/", dlq), exists("queues", dlq)),
        "A deleted exchange": (lambda: api.delete("exchanges", "/", "events"), exists("exchanges", "events")),
        "A deleted policy": (lambda: api.delete("policies", "/", policy()["name"]), has_policy),
        "An edited policy": (edit_policy, has_policy),
    }
    Readiness(stack.plane, ["Queue", "Exchange"]).apply([*queues(names), resource("Exchange", "events", type="topic")])
    work = policy()["definition"]
    for what, (change, is_undone) in drifts.items():
        time.sleep(BETWEEN_DRIFTS)
        started = time.monotonic()
        change()
        eventually(is_undone, interval=0.05)
        took = time.monotonic() - started
        row(f"{what} among {len(names):,} Queues, until repaired", f"{took:.1f} s", "3 s", took / 3, 1, "at most 1")


def drift() -> None:
    with rig() as stack:
        _drift(stack, NAMES[:10])
    with rig() as stack:
        _compact_patterns(stack)
        _drift(stack, LONG_NAMES)


def _edits(*, released: bool) -> tuple[float, ...]:
    """One edit, as the median of five; the same edit to all; and the idle CPU of the operator and of the broker."""
    names = LONG_NAMES
    with rig(released=released) as stack:
        if not released:
            _compact_patterns(stack)
        ready = Readiness(stack.plane, ["Queue"])
        ready.apply(queues(names))
        time.sleep(10)
        idle = idle_cpu(stack.operator.pid, stack.broker_pid, seconds=IDLE_SECONDS)
        one = statistics.median(ready.edit(resource("Queue", names[-n], deliveryLimit=100 + n)) for n in range(1, 6))
        everything = ready.apply(queues(names, deliveryLimit=5))
        return one, everything, *idle


def compact() -> None:
    old, new = _edits(released=True), _edits(released=False)
    for work, before, after, limit in zip(("One edit", "The same edit to all"), old, new, (0.6, 0.4), strict=False):
        baseline = f"{before:.1f} s with the released commit"
        row(f"{work} with compactPatterns", f"{after:.1f} s", baseline, after / before, limit, f"at most {limit}")
    for whose, before, after in zip(("operator", "broker"), old[2:], new[2:], strict=True):
        baseline = f"{before:.1%} with the released commit, + 2%"
        row(f"Idle CPU of the {whose}", f"{after:.1%} of a core", baseline, after / (before + 0.02), 1, "at most 1")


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
        took = Readiness(stack.plane, ["Queue", "Exchange", "Binding"]).apply([m for v in vhosts for m in _mix(v)])
        return took, peak_mebibytes(stack.operator.pid)


def tenfold() -> None:
    for what, unit, few, many in zip(("time", "peak memory"), ("s", "MiB"), _spread(10), _spread(100), strict=True):
        baseline = f"{few:.0f} {unit} for 1,000 in 10"
        row(f"10,000 resources in 100 vhosts, {what}", f"{many:.0f} {unit}", baseline, many / few, 12, "at most 12")


PARTS = {part.__name__: part for part in (small, sync, large, drift, compact, tenfold)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    print("| Work | Warren | Baseline | Ratio | Target | |\n| --- | --- | --- | --- | --- | --- |", flush=True)
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main()
