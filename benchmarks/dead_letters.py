"""Dead letters and retries a second among many Queues, with Warren's groups and with one exchange for all.

python -m benchmarks.dead_letters [--queues 1000] [--messages 10000] [--rabbitmq 4.3] [--group-size N ...]

Only one Queue gets messages, and what the others cost it is their bindings. So those are made as Warren would make
them, but all lead to one queue.
"""

import argparse
import statistics
import time

from benchmarks.topology_floor import send
from tests.support import eventually
from tests.support.amqp import Amqp
from tests.support.topology import parsed
from warren.broker.writer import CONNECTIONS
from warren.sandbox import RabbitMQ
from warren.topology import kinds
from warren.topology.kinds.dead_letter_groups import GROUP_SIZE
from warren.topology.model.desired import BrokerFacts

HOT = "queue-0"
ROUNDS = 3
WORK = {"Dead letters": ({}, f"{HOT}.dlq"), "Retries": ({"retry": {"delays": ["1h"]}}, f"warren.wait.{HOT}.1.1h")}


def build(rabbitmq, vhost, queues, group_size, spec):
    hot, *others = (
        kinds.expand(parsed("Queue", f"queue-{n}", **spec), BrokerFacts(dead_letter_group=n // group_size))
        for n in range(queues)
    )
    exchanges = {each.key: each.entity for d in (hot, *others) for each in d.entities if each.key.kind == "exchange"}
    policy = {"pattern": f"^{HOT}$", "apply-to": "queues", "definition": hot.main.definition}
    send(rabbitmq, [("PUT", ("vhosts", vhost), {}), ("PUT", ("policies", vhost, "hot"), policy)])
    objects = [("PUT", ("queues", vhost, "other"), {"durable": True})]
    for each in (*exchanges.values(), *(each.entity for each in hot.entities if each.key.kind == "queue")):
        typed = {"x-queue-type": each.type} if each.key.kind == "queue" else {}
        body = {"type": each.type, "durable": True, "arguments": {**each.arguments, **typed}}
        objects.append(("PUT", (f"{each.key.kind}s", vhost, each.key.name), body))
    send(rabbitmq, objects, CONNECTIONS)
    bindings = []
    for desired in (hot, *others):
        for each in (desired.fallback_binding, *desired.retry_bindings):
            to = (each.destination.kind[0], each.destination.name) if desired is hot else ("q", "other")
            bindings.append(("POST", ("bindings", vhost, "e", each.source, *to), {"arguments": each.arguments}))
    send(rabbitmq, bindings, CONNECTIONS)


def rejections_a_second(amqp, target, messages):
    expected = amqp.ready(target) + messages
    amqp.publish_many(HOT, [b"x" * 100] * messages)
    consumer = amqp.consume(HOT, prefetch=messages)
    last = max(consumer.next().method.delivery_tag for _ in range(messages))
    start = time.monotonic()
    consumer.channel.basic_nack(last, multiple=True, requeue=False)
    eventually(lambda: amqp.ready(target) >= expected, 600, interval=0.02)
    took = time.monotonic() - start
    consumer.close()
    return messages / took


def measure(rabbitmq, options, group_size, spec, target):
    """On RabbitMQ 4 a message also pays for the bindings of other vhosts, so each shape is alone on the broker."""
    build(rabbitmq, "bench", options.queues, group_size, spec)
    amqp = Amqp(rabbitmq.uri("bench"))
    rate = statistics.median(rejections_a_second(amqp, target, options.messages) for _ in range(ROUNDS))
    amqp.close()
    send(rabbitmq, [("DELETE", ("vhosts", "bench"), {})])
    return rate


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--rabbitmq", default="4.3")
    parser.add_argument("--group-size", type=int, nargs="+", default=[GROUP_SIZE])
    options = parser.parse_args()
    print("| Work | Queues in a group | A second | With one group | Ratio |\n| --- | --- | --- | --- | --- |")
    with RabbitMQ(options.rabbitmq) as rabbitmq:
        for title, work in WORK.items():
            baseline = measure(rabbitmq, options, options.queues, *work)
            for size in options.group_size:
                rate = measure(rabbitmq, options, size, *work)
                print(f"| {title} | {size} | {rate:,.0f} | {baseline:,.0f} | {rate / baseline:.2f} |", flush=True)


if __name__ == "__main__":
    main()
