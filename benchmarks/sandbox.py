"""`warren sandbox -- true`, against the time that its servers alone take to start side by side.

The servers alone are etcd, kube-apiserver with Warren's CRDs, kube-controller-manager and RabbitMQ. The command also
starts Python and the operator, waits for its Broker, and removes everything. The two take turns.
"""

import argparse
import contextlib
import statistics
import sys
import time

from warren.sandbox import ControlPlane, RabbitMQ, programs
from warren.sandbox.process import clean_environment, run
from warren.sandbox.rabbitmq import LINK_PLUGINS

MOST_RATIO = 1.3


def servers_alone(version: str) -> float:
    start = time.monotonic()
    with contextlib.closing(RabbitMQ(version, plugins=LINK_PLUGINS)) as rabbitmq:
        rabbitmq.launch()
        with ControlPlane():
            rabbitmq.wait()
            return time.monotonic() - start


def whole_command(version: str) -> float:
    start = time.monotonic()
    run(sys.executable, "-m", "warren", "sandbox", "--rabbitmq", version, "--", "true", env=clean_environment())
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rabbitmq", default="4.3")
    options = parser.parse_args()
    programs.kubernetes()
    programs.rabbitmq(options.rabbitmq)
    print(f"{'servers, s':>10} {'command, s':>10} {'ratio':>6}")
    ratios = []
    for _ in range(options.rounds):
        alone, whole = servers_alone(options.rabbitmq), whole_command(options.rabbitmq)
        ratios.append(whole / alone)
        print(f"{alone:>10.1f} {whole:>10.1f} {ratios[-1]:>6.2f}", flush=True)
    print(f"The median ratio is {statistics.median(ratios):.2f}, and the goal is at most {MOST_RATIO}.")


if __name__ == "__main__":
    main()
