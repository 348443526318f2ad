"""What an application does over AMQP 1.0, with Apache Qpid Proton."""

import contextlib
import uuid
from urllib.parse import quote

from proton import Delivery, Message, symbol, ulong
from proton.utils import BlockingConnection

_PUBLISHERS_FIELDS = (
    *("id", "correlation_id", "address", "subject", "reply_to", "content_type", "creation_time", "expiry_time"),
    *("group_id", "group_sequence", "reply_to_group_id", "properties", "body", "inferred", "durable", "priority"),
)


def rich(number, body=None):
    """A message with all that AMQP 0-9-1 has no room for."""
    message = Message(
        id=ulong(number),
        correlation_id=b"\xff\x00",
        address="somewhere",
        subject=f"subject {number}",
        reply_to="elsewhere",
        content_type="text/plain",
        creation_time=1_700_000_000.5,
        expiry_time=4_000_000_000.0,
        group_id="g",
        group_sequence=number,
        reply_to_group_id="r",
        durable=True,
        priority=4,
        properties={"tenant": "acme", "kind": symbol("k"), "big": ulong(2**63), "ref": uuid.UUID(int=7)},
        annotations={symbol("x-opt-mine"): ulong(5)},
        body=str(number).encode() if body is None else body,
    )
    message.inferred = isinstance(message.body, bytes)  # Bytes are a data section, and all else a value.
    return message


def content(message):
    """All that its publisher set, with the types."""
    received = Message()
    received.decode(message.encode())
    fields = {name: getattr(received, name) for name in _PUBLISHERS_FIELDS}
    fields["body"] = bytes(fields["body"]) if isinstance(fields["body"], memoryview) else fields["body"]
    fields["correlation_id"] = bytes(fields["correlation_id"] or b"")
    return {name: repr(value) for name, value in fields.items()} | {"own": repr(received.annotations["x-opt-mine"])}


@contextlib.contextmanager
def connected(world, user=None, password=None):
    connection = BlockingConnection(
        world.rabbitmq.amqp_url,
        timeout=60,
        user=user or world.rabbitmq.username,
        password=password or world.rabbitmq.password,
        virtual_host=f"vhost:{world.vhost}",
        allowed_mechs="PLAIN",
        allow_insecure_mechs=True,
    )
    try:
        yield connection
    finally:
        connection.close()


def publish(world, messages, *, queue=None, exchange=None, key=""):
    with connected(world) as connection:
        address = f"/queues/{quote(queue, safe='')}" if queue else f"/exchanges/{exchange}/{quote(key, safe='')}"
        sender = connection.create_sender(address)
        for message in messages:
            sender.send(message)


def take(world, queue, count, outcome=Delivery.ACCEPTED):
    with connected(world) as connection:
        receiver = connection.create_receiver(f"/queues/{quote(queue, safe='')}", credit=0)
        messages = []
        for _ in range(count):
            messages.append(receiver.receive())
            receiver.settle(outcome)
        receiver.close()
    return messages


def give_back(world, queue, count):
    """Receive this many, and requeue them in their order."""
    with connected(world) as connection:
        receiver = connection.create_receiver(f"/queues/{quote(queue, safe='')}", credit=0)
        for _ in range(count):
            receiver.receive()
        for _ in range(count):
            receiver.settle(Delivery.RELEASED)
        receiver.close()
