"""`warren drain` from RabbitMQ 3.13 to 4.3, killed several times while a publisher goes on and then moves over.

Each confirmed message must then be on the new RabbitMQ with its body, routing key and properties. One in a hundred
is a dead letter, and must still be one.
"""

import argparse
import itertools
import re
import threading
import time
from collections import Counter
from pathlib import Path

from benchmarks.replay import measure
from tests.support import World, resource
from tests.support.amqp import Amqp
from tests.support.moving import point_at
from tests.support.terminal import started
from warren.sandbox import ControlPlane, Operator, RabbitMQ

DRAIN = ("drain", "--from", "old", "--to", "default")
BATCH = 100
MOST_MIB = 150
PATIENCE = 600


def properties(batch: int) -> dict[str, object]:
    return {"headers": {"origin": {"batch": [batch]}}, "correlation_id": str(batch), "type": "order", "priority": 2}


def publish(client: Amqp, batch: int, *, dead: bool = False) -> list[bytes]:
    bodies = [f"{batch} {number} ".encode().ljust(256, b".") for number in range(BATCH)]
    expiry = {"expiration": "0"} if dead else {}
    client.publish_many(f"order.{batch % 20}", bodies, exchange="amq.topic", **properties(batch), **expiry)
    return bodies


def take_whole(client: Amqp, queue: str) -> Counter[bytes]:
    found: Counter[bytes] = Counter()
    count, consumer = client.ready(queue), client.consume(queue, prefetch=2000)
    for number in range(1, count + 1):
        message = consumer.next()
        batch = int(message.body.split()[0])
        got = {name: getattr(message.properties, name) for name in properties(batch)}
        got["headers"] = {"origin": message.headers.get("origin")}
        if (message.method.routing_key, got) != (f"order.{batch % 20}", properties(batch)):
            raise SystemExit(f"A message of batch {batch} has changed: {message.method.routing_key}, {got}")
        found[message.body] += 1
        if number % 500 == 0:
            consumer.channel.basic_ack(message.method.delivery_tag, multiple=True)
    return found


def kill_after(world: World, new: Amqp, count: int) -> float:
    """Returns its peak resident MiB."""
    goal = new.ready("orders") + count
    with started(world, *DRAIN, "--follow") as process:
        while new.ready("orders") < goal:
            if process.poll() is not None:
                raise SystemExit(process.stderr.read())
            time.sleep(0.02)
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def run(world: World, rabbitmq: RabbitMQ, messages: int, kills: int) -> None:
    world.settle(resource("Queue", "orders", bindings=[{"exchange": "amq.topic", "routingKeys": ["order.#"]}]))
    batches, count = itertools.count(), messages // BATCH
    dead = [body for _ in range(count // 100 or 1) for body in publish(world.amqp, next(batches), dead=True)]
    world.eventually(lambda: world.amqp.ready("orders.dlq") == len(dead), PATIENCE)
    sent = [body for _ in range(count - len(dead) // BATCH) for body in publish(world.amqp, next(batches))]
    new = point_at(world, rabbitmq)
    clients, done = [world.connect()], threading.Event()

    def keep_publishing() -> None:
        while not done.wait(1):
            sent.extend(publish(clients[-1], next(batches)))

    publisher = threading.Thread(target=keep_publishing)
    publisher.start()
    try:
        peaks = [kill_after(world, new, messages // (kills + 2)) for _ in range(kills)]
        clients.append(world.connect(uri=rabbitmq.uri(world.vhost)))
        seconds, peak = measure(world, *DRAIN)
    finally:
        done.set()
        publisher.join()
    world.eventually(lambda: not world.condition("Broker", "default", type="AtRisk"))
    orders, letters, peak = take_whole(new, "orders"), take_whole(new, "orders.dlq"), max([peak, *peaks])
    lost = len(set(sent) - set(orders)) + len(set(dead) - set(letters))
    copies = orders.total() + letters.total() - len(orders) - len(letters)
    print(
        f"{len(sent) + len(dead):,} messages, {kills} kills: {lost:,} lost, {copies:,} copies, {peak:.0f} MiB at most."
    )
    print(f"The last run took {seconds:.1f} s, with its wait of 10 s.")
    if lost or peak > MOST_MIB:
        raise SystemExit(f"It must lose nothing, and stay under {MOST_MIB} MiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=4)
    options = parser.parse_args()
    with (
        RabbitMQ("3.13") as old,
        RabbitMQ("4.3") as new,
        ControlPlane() as plane,
        Operator(plane.operator_kubeconfig) as operator,
        World(plane, old, operator, broker={"resyncInterval": "30s"}) as world,
    ):
        run(world, new, options.messages, options.kills)


if __name__ == "__main__":
    main()
