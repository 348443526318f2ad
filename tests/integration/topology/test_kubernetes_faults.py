"""The operator outlives trouble with the API server."""

import os
import re
import signal
import sys

from tests.support import TcpProxy, eventually, resource
from warren.sandbox import Operator


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def through(world, proxy):
    return Operator(world.plane.write_kubeconfig(world.id, token=world.plane.operator_token, server=proxy.url))


# The same program, except that SIGUSR1 collects garbage and prints how many TLS connections are left.
COUNTING = """
import asyncio.sslproto, gc, signal, warren.cli.main
def count(*_):
    gc.collect()
    held = [each for each in gc.get_objects() if type(each) is asyncio.sslproto.SSLProtocol]
    print("closed connections:", sum(each._transport is None for each in held), "of", len(held))
signal.signal(signal.SIGUSR1, count)
warren.cli.main.main()
"""


def test_connections_that_were_refused_are_freed(world):
    world.operator.stop()
    with TcpProxy(world.plane.url) as proxy:
        operator = through(world, proxy)
        operator.process.command[:3] = [sys.executable, "-c", COUNTING]

        def counts():
            return re.findall(r"closed connections: (\d+) of (\d+)\n", operator.process.output())

        def holds_only_open_connections():
            answered = len(counts())
            os.kill(operator.pid, signal.SIGUSR1)
            closed, held = eventually(lambda: counts()[answered])  # Another signal would interrupt the count.
            return int(closed) == 0 < int(held)

        with operator:
            world.settle(queue("jobs"))
            proxy.refuse()
            eventually(lambda: re.search("will retry: GET .*/queues", operator.process.output()))
            proxy.heal()
            world.settle(queue("jobs", deliveryLimit=1))
            eventually(holds_only_open_connections)
