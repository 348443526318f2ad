"""Keeps the operator away from a queue and its bindings, and its Workers at zero, while the queue is replaced."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any

from warren import clock
from warren.api.conditions import Reason, ready_condition
from warren.api.default_vhost import vhost_of
from warren.api.following import followed_queues
from warren.api.kinds import BINDING, KINDS, QUEUE, WORKER
from warren.api.queue import QueueSpec
from warren.api.resource import PAUSED, Ref, Resource
from warren.api.worker import PAUSED_REPLICAS
from warren.kube.client import resource_path
from warren.operations.errors import Failure
from warren.operations.replace import readings
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue
from warren.topology.model.parking import REPLACING
from warren.wording import counted

_POLL_SECONDS = 0.5
_PENDING = "Pending"


def reason_of(resource: Resource[Any]) -> str:
    current = resource.status.get("observedGeneration") == resource.generation
    return str((ready_condition(resource.status) or {}).get("reason")) if current else _PENDING


def _is_stopped(worker: Resource[Any]) -> bool:
    """Warren never stops a Job, so there is nothing to wait for with a `jobTemplate`."""
    return bool(worker.spec and worker.spec.job_template) or not worker.status.get("desiredReplicas")


class Pausing:
    """A resource that somebody else has paused is left as it is."""

    def __init__(self, session: Session, queue: Resource[QueueSpec], timeout: float) -> None:
        self._session, self._queue, self._timeout = session, queue, timeout
        self._mark = f"{queue.namespace}/{queue.name}"
        self.bindings: list[Resource[Any]] = []
        self.workers: list[Resource[Any]] = []
        self._other_queues: list[BrokerQueue] = []

    async def find(self, where: BrokerQueue) -> None:
        bindings, _ = await self._session.all_visible(BINDING, {self._queue.namespace})
        workers, _ = await self._session.all_visible(WORKER, {self._queue.namespace})
        self.bindings = self._ours(
            each
            for each in bindings
            if each.spec and (each.spec.to_queue, vhost_of(each, where.connection.spec)) == (where.name, where.vhost)
            if each.broker == self._queue.broker
        )
        broker = await self._session.broker(where.connection.ref)
        known: dict[Ref, Resource[Any]] = {broker.ref: broker, self._queue.ref: self._queue}
        self.workers = self._ours(each for each in workers if self._queue.ref in followed_queues(each, known))
        if with_pods := [each for each in self.workers if each.spec and not each.spec.job_template]:
            queues, _ = await self._session.all_visible(QUEUE, {self._queue.namespace})
            others = {q.ref: q for q in queues if q.broker == broker.ref and q.ref != self._queue.ref}
            followed = {ref for each in with_pods for ref in followed_queues(each, {broker.ref: broker, **others})}
            self._other_queues = [
                BrokerQueue(where.connection, vhost_of(others[ref], where.connection.spec), others[ref].object_name)
                for ref in followed & others.keys()
            ]

    def _ours(self, resources: Iterable[Resource[Any]]) -> list[Resource[Any]]:
        return [
            each
            for each in resources
            if each.annotations.get(REPLACING) == self._mark or not (each.paused or PAUSED_REPLICAS in each.annotations)
        ]

    async def current_reason(self) -> str:
        """Why the Queue is not Ready, once the operator has seen its latest edit."""
        return reason_of(await self._wait(self._queue, "seen by the operator", lambda now: reason_of(now) != _PENDING))

    async def check_permissions(self) -> None:
        """An empty patch changes nothing, but needs the permission."""
        for resource in (self._queue, *self.bindings, *self.workers):
            await self._session.kube.merge_patch(resource_path(resource.ref), {})

    async def pause(self) -> None:
        for resource in (self._queue, *self.bindings):
            await self._annotate(resource, {REPLACING: self._mark, PAUSED: "true"})
        await self._wait(self._queue, "paused", lambda now: reason_of(now) == Reason.PAUSED)
        for binding in self.bindings:
            if reason_of(binding) in (Reason.READY, Reason.PAUSED):
                await self._wait(binding, "paused", lambda now: reason_of(now) == Reason.PAUSED)

    async def await_other_jobs(self) -> AsyncIterator[str]:
        """Wait until the Workers' other queues have finished as many jobs as they hold now, or hold none."""
        deadline = clock.monotonic() + self._timeout
        for queue, first in [(each, await readings.jobs(each)) for each in self._other_queues]:
            if first.held:
                yield f"Waiting for {counted(first.held, 'job')} from {queue.name!r}, which its Workers follow too."
            while (now := await readings.jobs(queue)).held and now.finished < first.finished + first.held:
                if clock.monotonic() > deadline:
                    raise Failure(
                        f"Its Workers still hold jobs from {queue.name!r} after {self._timeout} s. Raise --timeout."
                    )
                await asyncio.sleep(_POLL_SECONDS)

    async def stop_workers(self) -> None:
        """It stops their pods at once, so it is for a queue of which they hold no message."""
        for worker in self.workers:
            await self._annotate(worker, {REPLACING: self._mark, PAUSED_REPLICAS: "0"})
        for worker in self.workers:
            await self._wait(worker, "at zero replicas", _is_stopped)

    async def resume(self) -> None:
        await self._annotate(self._queue, {PAUSED: None})
        for binding in self.bindings:
            await self._annotate(binding, {REPLACING: None, PAUSED: None})

    async def await_operator(self, state: str, reached: Callable[[], Awaitable[bool]]) -> None:
        """Wait for something on the broker. If it does not come, the Queue's status says why."""
        deadline = clock.monotonic() + self._timeout
        while not await reached():
            if clock.monotonic() > deadline:
                raise self._too_late(await self._session.queue(self._queue.name), state)
            await asyncio.sleep(_POLL_SECONDS)

    async def release_workers(self) -> None:
        for worker in self.workers:
            await self._annotate(worker, {REPLACING: None, PAUSED_REPLICAS: None})

    async def finish(self) -> None:
        await self._annotate(self._queue, {REPLACING: None})

    async def _annotate(self, resource: Resource[Any], annotations: dict[str, str | None]) -> None:
        await self._session.kube.merge_patch(resource_path(resource.ref), {"metadata": {"annotations": annotations}})

    async def _wait(
        self, resource: Resource[Any], state: str, reached: Callable[[Resource[Any]], bool]
    ) -> Resource[Any]:
        kind, deadline = KINDS[resource.ref.kind], clock.monotonic() + self._timeout
        while (now := await self._session.find(kind, resource.namespace, resource.name)) and not reached(now):
            if clock.monotonic() > deadline:
                raise self._too_late(now, state)
            await asyncio.sleep(_POLL_SECONDS)
        return now or resource

    def _too_late(self, resource: Resource[Any], state: str) -> Failure:
        reason, said = reason_of(resource), (ready_condition(resource.status) or {}).get("message")
        is_stale = reason == _PENDING or (reason == Reason.PAUSED) != resource.paused
        why = "Check that the operator runs." if is_stale else f"It is {reason}: {said}"
        return Failure(f"{resource.ref} is not {state} after {self._timeout} s. {why}")
