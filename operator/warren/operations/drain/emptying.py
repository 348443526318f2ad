"""Moves messages along every route, round after round, until the old queues have stayed empty."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import NamedTuple

from warren import clock
from warren.api.kinds import BROKER
from warren.api.left_behind import DRAINED, drained_mark, left_behind_on
from warren.broker.depth import read_listed
from warren.kube.client import resource_path
from warren.kube.errors import KubeError
from warren.messages.progress import Outcome, Progress
from warren.messages.selection import Selection
from warren.operations.connection import explain
from warren.operations.drain.routes import Ends, Route
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.jobs import Job, Settings, move_between
from warren.operations.transfer.running import Task
from warren.topology.model.records import Location
from warren.wording import counted

EMPTY_SECONDS = 10.0
"""Twice the age that RabbitMQ's count of unacknowledged messages can have."""
_ROUND_SECONDS = 0.5
_ROUTES_MAX_AGE = 30.0
_MIRROR_SECONDS = 0.1

Place = tuple[str, str]
"""A vhost, and a queue of the old RabbitMQ."""


class Holding(NamedTuple):
    route: Route
    ready: int
    others: int | None
    """Unacknowledged, delayed, or on their way to a dead-letter queue. None if RabbitMQ does not know."""
    consumers: int


class Drain:
    """It is a `Task`, with the progress of all its transfers."""

    def __init__(self, session: Session, ends: Ends, settings: Settings) -> None:
        self._session, self._ends = session, ends
        self._settings = replace(settings, takes_retries=False)  # Wait queues have routes of their own.
        self._routes: dict[str, list[Route]] = {}
        self._routes_at = 0.0
        self._transfer: Task | None = None
        self._agreed: set[str] = set()
        self.progress = Progress()
        self.moved: Counter[Place] = Counter()
        self.problems: dict[Place, str] = {}
        """Why a queue is given up. Each further reading could cost the messages in it an attempt."""
        self.unmoved: dict[Place, str] = {}
        """What it never moves, and why: streams, and queues with messages that no resource declares."""
        self.is_empty = False
        """Whether all other queues have been empty for long enough."""

    @property
    def is_stopped(self) -> bool:
        return self.progress.outcome is Outcome.STOPPED

    def stop(self) -> None:
        self.progress.outcome = Outcome.STOPPED
        if self._transfer:
            self._transfer.stop()

    async def look(self) -> list[Holding]:
        """The routes that are not given up, and whose source may hold messages."""
        if not self._routes or clock.monotonic() - self._routes_at > _ROUTES_MAX_AGE:
            self._routes = {vhost: await self._ends.routes(vhost) for vhost in self._ends.declared}
            self._routes_at = clock.monotonic()
        found, old, self.unmoved = [], self._ends.old, {}
        for vhost, routes in self._routes.items():
            with old.explaining():
                listed = await read_listed(old.management, vhost)
                async with await old.amqp(vhost, "warren: drain") as amqp:
                    for route in routes:
                        queue = listed.pop(route.source.name, None)
                        if route.place not in self.problems and (count := await amqp.count(route.source.name)):
                            totals = queue.totals if queue else None
                            others = totals.messages - totals.ready if totals else None
                            found.append(Holding(route, count.ready, others, count.consumers))
            for name, queue in listed.items():
                if queue.type == "stream":
                    self.unmoved[vhost, name] = "It is a stream. Let its consumers finish it, or copy it with a Shovel."
                elif queue.totals and queue.totals.messages:
                    self.unmoved[vhost, name] = (
                        f"No Queue declares it, and it has {counted(queue.totals.messages, 'message')}."
                    )
        return [each for each in found if each.ready or each.others != 0]

    async def prepare(self, holdings: list[Holding]) -> list[str]:
        """What the user should agree to before `run`."""
        for holding in holdings:
            if holding.ready and (prepared := await self._prepare(holding)):
                self._agreed.update(prepared[1])
        return sorted(self._agreed)

    async def run(self, *, follow: bool, agrees_to_all: bool) -> AsyncIterator[str]:
        """It yields what the user should know meanwhile, each line once. With `follow` it ends only when stopped."""
        said = set(self._agreed)
        empty_since = clock.monotonic()
        while not self.is_stopped and (follow or not self.is_empty):
            began, was_empty = clock.monotonic(), self.is_empty
            holdings = await self.look()
            self.progress.total = self.moved.total() + sum(each.ready for each in holdings)
            for holding in holdings:
                async for line in self._move(holding, agrees_to_all):
                    if line not in said:
                        said.add(line)
                        yield line
            if holdings:
                empty_since = clock.monotonic()
            self.is_empty = began - empty_since >= EMPTY_SECONDS
            if self.is_empty and not was_empty and not self.problems and (failure := await self._mark_broker()):
                yield failure
            if not self.is_empty or follow:
                await asyncio.sleep(_ROUND_SECONDS)

    async def _prepare(self, holding: Holding) -> tuple[Job, list[str]] | None:
        route = holding.route
        try:
            if holding.consumers and (await route.source.settings()).single_consumer:
                return None
            if await route.target.find() is None:
                raise Failure(f"{self._ends.new.ref} has no such queue yet. Wait until its resource is Ready.")
            job = await move_between(*route, Selection(), self._settings)
            return job, (await job.prepare()).warnings
        except Failure as failure:
            self.problems[route.place] = str(failure)
            return None

    async def _move(self, holding: Holding, agrees_to_all: bool) -> AsyncIterator[str]:
        place, name = holding.route.place, holding.route.source.name
        if self.is_stopped:
            return
        if holding.ready and (prepared := await self._prepare(holding)):
            job, warnings = prepared
            if new := [each for each in warnings if each not in self._agreed]:
                if not agrees_to_all:
                    self.problems[place] = f"{' '.join(new)} Or agree to that with --yes."
                for warning in new if agrees_to_all else ():
                    yield f"warning: {warning}"
            if place not in self.problems:
                result = await job.run(self._following)
                self.moved[place] += result.progress.done
                if result.problem and not result.progress.complete:
                    self.problems[place] = result.problem
                for line in result.notes:
                    yield line
        elif place not in self.problems and holding.consumers:
            yield f"Waiting for the consumers of {name!r} on the old RabbitMQ, which still have messages."
        elif place not in self.problems and not self.moved[place]:
            yield f"Waiting for {name!r}: it delays messages, holds dead letters, or has not been counted yet."
        if place in self.problems:
            yield f"Going on without {name!r}. {self.problems[place]}"

    @contextlib.asynccontextmanager
    async def _following(self, _title: str, transfer: Task, _limit: int | None) -> AsyncIterator[None]:
        async def mirror() -> None:
            while True:
                ours, theirs, before = self.progress, transfer.progress, self.moved.total()
                ours.examined, ours.surveyed = before + theirs.examined, before + theirs.surveyed
                ours.total = max(ours.total, before + theirs.total)
                ours.blocked, ours.waiting = theirs.blocked, theirs.waiting
                await asyncio.sleep(_MIRROR_SECONDS)

        self._transfer, mirroring = transfer, asyncio.create_task(mirror())
        if self.is_stopped:
            transfer.stop()
        try:
            yield
        finally:
            self._transfer = None
            mirroring.cancel()

    async def _mark_broker(self) -> str | None:
        """This ends the Broker's MessagesLeftBehind. Returns why that was not done."""
        ref, old = self._ends.new.ref, Location.of(self._ends.old.identity.cluster, None).rabbitmq
        broker = await self._session.find(BROKER, ref.namespace, ref.name)
        if not (left := broker and left_behind_on(broker.status).get(old)):
            return None
        stays = f"{ref} goes on reporting MessagesLeftBehind."
        if not self._ends.sees_all:
            return f"{stays} That ends with a drain by somebody who may list resources across the cluster."
        try:
            annotations = {DRAINED: drained_mark(left)}
            await self._session.kube.merge_patch(resource_path(ref), {"metadata": {"annotations": annotations}})
        except KubeError as error:
            return f"{stays} {explain(error)}"
        return None
