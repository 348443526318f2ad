"""Which queue of the old RabbitMQ is emptied into which of the new one, and what has no way there."""

import secrets
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from warren.api.kinds import BROKER, EXCHANGE, QUEUE, SUPER_STREAM, Kind
from warren.api.resource import Ref, Resource, is_kind
from warren.api.syntax import is_name, is_namespace
from warren.broker.errors import NotFound, Refused
from warren.broker.snapshot import read_structure
from warren.messages.exchange import PREFIX, declare_exclusive_queue
from warren.operations.connection import BrokerConnection
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate
from warren.topology.flow.graph import Flow
from warren.topology.kinds import wait_queues
from warren.topology.model.objects import Key
from warren.topology.policies.definition import dead_letter_queue


class Route(NamedTuple):
    source: BrokerQueue
    target: BrokerQueue

    @property
    def place(self) -> tuple[str, str]:
        return self.source.vhost, self.source.name


@dataclass(frozen=True)
class Ends:
    old: BrokerConnection
    new: BrokerConnection
    declared: dict[str, set[str]]
    """By vhost: the queues that resources declare on the new RabbitMQ, with those for dead and unroutable messages."""
    notes: list[str]
    sees_all: bool
    """False if the user may not list resources in every namespace."""

    async def routes(self, vhost: str) -> list[Route]:
        """A wait queue comes before its queue, so that a retry which falls due meanwhile is found there."""
        with self.old.explaining():
            old = Flow(await read_structure(self.old.management, vhost), self.old.identity.version)
        with self.new.explaining():
            new = Flow(await read_structure(self.new.management, vhost), self.new.identity.version)
        waits, pairs = wait_queues.by_queue(old.snapshot), {}
        for name in sorted(self.declared[vhost]):
            for wait in (each.key.name for each in waits.get(Key("queue", name), ())):
                # In the wait queue of the same name, a message keeps its place among the retries.
                pairs[wait] = wait if new.queue(wait) else name
            if (found := old.queue(name)) and found.type != "stream":
                pairs[name] = name
        return [
            Route(BrokerQueue(self.old, vhost, source, old), BrokerQueue(self.new, vhost, target, new))
            for source, target in pairs.items()
        ]


def _broker_ref(text: str, namespace: str) -> Ref:
    given, slash, name = text.rpartition("/")
    if not is_name(name) or (slash and not is_namespace(given)):
        raise Failure(f"{text!r} does not name a Broker. Give NAME, or NAMESPACE/NAME.")
    return Ref(BROKER.name, given or namespace, name)


def _queues_of(resource: Resource[Any]) -> set[str]:
    names: list[str | None] = []
    if is_kind(resource, QUEUE):
        stated = resource.spec and dead_letter_queue(resource.object_name, resource.spec)
        names = [resource.object_name, stated or resource.status.get("deadLetterQueue")]
    elif is_kind(resource, EXCHANGE) and resource.spec:
        names = [resource.spec.unroutable_queue]
    return set(filter(None, names))


async def find_ends(session: Session, old_name: str, new_name: str) -> Ends:
    """Each is a Broker's name, or NAMESPACE/NAME. It changes nothing."""
    brokers = [await session.broker(_broker_ref(name, session.namespace)) for name in (old_name, new_name)]
    session.check_overrides(brokers)
    old, new = [await session.connect(broker) for broker in brokers]
    if old.identity.cluster == new.identity.cluster:
        raise _one_rabbitmq(old, new, "Give --from a Broker that names the old RabbitMQ.")
    declared: defaultdict[str, set[str]] = defaultdict(set)
    notes, sees_all = [], True
    kinds: tuple[Kind[Any], ...] = (QUEUE, EXCHANGE, SUPER_STREAM)
    for kind in kinds:
        resources, is_all = await session.all_visible(kind, {session.namespace, new.ref.namespace})
        sees_all &= is_all
        for resource in (each for each in resources if each.broker == new.ref):
            try:
                declared[(await locate(session, resource)).vhost] |= _queues_of(resource)
            except Failure as refusal:
                notes.append(f"Left out: {refusal}")
    if not any(declared.values()):
        raise Failure(f"No Queue is declared on {new.ref}. Give --to the Broker that your resources name.")
    if not sees_all:
        seen = " and ".join(sorted({session.namespace, new.ref.namespace}))
        notes.append(f"You may not list resources across the cluster, so only those in {seen} are drained.")
    present = {vhost: names for vhost, names in sorted(declared.items()) if await _has_vhost(old, vhost)}
    if not present:
        raise Failure(f"{old.ref} has none of the vhosts {', '.join(map(repr, declared))}. Check --from and its login.")
    notes += (f"{old.ref} has no vhost {vhost!r}." for vhost in declared if vhost not in present)
    if await _share_their_amqp_port(old, new, next(iter(present))):
        raise _one_rabbitmq(old, new, "Check the amqpUrl of each.")
    return Ends(old, new, present, notes, sees_all)


def _one_rabbitmq(old: BrokerConnection, new: BrokerConnection, remedy: str) -> Failure:
    return Failure(f"{old.ref} and {new.ref} lead to the same RabbitMQ. {remedy}")


async def _has_vhost(connection: BrokerConnection, vhost: str) -> bool:
    with connection.explaining():
        try:
            await connection.management.rows("policies", vhost)
        except NotFound:
            return False
    return True


async def _share_their_amqp_port(old: BrokerConnection, new: BrokerConnection, vhost: str) -> bool:
    """As when only managementUrl was edited. Messages would go round for ever."""
    name = PREFIX + secrets.token_hex(6)
    with new.explaining(), old.explaining():
        async with await new.amqp(vhost, "warren") as there, await old.amqp(vhost, "warren") as here:
            await declare_exclusive_queue(await there.channel(), name)
            try:
                return await here.count(name) is not None
            except Refused as refusal:
                return "RESOURCE_LOCKED" in str(refusal) or "exclusive" in str(refusal)
