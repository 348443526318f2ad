"""Running the commands that talk to a cluster, as a user would: in a process of their own."""

import contextlib
import json
import os
import pty
import subprocess
import sys
import threading
from datetime import UTC, datetime

from tests.support import forked
from tests.support.amqp import Message
from tests.support.waiting import eventually


def warren(world, *args, exits=0, input="", env=None):
    """Run it in the world's namespace, and check its exit code."""
    __tracebackhide__ = True
    done = forked.run(["-n", world.namespace, *args], world.plane.env | (env or {}), input)
    assert done.returncode == exits and "Traceback" not in done.stderr, f"{done.stdout}\n{done.stderr}"
    assert world.rabbitmq.password not in done.stdout + done.stderr
    return done


def warren_json(world, *args, **options):
    __tracebackhide__ = True
    return json.loads(warren(world, *args, "-o", "json", **options).stdout)


@contextlib.contextmanager
def started(world, *args, env=None, **streams):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = [sys.executable, "-m", "warren", "-n", world.namespace, *map(str, args)]
    with subprocess.Popen(command, env=world.plane.env | (env or {}), text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def in_terminal(world, *args):
    """The process, and a function that waits until some text has appeared on its screen."""
    ours, theirs = pty.openpty()
    screen = bytearray()

    def watch():
        """A terminal that nobody reads fills up, and stops the process."""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen.extend(chunk)

    def shows(text):
        eventually(lambda: text.encode() in screen, explain=lambda: screen.decode(errors="replace"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        with started(world, *args, env={"TERM": "xterm"}, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            yield process, shows
    finally:
        os.close(theirs)
        watcher.join()
        os.close(ours)


def wait_totals(world, wanted, vhost=None):
    """Wait until the totals, which `warren status` shows and which lag by seconds, have these counts by queue."""
    __tracebackhide__ = True

    def check():
        rows = world.api.get("queues", vhost or world.vhost, disable_stats="true", enable_queue_totals="true")
        assert {row["name"]: row["messages"] for row in rows if row["name"] in wanted} == wanted
        return True

    eventually(check)


def death(queue, reason="rejected"):
    """The headers that RabbitMQ gives a dead letter, for filling a dead-letter queue quickly."""
    time = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    record = {"count": 1, "reason": reason, "queue": queue, "time": time, "exchange": "", "routing-keys": [queue]}
    parts = {"queue": queue, "reason": reason, "exchange": ""}
    return {"x-death": [record]} | {f"x-{w}-death-{k}": v for w in ("first", "last") for k, v in parts.items()}


def bury(world, bodies, queue="jobs", reason="rejected", into=None, **headers):
    world.amqp.publish_many(into or f"{queue}.dlq", bodies, headers=death(queue, reason) | headers)


def take_all(world, queue):
    """Every ready message, in order. Much faster than `drain` for many.

    The count comes with the first one, since a passive declare can overtake a requeue on a quorum queue.
    """
    channel = world.amqp.channel()
    first = Message(channel, *channel.basic_get(queue, auto_ack=True, timeout=60))
    channel.close()
    if first.method is None:
        return []
    count, messages = first.method.message_count, [first]
    consumer = world.amqp.consume(queue, prefetch=2000)
    for number in range(1, count + 1):
        messages.append(consumer.next())
        if number % 500 == 0 or number == count:
            consumer.channel.basic_ack(messages[-1].method.delivery_tag, multiple=True)
    consumer.close()
    return messages


def texts(messages):
    return [message.text for message in messages]
