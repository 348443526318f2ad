"""Replaying, dropping and moving messages. A job is prepared, may be counted, and is then run."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warren.messages import safety
from warren.messages.headers import Delivery, Purpose, as_text
from warren.messages.progress import Outcome, Progress
from warren.messages.safety import Hazard, Reading
from warren.messages.selection import Selection
from warren.messages.target import CannotKeepKeys, Send
from warren.messages.transfer import Discard, Inspect
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer import retries
from warren.operations.transfer.letters import DeadLetters
from warren.operations.transfer.queues import BrokerQueue, locate
from warren.operations.transfer.running import (
    Watch,
    changes,
    not_sent,
    passed_over,
    run_transfer,
    sending_to,
    target_hazards,
    unwatched,
    warnings_of,
)
from warren.wording import counted

_MOST_REPEATS = 3
"""For the messages that came out of turn."""


class Verb(NamedTuple):
    do: str
    doing: str
    did: str


REPLAY = Verb("replay", "Replaying", "Replayed")
MOVE = Verb("move", "Moving", "Moved")
DROP = Verb("drop", "Dropping", "Dropped")


@dataclass(frozen=True)
class Settings:
    limit: int | None = None
    rate: float | None = None
    force: bool = False
    keep_key: bool = True
    takes_retries: bool = True
    """Whether a move also empties the source's wait queues, and waits for the messages that the source delays."""


class Preparation(NamedTuple):
    warnings: list[str]
    """What the user should agree to, unless there is nothing to send."""
    ready: int
    other_consumers: int


@dataclass(frozen=True)
class Result:
    progress: Progress
    remaining: int | None
    """Ready in the source afterwards. None if that could not be read."""
    notes: list[str]
    problem: str | None
    """Why some of the selected messages stay, with the remedy."""
    complete: bool


