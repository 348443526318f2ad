"""Kubernetes, RabbitMQ, the network and the time in memory, for running the real operator in the test's process.

The fixtures are in tests/controllers/conftest.py. tests/integration/contracts holds these servers to the real ones.
"""

import contextlib
import json
import logging
import os
from unittest import mock

from tests.support import waiting, world
from tests.support.memory.amqp import Amqp
from tests.support.memory.kubernetes import OPERATOR_TOKEN, ControlPlane
from tests.support.memory.network import Network, PikaServices
from tests.support.memory.operator import LogByOperator, Operator
from tests.support.memory.proxies import HttpProxy, TcpProxy
from tests.support.memory.rabbitmq import RabbitMQ
from tests.support.memory.timeline import Timeline
from warren import clock


class World(world.World):
    def amqp_client(self, uri):
        return Amqp(self.rabbitmq, uri)

    def compact(self):
        self.plane.compact()

    def run(self, coroutine):
        return self.kube.endpoint.network.run(coroutine)

    def close(self):
        """Its servers end with the test, so there is nothing to tidy."""


class Memory:
    """Makes servers, proxies and operators that share one network and one virtual time."""

    def __init__(self, directory, stack):
        self.time = Timeline()
        self._network, self._stack = Network(self.time), stack
        self._kubeconfig = directory / "kubeconfig"
        stack.enter_context(clock.given(self.time.clock))
        stack.enter_context(waiting.on(self.time))
        stack.enter_context(mock.patch("pika.adapters.asyncio_connection._AsyncioIOServicesAdapter", PikaServices))
        stack.enter_context(mock.patch.dict(os.environ, KUBECONFIG=str(self._kubeconfig)))
        stack.enter_context(_logging_by_operator())
        stack.callback(self._stop_servers)
        self._servers = []

    def control_plane(self):
        return ControlPlane(self._network)

    def rabbitmq(self):
        return RabbitMQ(self._network)

    def http_proxy(self, url):
        return HttpProxy(self._network, url)

    def tcp_proxy(self, url):
        return TcpProxy(self._network, url)

    def operator(self, url, **options):
        """A running operator for the API server, or the proxy, at `url`. It is killed when the test ends."""
        return self._stack.enter_context(Operator(self._network, self.context(url), **options))

    def context(self, url):
        """The name of a kubeconfig context that leads there."""
        self._servers += [url] if url not in self._servers else []
        config = {
            "current-context": self._servers[0],
            "clusters": [{"name": each, "cluster": {"server": each}} for each in self._servers],
            "contexts": [{"name": each, "context": {"cluster": each, "user": "warren"}} for each in self._servers],
            "users": [{"name": "warren", "user": {"token": OPERATOR_TOKEN}}],
        }
        self._kubeconfig.write_text(json.dumps(config))
        return url

    def run(self, coroutine):
        """Like `asyncio.run`, for the operator's clients."""
        return self._network.run(coroutine)

    def _stop_servers(self):
        servers = self.time.servers
        waiting.eventually(servers.start(_nothing()).done, interval=0.01)
        servers.close()


async def _nothing():
    pass


@contextlib.contextmanager
def _logging_by_operator():
    """At the levels of `warren run`."""
    handler, levels = LogByOperator(), {"warren": logging.INFO, "pika": logging.CRITICAL, "kopf": logging.ERROR}
    logging.root.addHandler(handler)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        for name in levels:
            logging.getLogger(name).setLevel(logging.NOTSET)
