"""The one way by which a loop writes status, finalizers and events. What has not changed is not written."""

import asyncio
import logging
import weakref
from collections.abc import Awaitable, Iterable, Mapping
from typing import Any

from warren import clock
from warren.api.base import Json
from warren.api.conditions import Event, Verdict, next_status, ready_condition, recorded_risks
from warren.api.resource import FINALIZER, Resource
from warren.api.risks import ACCEPT_RISK, Risk, unaccepted
from warren.kube import resources
from warren.kube.client import Kube, resource_path
from warren.kube.errors import KubeError
from warren.runtime.cache import Cache
from warren.runtime.workqueue import note_progress

log = logging.getLogger(__name__)

CONCURRENT_WRITES = 4


async def in_parallel(work: Iterable[Awaitable[object]], width: int = CONCURRENT_WRITES) -> None:
    """Await all of `work`, a few at a time. One that fails stops no other; the first error is raised at the end."""
    remaining = iter(work)
    errors: list[Exception] = []

    async def drain() -> None:
        for item in remaining:
            await asyncio.sleep(0)  # An item with nothing to write never yields, and the probes must run on.
            try:
                await item
                note_progress()
            except Exception as error:
                errors.append(error)
                if isinstance(error, KubeError) and error.status in (0, 429):
                    return  # The rest would only add to the load, or each wait for its own deadline.

    await asyncio.gather(*(drain() for _ in range(width)))
    if errors:
        raise errors[0]


class StatusWriter:
    def __init__(self, kube: Kube, cache: Cache) -> None:
        self._kube = kube
        self._cache = cache
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        """By uid. A write replaces the whole status, so each must start from the one before."""

    async def report(
        self,
        resource: Resource[Any],
        verdict: Verdict,
        fields: Mapping[str, Any] = {},
        risks: Iterable[Risk] | None = None,
    ) -> None:
        """Record a verdict on the generation that `resource` has. A new reason to be unready is an event too.

        So is a new finding. `risks` are all of them, accepted or not; None keeps those on record.
        """
        async with self._locks.setdefault(resource.uid, asyncio.Lock()):
            latest = self._cache.latest(resource)
            if latest is None:
                return
            before, recorded = ready_condition(latest.status) or {}, recorded_risks(latest.status)
            found = unaccepted(recorded if risks is None else risks, latest.annotations.get(ACCEPT_RISK, ""))
            status = next_status(latest.status, resource.generation, verdict, fields, clock.wall(), found)
            await self._write(latest, status)
        if before.get("reason") != verdict.reason and (before or not verdict.ready):
            await self.event(resource, Event(verdict.reason, verdict.message, warning=verdict.stalled))
        for risk in recorded_risks(status) if found else ():
            if risk not in recorded:
                await self.event(resource, Event(risk.reason, risk.message, warning=True))

    async def record(self, resource: Resource[Any], fields: Mapping[str, Any]) -> None:
        """Set status fields, and leave the conditions as they are."""
        async with self._locks.setdefault(resource.uid, asyncio.Lock()):
            if latest := self._cache.latest(resource):
                status = {name: value for name, value in {**latest.status, **fields}.items() if value is not None}
                await self._write(latest, status)

    async def event(self, resource: Resource[Any], event: Event) -> None:
        """Log and post an event. Posting is best effort: a namespace that is being deleted takes none."""
        level = logging.WARNING if event.warning else logging.INFO
        log.log(level, "%s: %s: %s", resource.ref, event.reason, event.message)
        try:
            await resources.post_event(self._kube, resource, event)
        except KubeError as error:
            log.debug("%s: the event was not posted: %s", resource.ref, error)

    async def set_finalizer(self, resource: Resource[Any], present: bool) -> None:
        while (latest := self._cache.latest(resource)) and (FINALIZER in latest.finalizers) != present:
            if present and latest.deleted_at is not None:
                return
            try:
                self._cache.put(await resources.set_finalizer(self._kube, latest, present))
                return
            except KubeError as error:
                if not await self._overtaken(latest, error):
                    raise

    async def _write(self, latest: Resource[Any], status: Json) -> None:
        if status == latest.status:
            return
        try:
            self._cache.put(await resources.write_status(self._kube, latest, status))
        except KubeError as error:
            if not await self._overtaken(latest, error) or self._cache.latest(latest):
                raise

    async def _overtaken(self, resource: Resource[Any], error: KubeError) -> bool:
        """Whether a write failed because the store was behind, which this mends."""
        if error.status not in (404, 409, 422):
            return False
        body = await self._kube.get(resource_path(resource.ref))
        if body is None:
            self._cache.forget(resource.ref, resource.uid)
        else:
            self._cache.put(body)
        return self._cache.find(resource.ref) is not resource
