"""Says what replacing a queue would do, and refuses what could not be finished. It changes nothing."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from warren.api import versions
from warren.api.conditions import Reason
from warren.api.names import is_warrens_exchange
from warren.api.queue import QueueSpec
from warren.api.resource import Resource
from warren.broker.raft import all_members_answer
from warren.broker.snapshot import read_snapshot
from warren.messages.safety import Hazard, Level
from warren.operations.errors import Failure
from warren.operations.replace import checks, readings
from warren.operations.replace.pausing import Pausing
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate
from warren.operations.transfer.running import warnings_of
from warren.topology.flow.graph import Flow
from warren.topology.kinds import expand
from warren.topology.model.desired import DesiredEntity
from warren.topology.model.objects import Entity, Snapshot
from warren.topology.model.parking import REPLACING, Parking, unfinished


@dataclass(frozen=True)
class OldQueue:
    entity: Entity
    ready: int
    consumers: int
    bindings: int
    """Without those that bring back its retries."""


@dataclass(frozen=True)
class Replacement:
    resource: Resource[QueueSpec]
    queue: BrokerQueue
    desired: DesiredEntity
    parking: Parking
    pausing: Pausing
    timeout: float
    old: OldQueue | None = None
    """None if the queue is as the spec has it, and only an earlier run has to be finished."""
    warnings: tuple[str, ...] = ()


def old_queue(desired: DesiredEntity, snapshot: Snapshot) -> Entity | None:
    """The queue on the broker, if RabbitMQ cannot change it into the desired one."""
    found = snapshot.entities.get(desired.key)
    if found and not found.type:
        raise Failure(
            f"RabbitMQ does not say what type {desired.key.name!r} has, as happens while its node is down. "
            "Try again when it is back."
        )
    return found if desired.objection(snapshot) else None


async def prepare(session: Session, resource: Resource[QueueSpec], timeout: float) -> Replacement | None:
    """None if there is nothing to do. `timeout` is the most seconds that any one wait may take."""
    queue = await locate(session, resource)
    connection, management = queue.connection, queue.connection.management
    connection.require_policymaker("Replacing a queue reads the vhost's shovels and writes a policy")
    facts = connection.identity.facts(connection.ref, connection.spec, management.endpoint.username, queue.vhost)
    if (desired := expand(resource, facts).main) is None:
        raise Failure(f"{resource.ref} is not valid: {'; '.join(map(str, resource.problems))}")
    with connection.explaining():
        snapshot = await read_snapshot(management, queue.vhost, types=())
        old, pausing = old_queue(desired, snapshot), Pausing(session, resource, timeout)
        has_begun = REPLACING in resource.annotations or unfinished(snapshot, desired.key) is not None
        if not has_begun:
            if old is None:
                return None
            await _check_start(resource, queue, pausing)
        await pausing.find(queue)
        now, later = Flow(snapshot, facts.version), await checks.forecast(resource, facts, snapshot, desired.entity)
        parking = Parking(desired.entity, checks.expiry_route(queue.name, now, later.flow))
        if old is None:
            return Replacement(resource, queue, desired, parking, pausing, timeout)
        count = await queue.count()
        hazards = [
            checks.of_emptying(await queue.settings()),
            *checks.hazards(parking, now, later, await _backlog(queue, parking, later.flow)),
            *[each async for each in _hazards_of_the_moment(queue, old, count.consumers)],
            *await readings.publishers_by_name(queue),
        ]
    bindings = sum(not is_warrens_exchange(binding.source) for binding in parking.bindings(snapshot))
    found = OldQueue(old, count.ready, count.consumers, bindings)
    warnings = tuple(warnings_of(hazards, force=False))
    return Replacement(resource, queue, desired, parking, pausing, timeout, found, warnings)


async def _check_start(resource: Resource[QueueSpec], queue: BrokerQueue, pausing: Pausing) -> None:
    if (reason := await pausing.current_reason()) != Reason.MISMATCH:
        remedy = "See: warren status"
        raise Failure(f"{resource.ref} is {reason}, and only a Queue that is Mismatch can be replaced. {remedy}")
    await refuse_under_alarm(queue)


async def refuse_under_alarm(queue: BrokerQueue) -> None:
    if alarm := await readings.alarm(queue):
        raise Failure(f"{alarm} No message could be moved, so try again when that has ended.")


async def _backlog(queue: BrokerQueue, parking: Parking, later: Flow) -> checks.Backlog:
    """It includes what an earlier run has parked. The size takes seconds to read, so it is read only for a limit."""
    places = (queue, queue.in_same_vhost(parking.queue.key.name))
    messages = sum([(await each.count()).ready for each in places])
    if not any(limit.key == "max-length-bytes" for limit in later.settings(queue.name).length_limits):
        return checks.Backlog(messages)
    sizes = [await readings.ready_bytes(each) for each in places]
    return checks.Backlog(messages, None if None in sizes else sum(filter(None, sizes)))


async def _hazards_of_the_moment(queue: BrokerQueue, old: Entity, consumers: int) -> AsyncIterator[Hazard]:
    connection = queue.connection
    can_ask = old.type == "quorum" and versions.SHOWS_QUEUE_MEMBERS.include(connection.identity.version)
    if can_ask and not await all_members_answer(connection.management, queue.vhost, [queue.name]):
        yield checks.never(f"Not all members of {queue.name!r} answer. Try again when all of its nodes are up.")
    if consumers and (await queue.settings()).single_consumer:
        cause = f"{queue.name!r} delivers to a single active consumer, so that one has to empty it within --timeout."
        yield Hazard(Level.ASK, f"{cause} To have the messages moved instead, stop its consumers first.")
