"""From `emails` or `exchange/orders` to the queue that holds its dead letters, or its unroutable messages."""

from dataclasses import dataclass, replace

from warren.api.kinds import EXCHANGE
from warren.api.names import DEAD_LETTER_SUFFIX
from warren.api.syntax import is_name
from warren.messages.selection import Selection
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate

EXCHANGE_PREFIX = "exchange/"


@dataclass(frozen=True)
class DeadLetters:
    queue: BrokerQueue
    """Where they are."""
    origin: str
    """The name on the broker of the queue or exchange that they come from."""
    selection: Selection
    are_unroutable: bool = False

    @property
    def noun(self) -> str:
        return "unroutable message" if self.are_unroutable else "dead letter"

    @property
    def others(self) -> str:
        """What sets apart the other messages of a shared queue."""
        return f"{'were not published to' if self.are_unroutable else 'did not die in'} {self.origin!r}"

    async def delivery_limit(self) -> int | None:
        """That of the queue in which they died."""
        if self.are_unroutable:
            return None
        limit = (await self.queue.require()).flow.settings(self.origin).delivery_limit  # The vhost is read only once.
        return int(limit.value) if limit else None


async def find_dead_letters(
    session: Session, name: str, selection: Selection, from_queue: str | None = None
) -> DeadLetters:
    """`from_queue` is a queue on the broker to read instead of the one that the resource names."""
    if name.lower().startswith(EXCHANGE_PREFIX):
        return await _of_exchange(session, name[len(EXCHANGE_PREFIX) :], selection, from_queue)
    queue = await session.queue(name)
    work_queue = await locate(session, queue)
    found = from_queue or queue.status.get("deadLetterQueue")
    if not found:
        why = "has no dead-letter queue of Warren's" if queue.owned else "names no dead-letter queue in its status yet"
        raise Failure(f"{queue.ref} {why}. If its dead letters end in some queue, name that with --from.")
    if found == work_queue.name:
        raise Failure(f"{found!r} is the Queue's own queue. Give --from the one that its dead letters end in.")
    # In a queue that is named after its source, a message that records no death belongs to that source.
    private = found == work_queue.name + DEAD_LETTER_SUFFIX
    selection = replace(selection, source=work_queue.name, include_without_death=private)
    return DeadLetters(work_queue.in_same_vhost(found), work_queue.name, selection)


async def _of_exchange(session: Session, name: str, selection: Selection, from_queue: str | None) -> DeadLetters:
    exchange = await session.find(EXCHANGE, session.namespace, name) if is_name(name) else None
    if exchange is None:
        raise Failure(
            f"There is no Exchange {name!r} in namespace {session.namespace}. Check the name and --namespace."
        )
    found = from_queue or (exchange.spec and exchange.spec.unroutable_queue)
    if not found:
        raise Failure(
            f"{exchange.ref} has no unroutableQueue. If such messages end in some queue, name that with --from."
        )
    queue = (await locate(session, exchange)).in_same_vhost(found)
    flow = (await queue.require()).flow
    # A message shows the first exchange on its way. So it is another's only if that one also leaves its messages here.
    others = {
        key.name
        for key, entity in flow.snapshot.entities.items()
        if key.kind == "exchange" and (route := flow.unroutable(entity)) and found in route.queues
    }
    selection = replace(selection, other_exchanges=frozenset(others - {exchange.object_name}))
    return DeadLetters(queue, exchange.object_name, selection, are_unroutable=True)
