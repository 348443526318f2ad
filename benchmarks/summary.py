"""`warren dlq summary` of a full dead-letter queue: time and peak memory at each size, and what killing it costs.

RabbitMQ itself dead-letters the messages. At the largest size the command is also run in a terminal, which must show
its progress, and is killed at several points. Every message must then still be there once, with its body.
"""

import argparse
import json
import os
import tempfile
import time
from collections import Counter

from benchmarks.replay import measure
from tests.support import World, resource
from tests.support.terminal import in_terminal, started, take_all
from warren.sandbox import ControlPlane, Operator, RabbitMQ

KEYS = 20
MOST_MIB = 150
PATIENCE = 600


def fill(world: World, count: int, size: int) -> list[bytes]:
    bodies = [os.urandom(size) for _ in range(count)]
    goal = world.amqp.ready("jobs.dlq") + count
    for number, start in enumerate(range(0, count, 250)):
        key = f"kind.{number % KEYS}"
        world.amqp.publish_many(key, bodies[start : start + 250], exchange="amq.topic", expiration="0")
    holds(world, goal)
    return bodies


def holds(world: World, count: int) -> None:
    world.eventually(lambda: world.amqp.ready("jobs.dlq") == count and not world.amqp.consumers("jobs.dlq"), PATIENCE)


def summarize(world: World, count: int) -> tuple[float, float]:
    with tempfile.TemporaryFile("w+") as output:
        seconds, peak = measure(world, "dlq", "summary", "jobs", "-o", "json", stdout=output)
        output.seek(0)
        if (counted := sum(group["count"] for group in json.load(output)["groups"])) != count:
            raise SystemExit(f"The groups hold {counted:,} of {count:,} dead letters.")
    holds(world, count)
    return seconds, peak


def kill_at(world: World, count: int, share: float) -> None:
    with started(world, "dlq", "summary", "jobs") as process:
        while process.poll() is None and world.amqp.ready("jobs.dlq") > count * (1 - share):
            time.sleep(0.02)
    holds(world, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, nargs="+", default=[10_000, 50_000, 100_000])
    parser.add_argument("--bytes", type=int, default=256, help="the size of each body")
    parser.add_argument("--kills", type=int, default=4)
    parser.add_argument("--rabbitmq", default="4.3")
    options = parser.parse_args()
    with (
        RabbitMQ(options.rabbitmq) as rabbitmq,
        ControlPlane() as plane,
        Operator(plane.operator_kubeconfig) as operator,
        World(plane, rabbitmq, operator, broker={"resyncInterval": "30s"}) as world,
    ):
        world.settle(resource("Queue", "jobs", bindings=[{"exchange": "amq.topic", "routingKeys": ["#"]}]))
        bodies: list[bytes] = []
        print(f"{'messages':>9} {'seconds':>8} {'µs each':>8} {'peak MiB':>9}")
        for count in sorted(options.messages):
            bodies += fill(world, count - len(bodies), options.bytes)
            seconds, peak = summarize(world, count)
            print(f"{count:>9,} {seconds:>8.1f} {seconds / count * 1e6:>8.0f} {peak:>9.1f}", flush=True)
            if peak > MOST_MIB:
                raise SystemExit(f"It took more than {MOST_MIB} MiB.")
        with in_terminal(world, "dlq", "summary", "jobs") as (_, shows):
            shows(f"/{len(bodies)}")
        holds(world, len(bodies))
        for kill in range(1, options.kills + 1):
            kill_at(world, len(bodies), kill / options.kills)
        if Counter(message.body for message in take_all(world, "jobs.dlq")) != Counter(bodies):
            raise SystemExit("The dead letters are not what they were.")
        print(f"Progress was shown. After {options.kills + 1} kills, all {len(bodies):,} are there once, unchanged.")


if __name__ == "__main__":
    main()
