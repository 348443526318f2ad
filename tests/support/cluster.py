"""Three RabbitMQ nodes on loopback, whose links to each other can be broken without root.

Each node has a port mapper of its own. In it, the other nodes are registered under the port of a proxy, so
every direction of every link runs through a proxy that we control.
"""

import contextlib
import itertools
import re
import secrets
import socket
import struct

from tests.support import TcpProxy, eventually
from warren.sandbox import RabbitMQ
from warren.sandbox.ports import LOOPBACK, is_listening
from warren.sandbox.rabbitmq import LINK_PLUGINS


class Cluster:
    """`amqp` and `management` are load balancers in front of all nodes."""

    def __init__(self, stack: contextlib.ExitStack):
        names = ["rabbit1", "rabbit2", "rabbit3"]
        config = [
            "cluster_name = three-nodes",  # Or a federation link would have another upstream queue on each node.
            "cluster_formation.peer_discovery_backend = classic_config",
            *(f"cluster_formation.classic_config.nodes.{name[-1]} = {name}@localhost" for name in names),
        ]
        shared = {"config": config, "cookie": secrets.token_hex(16), "password": f"pw{secrets.token_hex(8)}"}
        shared["plugins"] = LINK_PLUGINS
        self.nodes = [stack.enter_context(contextlib.closing(RabbitMQ(node=name, **shared))) for name in names]
        self._links = {}
        for caller, callee in itertools.permutations(self.nodes, 2):
            link = stack.enter_context(TcpProxy(f"tcp://{LOOPBACK}:{callee.distribution_port}"))
            self._links[caller, callee] = link
            stack.enter_context(_register(caller, callee.node.partition("@")[0], link.port))
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.wait()
        eventually(self.is_whole, 180)
        self.amqp = stack.enter_context(TcpProxy(*(node.amqp_url for node in self.nodes)))
        self.management = stack.enter_context(TcpProxy(*(node.management_url for node in self.nodes)))

    def links_of(self, node):
        return [link for ends, link in self._links.items() if node in ends]

    def is_whole(self):
        with contextlib.suppress(OSError):
            return all(
                sum(peer["running"] for peer in node.api.get("nodes", columns="name,running")) == 3
                for node in self.nodes
            )

    def queue_identities(self):
        """The random id that Raft gave each quorum queue at its creation, by `<vhost>_<name>`."""
        listing = "[{atom_to_list(N), U} || {N, U} <- ra_directory:list_registered(quorum_queues)]."
        output = self.nodes[0].ctl("eval", listing)
        return dict(re.findall(r'\{"([^"]+)",\s*<<"([^"]+)">>\}', output))


def _register(node, name, port):
    """Tell a node's port mapper that `name` listens on `port`, for as long as the returned socket is open."""
    node.epmd.start()
    node.epmd.wait_until(lambda: is_listening(node.epmd_port))
    # ALIVE2_REQ of the distribution protocol: a normal node, TCP, version 6.
    request = struct.pack("!cHBBHHH", b"x", port, 77, 0, 6, 6, len(name)) + name.encode() + b"\0\0"
    registration = socket.create_connection((LOOPBACK, node.epmd_port))
    registration.sendall(struct.pack("!H", len(request)) + request)
    assert registration.recv(6)[1] == 0, f"The port mapper refused {name}"
    return registration
