"""The risks that a vhost's topology and settings show, without a look at any message."""

from collections.abc import Iterator, Mapping

from warren.api.risks import Risk, RiskReason, one_of_each
from warren.topology.flow.cycles import MOST_KEYS
from warren.topology.flow.finding import Finding
from warren.topology.flow.graph import DeadLetters, Flow
from warren.topology.flow.links import LinkFindings
from warren.topology.flow.losses import Intent, Loss, Losses, remedy_for
from warren.topology.flow.settings import Death
from warren.topology.kinds import wait_queues
from warren.topology.model.objects import Entity, Key

_WHICH = {
    None: "Its dead letters",
    Death.REJECTED: "Its rejected messages",
    Death.DELIVERY_LIMIT: "Its messages that reach the delivery limit",
    Death.EXPIRED: "Its expired messages",
    Death.MAXLEN: "Its messages beyond the length limit",
}
_HOW = {Death.DELIVERY_LIMIT: "delivery limit", Death.EXPIRED: "TTL", Death.MAXLEN: "length limit"}


class Findings:
    def __init__(self, flow: Flow, intent: Intent) -> None:
        self.flow = flow
        self._intent = intent
        self._losses = Losses(flow, intent)
        self._links = LinkFindings(flow)
        self._wait_queues = wait_queues.by_queue(flow.snapshot)
        self._found: dict[Key, list[Risk]] = {}
        self._limited: dict[frozenset[str], str | None] = {}

    def of(self, key: Key) -> list[Risk]:
        """The findings on a queue, an exchange or a link, one for each reason."""
        if (found := self._found.get(key)) is None:
            found = self._found[key] = list(one_of_each(finding.risk for finding in self.all_of(key)))
        return found

    def all_of(self, key: Key) -> Iterator[Finding]:
        if entity := self.flow.snapshot.entities.get(key):
            yield from self._of_queue(entity) if key.kind == "queue" else self._of_exchange(entity)
        yield from (each.finding for each in self._links.of(key))

    def is_blocked(self, queue: str, depths: Mapping[str, int]) -> bool:
        """Whether something is known to keep some of this queue's dead letters from their target."""
        reasons = {risk.reason for risk in self.of(Key("queue", queue))}
        if reasons & {RiskReason.DEAD_LETTERS_UNROUTABLE, RiskReason.DEAD_LETTER_CYCLE}:
            return True
        return any(self._is_full(name, depths) for each in self.flow.dead_letters(queue) for name in each.route.queues)

    def _is_full(self, queue: str, depths: Mapping[str, int]) -> bool:
        settings, depth = self.flow.settings(queue), depths.get(queue, 0)
        lengths = (int(limit.value) for limit in settings.length_limits if limit.key == "max-length")
        return settings.refuses_when_full and any(depth >= length for length in lengths)

    def _of_exchange(self, exchange: Entity) -> Iterator[Finding]:
        route = self.flow.unroutable(exchange)
        if route and route.nowhere and not self.flow.router.takes_everything(exchange):
            message = (
                f"Messages that match none of its bindings reach no queue through {self.flow.alternate(exchange)!r}, "
                "so RabbitMQ drops them."
            )
            yield Finding(RiskReason.DEAD_LETTERS_UNROUTABLE, message, "Bind a queue to it, or use unroutableQueue")
        elif route and (found := self._losses.on(route, None)):
            yield _discarded("Messages that match none of its bindings", found)

    def _of_queue(self, queue: Entity) -> Iterator[Finding]:
        name, may_return = queue.key.name, False
        for number, letters in enumerate(self.flow.dead_letters(name)):
            route = letters.route
            yield from self._of_dead_letters(name, letters, in_depth=number < MOST_KEYS)
            may_return = may_return or bool(route.maybe or route.unknown or self.flow.forwarding(route.queues))
        if may_return and (cycle := self._cycle(name)):
            yield cycle
        for wait_queue in self._wait_queues.get(queue.key, ()):
            yield from self._of_wait_queue(name, wait_queue.key.name)
        yield from self._vanishing(queue)

    def _of_wait_queue(self, queue: str, name: str) -> Iterator[Finding]:
        """Warren's own policy sets neither of these, but an operator policy may."""
        settings = self.flow.settings(name)
        if expires := settings.expires:
            how = f"has no consumer, and so is deleted with them by {expires}"
            yield _discarded(_WHICH[Death.REJECTED], Loss(name, how, remedy_for(expires)))
        if settings.refuses_when_full:
            limit = settings.length_limits[0]
            message = f"Its wait queue {name!r} has {limit}. Once that is full, {self._when_full(queue, name)}."
            yield Finding(RiskReason.DEAD_LETTER_LIMIT, message, remedy_for(limit))

    def _of_dead_letters(self, queue: str, letters: DeadLetters, *, in_depth: bool) -> Iterator[Finding]:
        if letters.route.nowhere:
            yield self._unroutable(queue, letters)
        elif in_depth and (found := self._losses.on(letters.route, letters.key)):
            yield _discarded(self._which(queue, letters), found)
        if target := self._first_limited(letters.route.queues):
            yield self._limit(queue, target)

    def _which(self, queue: str, letters: DeadLetters) -> str:
        own_key = letters.key is not None and self.flow.settings(queue).dead_letter_key is None
        return _WHICH[letters.death] + (f" with the routing key {letters.key!r}" if own_key else "")

    def _unroutable(self, queue: str, letters: DeadLetters) -> Finding:
        settings, router = self.flow.settings(queue), self.flow.router
        exchange = settings.dead_letter_exchange or ""
        remedy = "Bind a queue for them, or correct deadLetter"
        if exchange == "":
            cause, remedy = f"there is no queue {letters.key!r}", "Declare it, or set deadLetter.routingKey to a queue"
        elif router.exchange(exchange) is None:
            cause, remedy = f"the exchange {exchange!r} does not exist", "Declare it, and bind a queue to it"
        elif not router.bindings_of(exchange):
            cause = f"they can match no binding: the exchange {exchange!r} has none"
        else:
            key = "" if letters.key is None else f" for the key {letters.key!r}"
            cause = f"no binding of the exchange {exchange!r} leads to one{key}"
        fate = "They pile up in this queue, unseen" if settings.holds_dead_letters else "RabbitMQ drops them"
        message = f"{self._which(queue, letters)} reach no queue, because {cause}. {fate}."
        return Finding(RiskReason.DEAD_LETTERS_UNROUTABLE, message, remedy)

    def _first_limited(self, queues: frozenset[str]) -> str | None:
        if queues not in self._limited:
            limited = (name for name in queues if self.flow.settings(name).refuses_when_full)
            self._limited[queues] = min(limited, default=None)
        return self._limited[queues]

    def _when_full(self, queue: str, target: str) -> str:
        if self.flow.settings(queue).holds_dead_letters:
            return "further dead letters pile up in this queue, unseen"
        if (entity := self.flow.queue(target)) and entity.type == "quorum":
            return "further dead letters enter it all the same, so the limit bounds nothing"
        return "it refuses further dead letters, and RabbitMQ drops them"

    def _limit(self, queue: str, target: str) -> Finding:
        limit, fate = self.flow.settings(target).length_limits[0], self._when_full(queue, target)
        shown = f"{limit.key} {limit.value}" if self._losses.asked(target, limit) else str(limit)
        return Finding(
            RiskReason.DEAD_LETTER_LIMIT,
            f"Its dead-letter queue {target!r} has {shown}. Once that is full, {fate}.",
            "Remove the limit and alert on its depth, or give it overflow: drop-head to discard the oldest",
        )

    def _cycle(self, queue: str) -> Finding | None:
        flow, cycle = self.flow, self._losses.cycle(queue)
        if cycle is None:
            return None
        path = " → ".join([*(f"{hop.queue!r} ({_HOW[hop.death]})" for hop in cycle.hops), repr(queue)])
        last = cycle.hops[-1].queue
        fate = (
            f"holds them in {last!r} for ever"
            if cycle.only_way and flow.settings(last).holds_dead_letters
            else "drops them"
        )
        key = "" if cycle.key is None else f" with the routing key {cycle.key!r}"
        limited = next((hop.queue for hop in cycle.hops if hop.death is Death.DELIVERY_LIMIT), None)
        lift = f". To keep the loop, give {limited!r} deliveryLimit: -1" if limited else ""
        return Finding(
            RiskReason.DEAD_LETTER_CYCLE,
            f"Its dead letters{key} come back to it with no rejection on the way, {path}, so RabbitMQ {fate}.",
            f"Send them to a queue that keeps them. For retries with waits, use retry.delays{lift}",
            only_a_copy=not cycle.only_way,
        )

    def _vanishing(self, queue: Entity) -> Iterator[Finding]:
        name = queue.key.name
        if expires := self.flow.settings(name).expires:
            asked = self._losses.asked(name, expires)
            yield Finding(
                RiskReason.QUEUE_EXPIRES,
                f"RabbitMQ deletes the queue with its messages, and dead-letters none, once it has had no consumer for "
                f"{int(expires.value) / 1000:.10g} s (expires{'' if asked else f', from {expires.source}'}).",
                "Remove expires" if asked and expires.policy else remedy_for(expires),
            )
        elif queue.auto_delete and name in self._intent.scaled_to_zero:
            yield Finding(
                RiskReason.QUEUE_EXPIRES,
                "The queue is auto-delete and its Worker may scale to zero. RabbitMQ then deletes it with its "
                "messages.",
                "Give the Worker minReplicas: 1, or use a queue that is not auto-delete",
            )


def _discarded(which: str, loss: Loss) -> Finding:
    return Finding(RiskReason.DEAD_LETTERS_DISCARDED, f"{which} go to {loss.queue!r}, which {loss.how}.", loss.remedy)
