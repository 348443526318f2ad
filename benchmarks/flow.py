"""What the flow model adds to a pass, and how it grows with the number of bindings.

python -m benchmarks.flow [pass] [growth] [check]
"""

import argparse
import asyncio
import copy
import itertools
import re
import statistics
import time
from collections.abc import Callable
from unittest import mock

from benchmarks.topology import NAMES, queues
from benchmarks.topology_rig import Readiness
from benchmarks.wake_rig import rig
from tests.support import eventually
from tests.support.topology import parsed
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import resolve_claims
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Snapshot
from warren.topology.report.review import Review
from warren.topology.report.simulate import simulate
from warren.topology.safety.check import Check

ROUNDS = 9
PASSES = 5


def _vhost(specs: dict[str, dict[str, object]], exchanges: dict[str, str]) -> DesiredState:
    resources = [parsed("Exchange", name, type=kind) for name, kind in exchanges.items()]
    resources += [parsed("Queue", name, **spec) for name, spec in specs.items()]
    claims = resolve_claims(resources, BrokerFacts("bench", 100))
    return DesiredState(claims, asyncio.run(simulate(claims, Snapshot())).after)


def _least_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(ROUNDS))


def _review(review: Review, state: DesiredState) -> None:
    review.update(state)
    review.to_read()
    for each in state.active:
        review.risks(each, 0)


def _pass_seconds() -> float:
    """The median time of a pass that finds nothing to do, by the operator's own metric."""
    with rig() as stack:
        Readiness(stack.plane, ["Queue"]).apply(queues(NAMES))
        stack.plane.api.patch("Broker", "default", {"spec": {"resyncInterval": "3s"}})

        def totals() -> tuple[float, ...]:
            text = stack.operator.metrics()
            return tuple(
                float(re.findall(rf'_seconds_{part}{{loop="topology"}} (\S+)', text)[0]) for part in ("count", "sum")
            )

        readings = [totals()]
        while len(readings) < PASSES + 3:
            readings.append(eventually(lambda: (now := totals())[0] > readings[-1][0] and now, 120, interval=1))
        return statistics.median((b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.pairwise(readings[2:]))


def one_pass() -> None:
    whole = _pass_seconds()
    state, review = _vhost({name: {} for name in NAMES}, {}), Review()
    read_again = DesiredState(state.claims, copy.deepcopy(state.snapshot))
    _review(review, state)
    for name, seconds in (
        ("as the last pass left it", _least_seconds(lambda: _review(review, read_again))),
        ("after a change", _least_seconds(lambda: _review(Review(), state))),
    ):
        print(f"1,000 Queues, {name}: {seconds * 1000:.1f} ms, {seconds / whole:.1%} of an idle pass of {whole:.3f} s")


def _retry_loops(keys: int) -> dict[str, dict[str, object]]:
    """The costly case: no dead-letter key, so each binding's key is followed through a wait queue and back."""
    specs: dict[str, dict[str, object]] = {
        name: {
            "deliveryLimit": 3,
            "deadLetter": {"exchange": "failed"},
            "bindings": [{"exchange": "jobs", "routingKeys": [f"{name}.{number}" for number in range(keys)]}],
        }
        for name in NAMES
    }
    bound = [{"exchange": "failed", "routingKeys": ["*.*"]}]
    return specs | {
        "wait": {"messageTTL": "1s", "deadLetter": {"exchange": "later"}, "bindings": bound},
        "end": {"bindings": [{"exchange": "later"}]},
    }


def growth() -> None:
    times = []
    for keys in (2, 20):
        state = _vhost(_retry_loops(keys), {"jobs": "direct", "failed": "topic", "later": "fanout"})
        times.append(_least_seconds(lambda state=state: _review(Review(), state)))
        print(f"{len(state.snapshot.bindings):,} bindings: {times[-1] * 1000:.0f} ms")
    print(f"Ten times the bindings take {times[1] / times[0]:.1f} times as long.")


def _checking(resources: list, snapshot: Snapshot) -> tuple[int, float]:
    """How often a pass asks the check of plans, and the least processor time that all of that takes."""
    claims, holds, spent = resolve_claims(resources, BrokerFacts("bench", 100)), Check.holds, []

    def timed(*arguments: object) -> object:
        start = time.process_time()
        found = holds(*arguments)
        spent[-1].append(time.process_time() - start)
        return found

    with mock.patch.object(Check, "holds", timed):
        for _ in range(3):
            spent.append([])
            asyncio.run(simulate(claims, snapshot))
    return len(spent[0]), min(map(sum, spent))


def check() -> None:
    first, *rest = (parsed("Queue", name) for name in NAMES)
    shovel = parsed("Shovel", "on", source={"queue": NAMES[1]}, destination={"queue": NAMES[2]})
    for title, others in (("without a shovel", rest), ("with a shovel", [*rest, shovel])):
        claims = resolve_claims([first, *others], BrokerFacts("bench", 100))
        settled = asyncio.run(simulate(claims, Snapshot())).after
        for work, queue in (("a settled pass", first), ("one edit", parsed("Queue", NAMES[0], deliveryLimit=3))):
            calls, seconds = _checking([queue, *others], settled)
            print(f"{len(NAMES):,} Queues {title}, {work}: {calls} checks, {seconds * 1000:.1f} ms")


if __name__ == "__main__":
    parts = {"pass": one_pass, "growth": growth, "check": check}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    for part in parser.parse_args().parts or parts:
        parts[part]()
