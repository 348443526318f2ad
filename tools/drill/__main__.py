"""Brings about each fault, and checks that its alert fires and no other, that the first lines of `warren status` name
the cause, and that both clear after the fix. A healthy system must get no alert and no problem."""

import argparse
import contextlib
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import World, eventually
from tests.support.prometheus import alert_rules, prometheus
from tests.support.terminal import started
from tools.drill.faults import FAULTS, Fault, healthy
from warren.sandbox import ControlPlane, Operator, RabbitMQ
from warren.sandbox.rabbitmq import LINK_PLUGINS

FASTER = 10
"""The alerts' durations are this many times shorter. The model's own windows of up to a minute stay as they are."""
FIRST_LINES = 4
PATIENCE = 300
OTHERS_SECONDS = 900 / FASTER + 10
"""After this long, any other alert that the fault has set off would have fired."""
HEALTHY = "healthy"

Query = Callable[[str], list[tuple[dict[str, str], float]]]


class Watch:
    """What somebody on call for one world sees."""

    def __init__(self, world: World, query: Query) -> None:
        self._world, self._query, self._since = world, query, time.monotonic()

    def alerts(self, state: str = "firing|pending") -> list[str]:
        return self._names(f'ALERTS{{alertstate=~"{state}",namespace=~"{self._world.namespace}|"}}')

    def ever_fired(self) -> list[str]:
        """With one entry for each time that somebody was paged."""
        series = f'ALERTS{{alertstate="firing",namespace=~"{self._world.namespace}|"}}'
        return self._names(f"last_over_time({series}[{time.monotonic() - self._since + 1:.0f}s])")

    def _names(self, expression: str) -> list[str]:
        return sorted(labels["alertname"] for labels, _ in self._query(expression))

    def status(self) -> str:
        with started(self._world, "status") as process:
            output, errors = process.communicate()
        assert output and not errors, errors
        return "\n".join(output.splitlines()[:FIRST_LINES])

    def until(self, what: str, check: Callable[[], object], interval: float = 1) -> None:
        eventually(check, PATIENCE, interval=interval, explain=lambda: f"{what}. {self.alerts()}\n{self.status()}")

    def is_calm(self) -> bool:
        return not re.search("problem|dead letter|unroutable", self.status().partition("\n")[0])


def drill(fault: Fault, world: World, watch: Watch) -> str:
    with contextlib.closing(fault.play(world)) as steps:
        next(steps)
        start = time.monotonic()
        watch.until("No alert", lambda: fault.alert in watch.alerts("firing"))
        fired = time.monotonic() - start
        watch.until("Not named", lambda: fault.says in watch.status(), 10)
        others_due = time.monotonic() + OTHERS_SECONDS
        watch.until("Still pending", lambda: not watch.alerts("pending") or time.monotonic() > others_due)
        assert watch.ever_fired() == [fault.alert], f"These fired: {watch.ever_fired()}"
        next(steps)
        start = time.monotonic()
        watch.until("The alert stays", lambda: not watch.alerts())
        watch.until("The problem stays", watch.is_calm, 10)
        assert watch.ever_fired() == [fault.alert], f"After the fix, these fired: {watch.ever_fired()}"
        return f"{fault.alert} after {fired:.0f} s, cleared {time.monotonic() - start:.0f} s after the fix"


def stay_healthy(world: World, watch: Watch) -> str:
    looks = 0
    for looks, _ in enumerate(healthy(world), 1):
        time.sleep(10)
        assert watch.is_calm(), f"At look {looks}: {watch.status()}"
        assert not watch.ever_fired(), watch.ever_fired()
    return f"no alert, and no problem in {looks} looks"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", choices=[[], HEALTHY, *FAULTS], metavar="FAULT")
    parser.add_argument("--together", type=int, default=1, help="how many at a time, each in its namespace and vhost")
    parser.add_argument("--rabbitmq", default="4.3")
    options = parser.parse_args()
    with (
        RabbitMQ(options.rabbitmq, plugins=LINK_PLUGINS) as rabbitmq,
        ControlPlane() as plane,
        Operator(plane.operator_kubeconfig) as operator,
        tempfile.TemporaryDirectory() as directory,
        prometheus(operator, Path(directory), alert_rules(FASTER), every="2s") as query,
    ):
        eventually(lambda: query("warren_leader == 1") and not query("ALERTS"))

        def run(name: str) -> bool:
            try:
                with World(plane, rabbitmq, operator, broker={"resyncInterval": "10s"}) as world:
                    watch = Watch(world, query)
                    outcome = stay_healthy(world, watch) if name == HEALTHY else drill(FAULTS[name], world, watch)
            except Exception as error:
                print(f"FAILED {name}: {type(error).__name__}: {error}", flush=True)
                return False
            print(f"ok     {name}: {outcome}", flush=True)
            return True

        names = options.only or [HEALTHY, *FAULTS]
        alone = [name for name in names if name in FAULTS and FAULTS[name].alone]
        with ThreadPoolExecutor(options.together) as pool:
            passed = list(pool.map(run, (name for name in names if name not in alone)))
        passed += map(run, alone)
    print(f"{sum(passed)} of {len(passed)} passed.")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