@dataclass(frozen=True)
class Job:
    verb: Verb
    source: BrokerQueue
    selection: Selection
    settings: Settings
    target: BrokerQueue | str | None = None
    """A queue, an exchange in the source's vhost, or None to discard the messages."""
    wait_queues: list[BrokerQueue] = field(default_factory=list)
    others: str = ""
    """What sets apart the messages of a shared queue that the job is not about."""
    body: bytes | None = None
    """A mended body, to send in place of the message's own."""

    @property
    def target_name(self) -> str | None:
        return self.target.name if isinstance(self.target, BrokerQueue) else self.target

    def describe(self, count: int) -> str:
        to = f" {'through exchange' if isinstance(self.target, str) else 'to'} {self.target_name!r}"
        return f"{counted(count, 'message')} from {self.source.name!r}{to if self.target else ''}"

    @property
    def _takes_all(self) -> bool:
        return not (self.selection.is_partial or self.settings.limit)

    @property
    def _counts_by_reading(self) -> bool:
        return self.selection.is_partial or self.selection.source is not None

    async def prepare(self, *, only_count: bool = False) -> Preparation:
        """Raises `Failure` where the job, or counting it, could destroy a message. It changes nothing."""
        reading = Reading.ALL if self._takes_all else Reading.SOME
        if only_count and self._counts_by_reading:
            reading = Reading.INSPECT
        counts = [await queue.count() for queue in (self.source, *self.wait_queues)]
        hazards: list[Hazard | None] = [
            safety.check_reading(await self.source.settings(), reading, counts[0].consumers, sending=bool(self.target))
        ]
        if isinstance(self.target, BrokerQueue):
            hazards += await target_hazards(self.target, self.settings.keep_key)
        ready = sum(count.ready for count in counts)
        return Preparation(warnings_of(hazards, self.settings.force), ready, counts[0].consumers)

    async def counts_for_free(self) -> bool:
        """Whether counting charges no message an attempt."""
        return not self._counts_by_reading or (await self.source.settings()).delivery_limit is None

    async def count(self, watch: Watch = unwatched) -> Result:
        """How many messages `run` would take now, in `progress.done`. Every message stays."""
        limit, total = self.settings.limit, Progress()
        for queue in (*self.wait_queues, self.source):
            if self._counts_by_reading:
                action = Inspect(lambda _: None)
                total.add(await run_transfer(queue, "Counting", self.selection, action, limit=limit, watch=watch))
            else:
                ready = (await queue.count()).ready
                total.add(Progress(total=ready, done=ready))
            if total.ended_early:
                break
        if self.verb is MOVE and self._takes_all and (await self.source.settings()).retry_delay:
            total.done += await retries.count_waiting(self.source) or 0
        total.done = min(total.done, limit or total.done)
        return await self._result(total)

    async def run(self, watch: Watch = unwatched, agreed: Progress | None = None, most: int | None = None) -> Result:
        """Messages that arrive while a question is open are not what the user agreed to.

        To leave them, give the progress of `count` as `agreed`, or else `most`: how many were ready at the time.
        """
        job = replace(self, settings=replace(self.settings, limit=agreed.done)) if agreed else self
        total = Progress()
        if not agreed or agreed.done:
            await job._take_what_is_ready(total, watch, agreed.total if agreed else most)
        for _ in range(_MOST_REPEATS):
            if self.verb is MOVE and self._takes_all and total.out_of_turn and total.complete:
                most, total.out_of_turn = total.out_of_turn, 0
                await self._take_what_is_ready(total, watch, most)
        waiting = await self._take_retries(total, watch) if self.verb is MOVE and not total.ended_early else 0
        return await self._result(total, waiting)

    async def _take_what_is_ready(self, total: Progress, watch: Watch, most: int | None = None) -> None:
        # The wait queues come first, so a retry that falls due meanwhile is found in the source.
        for queue in (*self.wait_queues, self.source):
            limit = self.settings.limit and self.settings.limit - total.done
            if limit == 0 or total.ended_early:
                return
            if queue is self.source or (await queue.count()).ready:
                async with self._action() as action:
                    title, rate = self.verb.doing, self.settings.rate
                    total.add(
                        await run_transfer(
                            queue,
                            title,
                            self.selection,
                            action,
                            limit=limit,
                            rate=rate,
                            total=most,
                            body=self.body,
                            watch=watch,
                        )
                    )

    def _action(self) -> contextlib.AbstractAsyncContextManager[Send | Discard]:
        if self.target is None:
            return contextlib.nullcontext(Discard())
        if isinstance(self.target, str):
            return sending_to(self.source, Purpose.REROUTE, keep_key=True, force=True, exchange=self.target)
        purpose = Purpose.MOVE if self.verb is MOVE else Purpose.REPLAY
        return sending_to(self.target, purpose, keep_key=self.settings.keep_key, force=self.settings.force)

    async def _take_retries(self, total: Progress, watch: Watch) -> int | None:
        """Returns how many still wait, or None if that is unknown."""
        delay = (await self.source.settings()).retry_delay
        if (
            not (self._takes_all and self.settings.takes_retries)
            or not (delay or self.wait_queues)
            or not total.complete
        ):
            return 0
        waiting, before = retries.Waiting(self.source, self.wait_queues, delay), total.done
        while total.complete:
            async with watch("Waiting for retries", waiting, None):
                some_are_ready = await waiting.until_some_are_ready(total.done - before)
            total.add(waiting.progress)
            if not some_are_ready:
                break
            waiting.progress.waiting, total.out_of_turn = None, 0
            await self._take_what_is_ready(total, watch)
        return waiting.left

    async def _result(self, progress: Progress, waiting: int | None = 0) -> Result:
        try:
            remaining: int | None = (await self.source.count()).ready
        except Failure:
            remaining = None
        left_alone = {self.others: progress.foreign, "still match no binding": progress.unroutable}
        notes = [f"Left alone: {counted(count, 'message')} that {why}." for why, count in left_alone.items() if count]
        if self.verb is MOVE and not self._takes_all and (await self.source.settings()).retry_delay:
            notes.append(f"Messages that {self.source.name!r} delays for a retry were not considered.")
        problem = self._problem(progress, waiting)
        complete = progress.complete and not (progress.out_of_turn or progress.dead_lettered) and waiting == 0
        return Result(progress, remaining, notes + changes(progress), problem, complete)

    def _problem(self, progress: Progress, waiting: int | None) -> str | None:
        source, rest = self.source.name, f"The rest are still in {self.source.name!r}"
        if isinstance(progress.failure, CannotKeepKeys) and not progress.done:
            remedy = f"give --no-keep-key, which makes {self.target_name!r} the key"
            return f"Nothing was {self.verb.did.lower()}. {progress.failure}, or {remedy}."
        if progress.failure:
            copies = " Messages that were in flight may now be in both queues."
            cause = self.source.connection.explain(progress.failure).rstrip(".")
            return f"{cause}. {rest}.{copies if self.target and progress.selected else ''}"
        if progress.outcome is Outcome.FULL:
            return (
                f"{self.target_name!r} is full. {rest}: run this again when there is room, or slow it down with --rate."
            )
        if progress.outcome is Outcome.STOPPED:
            return None
        if stayed := not_sent(progress):
            return f"Left in {source!r}: {'; '.join(stayed)}. Take such messages with a consumer of your own."
        if stayed := passed_over(progress):
            return f"Left in {source!r}: {'; '.join(stayed)}. Run this again."
        if waiting != 0:
            some = counted(waiting, "message") if waiting else "an unknown number of messages"
            return f"{source!r} still has {some} waiting for a retry or a dead-letter route. Run this again later."
        if progress.dead_lettered:
            return f"Some messages are now dead letters of {source!r}. Take them from its dead-letter queue."
        if (self.selection.ids or self.selection.exactly) and not progress.done and not progress.unroutable:
            return f"No message in {source!r} has that --id and meets the other options."
        return None


