"""Running the commands that talk to a cluster, as a user would: in a process of their own."""

import contextlib
import json
import os
import pty
import select
import subprocess
import sys
from datetime import UTC, datetime

from tests.support import forked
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

    def shows(text):
        def check():
            while select.select([ours], [], [], 0)[0]:
                screen.extend(os.read(ours, 65536))
            return text.encode() in screen

        eventually(check, explain=lambda: screen.decode(errors="replace"))

    try:
        with started(world, *args, env={"TERM": "xterm"}, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            yield process, shows
    finally:
        os.close(ours)
        os.close(theirs)


def death(queue, reason="rejected"):
    """The headers that RabbitMQ gives a dead letter, for filling a dead-letter queue quickly."""
    time = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    record = {"count": 1, "reason": reason, "queue": queue, "time": time, "exchange": "", "routing-keys": [queue]}
    parts = {"queue": queue, "reason": reason, "exchange": ""}
    return {"x-death": [record]} | {f"x-{w}-death-{k}": v for w in ("first", "last") for k, v in parts.items()}


def bury(world, bodies, queue="jobs", reason="rejected", into=None, **headers):
    world.amqp.publish_many(into or f"{queue}.dlq", bodies, headers=death(queue, reason) | headers)


def take_all(world, queue):
    """Every ready message, in order. Much faster than `drain` for many."""
    count = world.amqp.ready(queue)
    consumer = world.amqp.consume(queue, prefetch=2000)
    messages = []
    for number in range(1, count + 1):
        messages.append(consumer.next())
        if number % 500 == 0 or number == count:
            consumer.channel.basic_ack(messages[-1].method.delivery_tag, multiple=True)
    consumer.close()
    return messages


def texts(messages):
    return [message.text for message in messages]
