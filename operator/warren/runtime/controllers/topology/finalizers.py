"""Finalizers: present just while a deletion has work to do, and gone in bounded time whatever a pass is doing."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from warren import clock
from warren.api.conditions import Event, EventReason, Reason, ready_condition
from warren.api.kinds import KINDS, USER
from warren.api.resource import FINALIZER, Ref, Resource, is_kind
from warren.api.user import UserSpec
from warren.kube.credentials import release_secret
from warren.kube.errors import KubeError
from warren.runtime.controllers.context import Context
from warren.runtime.status_writer import CONCURRENT_WRITES, in_parallel
from warren.runtime.workqueue import WorkQueue
from warren.topology.plan.deletion import deletes_nothing, given_up

DEADLINE = 75.0
# A Broker or Secret that went first is not coming back.
DEADLINE_WITHOUT_CREDENTIALS = 10.0
DEADLINE_ON_LAST_CONNECTION = 40.0
# Faults that come and go can spoil every pass for minutes, although RabbitMQ is there for most of that time.
DEADLINE_WHILE_FLAKY = 600.0
# A Broker that has not been Ready for this long is down, not flaky.
DOWN_SECONDS = 45.0
CHECK_SECONDS = 2.0


@dataclass(frozen=True)
class PassHistory:
    """How the passes of one vhost are getting on."""

    is_behind: bool = False
    """Whether there is more work than one pass can do. A deletion then waits its turn."""
    failed_at: float = -math.inf
    """When a pass last failed to get an answer from RabbitMQ or the API server."""
    tried_at: float = math.inf
    """When the last pass began that got all its answers."""


@dataclass(frozen=True)
class Times:
    """One deletion's times: when this process saw it, and last saw its Broker Ready and something fail."""

    uid: str
    since: float
    ready_at: float = -math.inf
    failed_at: float = -math.inf

    def having_seen(self, is_ready: bool, pass_failed_at: float, now: float) -> "Times":
        if not is_ready:
            return replace(self, failed_at=now)
        return replace(self, ready_at=now, failed_at=max(self.failed_at, pass_failed_at))

    def deadline(self, tried_at: float, now: float) -> float:
        # A pass that faults slow down can outlast the deadline before it fails.
        has_had_its_try = now - self.failed_at >= DEADLINE and tried_at > max(self.since, self.failed_at)
        is_flaky = now - self.ready_at < DOWN_SECONDS and not has_had_its_try
        return DEADLINE_WHILE_FLAKY if is_flaky else DEADLINE


class Finalizers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._times: dict[Ref, Times] = {}
        self._told: dict[Ref, tuple[str, Event]] = {}
        self._releasing = asyncio.Semaphore(CONCURRENT_WRITES)
        self.history_of: Callable[[Resource[Any]], PassHistory] = lambda resource: PassHistory()
        self.queue: WorkQueue[Ref] = WorkQueue("deletion of", self._watch)

    def waited(self, resource: Resource[Any]) -> float:
        """Seconds since this process saw the deletion, so that time in which no operator ran does not count."""
        times = self._times.get(resource.ref)
        return clock.monotonic() - times.since if times and times.uid == resource.uid else 0.0

    async def sync(self, resources: Iterable[Resource[Any]]) -> None:
        await in_parallel(
            self._context.status_writer.set_finalizer(resource, wanted)
            for resource in resources
            if resource.spec and resource.deleted_at is None
            if (wanted := resource.spec.deletion_policy != "Retain") != (FINALIZER in resource.finalizers)
        )

    async def release(self, resource: Resource[Any], event: Event) -> None:
        cache, status_writer = self._context.cache, self._context.status_writer
        async with self._releasing:
            if not (latest := cache.latest(resource)) or FINALIZER not in latest.finalizers:
                return
            if self._told.get(resource.ref) != (resource.uid, event):  # Or each retry would tell it again.
                self._told[resource.ref] = (resource.uid, event)
                await self._tell(resource, event)
            if is_kind(latest, USER):
                await self._release_secret(latest)
            await status_writer.set_finalizer(resource, False)

    async def _release_secret(self, user: Resource[UserSpec]) -> None:
        try:
            await release_secret(self._context.kube, user, self._context.cache)
        except KubeError as error:
            if error.is_transient:
                raise
            if error.status != 404:
                message = f"Its Secret stays, since the API server refused to let it go with the User: {error}."
                await self._context.status_writer.event(user, Event(EventReason.RETAINED, message, warning=True))

    async def _tell(self, resource: Resource[Any], event: Event) -> None:
        status_writer = self._context.status_writer
        await status_writer.event(resource, event)
        # The resource's own namespace may be on its way out, and take the event with it.
        broker = self._context.cache.find(resource.broker) if resource.broker else None
        if event.warning and broker and broker.namespace != resource.namespace:
            await status_writer.event(broker, Event(event.reason, f"{resource.ref}: {event.message}", warning=True))

    async def run(self) -> None:
        def notice(resource: Resource[Any]) -> None:
            if resource.deleted_at is not None and FINALIZER in resource.finalizers:
                self.queue.add(resource.ref)

        self._context.cache.subscribe(notice)
        for kind in KINDS.values():
            for resource in self._context.cache.all(kind):
                notice(resource)
        await self.queue.run()

    async def _watch(self, ref: Ref) -> float | None:
        resource = self._context.cache.find(ref)
        if resource is None or resource.deleted_at is None or FINALIZER not in resource.finalizers:
            self._times.pop(ref, None)
            self._told.pop(ref, None)
            return None
        if ref not in self._times or self._times[ref].uid != resource.uid:
            self._times[ref] = Times(resource.uid, clock.monotonic())
        if event := deletes_nothing(resource) or self._out_of_time(resource):
            await self.release(resource, event)
        return CHECK_SECONDS

    def _out_of_time(self, resource: Resource[Any]) -> Event | None:
        broker = self._context.cache.find(resource.broker) if resource.broker else None
        reason = (ready_condition(broker.status) or {}).get("reason") if broker else None
        hopeless = broker is None or reason == Reason.SECRET_MISSING
        history, now = self.history_of(resource), clock.monotonic()
        times = self._times[resource.ref].having_seen(reason == Reason.READY, history.failed_at, now)
        self._times[resource.ref] = times
        deadline = times.deadline(history.tried_at, now)
        if hopeless and resource.broker:
            can_try = self._context.brokers.for_deletions(resource.broker)
            deadline = DEADLINE_ON_LAST_CONNECTION if can_try else DEADLINE_WITHOUT_CREDENTIALS
        if self.waited(resource) < deadline or history.is_behind:
            return None
        why = (
            "Warren could not finish in time" if reason == Reason.READY else f"{resource.broker} is {reason or 'gone'}"
        )
        return given_up(resource, why)