async def replay_of(letters: DeadLetters, settings: Settings) -> Job:
    """Dead letters go back to their own queue alone, and unroutable messages through their exchange again."""
    queue, origin = letters.queue, letters.origin
    if not letters.are_unroutable:
        return Job(REPLAY, queue, letters.selection, settings, queue.in_same_vhost(origin), others=letters.others)
    if not settings.keep_key:
        raise Failure("An exchange routes by the routing key, so leave out --no-keep-key.")
    router = (await queue.require()).flow.router
    if (exchange := router.exchange(origin)) is None or exchange.internal:
        why = "is internal, so nothing can publish to it" if exchange else "does not exist on the broker"
        raise Failure(f"Exchange {origin!r} {why}. Send the messages to a queue with: warren move {queue.name} QUEUE")

    def is_routable(message: Delivery) -> bool:
        route = router.route(origin, as_text(message.routing_key), dict(message.headers))
        # Only RabbitMQ knows the way through a plugin's exchange. What matches nothing there comes back.
        return bool(route.unknown or (route.queues | route.maybe) - {queue.name})

    selection = replace(letters.selection, is_routable=is_routable)
    return Job(REPLAY, queue, selection, settings, origin, others=letters.others)


def drop_of(letters: DeadLetters, settings: Settings) -> Job:
    return Job(DROP, letters.queue, letters.selection, settings, others=letters.others)


async def move_between(source: BrokerQueue, target: BrokerQueue, selection: Selection, settings: Settings) -> Job:
    """The two may be on different RabbitMQs. The source's waiting retries move too."""
    if source.same_as(target):
        raise Failure(f"FROM and TO are both the queue {source.name!r}. Name two different queues.")
    wait_queues = await retries.wait_queues_of(source) if settings.takes_retries else []
    return Job(MOVE, source, selection, settings, target, [each for each in wait_queues if not each.same_as(target)])


async def move_by_name(session: Session, source: str, target: str, selection: Selection, settings: Settings) -> Job:
    """Each is a Queue resource. One may instead be a queue in the other's vhost."""
    queues = [await session.find_queue(name) for name in (source, target)]
    start, end = [await locate(session, queue) if queue else None for queue in queues]
    known = start or end
    if known is None:
        raise await session.no_such_queue(target)
    return await move_between(
        start or known.in_same_vhost(source), end or known.in_same_vhost(target), selection, settings
    )
