"""One RabbitMQ node in memory, with the methods of the sandbox's."""

import secrets
from types import SimpleNamespace

from tests.support.memory.amqp import AmqpConnection
from tests.support.memory.http import DirectEndpoint
from tests.support.memory.management import ManagementApi
from warren.sandbox.management import Management
from warren.sandbox.ports import LOOPBACK
from warren.topology.kinds import accounts


class RabbitMQ:
    version = "4.3"
    username = "admin"

    def __init__(self, network):
        self._network, self.loop = network, network.timeline.servers
        self.password = f"pw{secrets.token_hex(8)}"
        self.amqp_port, self.management_port = network.free_port(), network.free_port()
        self.amqp_url = f"amqp://{LOOPBACK}:{self.amqp_port}"
        self.management_url = f"http://{LOOPBACK}:{self.management_port}"
        self.api = Management(self.management_url, self.username, self.password)
        self.api.endpoint = DirectEndpoint(self.management_url, self.api.endpoint.authorization, network=network)
        self.connections, self.clients, self.log = [], set(), []
        self.server = SimpleNamespace(running=False, output=lambda: "\n".join(self.log))
        self.reset()

    def start(self):
        self._network.listen(self.management_port, ManagementApi(self))
        self._network.listen(self.amqp_port, lambda: AmqpConnection(self))
        self.server.running = True

    def kill(self):
        self._network.unlisten(self.management_port)
        self._network.unlisten(self.amqp_port)
        self.server.running = False

    def reset(self):
        """Come back at the same address with no data, as after the loss of a volume."""
        self.kill()
        login = {"password_hash": accounts.hashed(self.password, b"salt"), "hashing_algorithm": accounts.HASHING}
        self.users = {self.username: {"name": self.username, "tags": ["administrator"], "limits": {}, **login}}
        self.vhosts, self.global_parameters = {}, {}
        self.start()
        self.api.put("global-parameters", "internal_cluster_id", value=f"rabbitmq-cluster-id-{secrets.token_hex(8)}")
        self.api.put("vhosts", "/")

    def logs_in(self, name, password):
        user = self.users.get(name)
        return user is not None and accounts.has_password(user["password_hash"], user["hashing_algorithm"], password)
