"""From the name of a Queue resource to a queue on a broker."""

from dataclasses import dataclass
from typing import Any

from warren.api.conditions import Reason, ready_condition
from warren.api.default_vhost import vhost_of
from warren.api.resource import Resource
from warren.broker.amqp import Count
from warren.messages.queues import FoundQueue, read_queue
from warren.messages.safety import QueueSettings
from warren.operations.connection import BrokerConnection
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.topology.flow.graph import Flow


@dataclass
class BrokerQueue:
    connection: BrokerConnection
    vhost: str
    name: str
    flow: Flow | None = None
    """Its vhost, where that has just been read for many queues."""
    _found: FoundQueue | None = None

    def in_same_vhost(self, name: str) -> "BrokerQueue":
        return BrokerQueue(self.connection, self.vhost, name)

    def same_as(self, other: "BrokerQueue") -> bool:
        mine, theirs = self.connection.identity.cluster, other.connection.identity.cluster
        return (mine, self.vhost, self.name) == (theirs, other.vhost, other.name)

    async def find(self) -> FoundQueue | None:
        """It is read once. To read it again, make another `BrokerQueue`."""
        if self._found is None:
            management, version = self.connection.management, self.connection.identity.version
            with self.connection.explaining():
                self._found = await read_queue(management, self.vhost, self.name, version, self.flow)
        return self._found

    async def count(self) -> Count:
        with self.connection.explaining():
            async with await self.connection.amqp(self.vhost, "warren") as amqp:
                return await amqp.count(self.name) or Count(0, 0)

    async def require(self) -> FoundQueue:
        found = await self.find()
        if found is None:
            raise Failure(f"There is no queue {self.name!r} in vhost {self.vhost!r}. See what there is: warren status")
        return found

    async def settings(self) -> QueueSettings:
        return (await self.require()).settings


async def locate(session: Session, queue: Resource[Any]) -> BrokerQueue:
    """It also finds the RabbitMQ and the vhost of an Exchange."""
    assert queue.broker is not None
    ready = ready_condition(queue.status) or {}
    if ready.get("reason") == Reason.NOT_ALLOWED or (ready.get("reason") == Reason.CONFLICT and not queue.owned):
        raise Failure(f"{queue.ref} does not hold its {queue.ref.kind.lower()} ({ready['reason']}): {ready['message']}")
    broker = await session.broker(queue.broker)
    connection = await session.connect(broker)
    vhost = vhost_of(queue, connection.spec)
    # An owned queue has passed the operator's check, and few users may read a namespace's labels to repeat it.
    if not queue.owned and (refused := await session.refusal(broker, queue.namespace, vhost)):
        raise Failure(refused.message)
    return BrokerQueue(connection, vhost, queue.object_name)
