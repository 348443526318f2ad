"""The operator, wired together: everything that it watches and runs is named here."""

import asyncio
import contextlib
import itertools
import logging
import signal
from dataclasses import dataclass

from warren import __version__, clock
from warren.api.base import API_VERSION
from warren.api.kinds import KINDS
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.kube.schemas import missing_fields
from warren.runtime import leader, metrics
from warren.runtime.cache import Cache
from warren.runtime.controllers.broker import BrokerController
from warren.runtime.controllers.context import Context
from warren.runtime.controllers.manager import Controllers
from warren.runtime.health import Health
from warren.runtime.server import serving
from warren.runtime.status_writer import StatusWriter
from warren.runtime.watches import StartLoop, Watch, Watcher, in_a_thread
from warren.runtime.workqueue import backoff

log = logging.getLogger(__name__)

RELIST_SECONDS = 60.0
# While the watches run without a gap, a list only confirms them, and many resources are listed less often.
LISTED_PER_SECOND = 25
_LIST_REMEDIES = {
    403: " Apply the roles of this version of Warren, or give --namespace for each namespace that has them.",
    404: " Apply the CRDs of this version of Warren.",
}


@dataclass(frozen=True)
class Options:
    namespaces: tuple[str, ...] = ()
    context: str | None = None
    listen: tuple[str, int] | None = None
    leader_elect: bool = False
    lease: str = "warren"


class Operator:
    def __init__(self, options: Options, kube: Kube, leadership: leader.Leadership, start_loop: StartLoop) -> None:
        self._options = options
        self._leadership = leadership
        self._cache = cache = Cache(kube, options.namespaces)
        status_writer = StatusWriter(kube, cache)
        self._context = Context(
            kube, cache, BrokerController(kube, cache, status_writer, leadership.fence), status_writer
        )
        self._health = Health(cache)
        changed, deleted = self._health.hearing(cache.put), self._health.hearing(cache.remove)
        watches = [Watch(API_VERSION, kind.plural, changed, deleted) for kind in KINDS.values()]
        self._controllers = Controllers(self._context)
        self._watcher = Watcher([*watches, *self._controllers.watches], options.namespaces, options.context, start_loop)
        self._listed = False

    def readiness(self) -> str | None:
        return None if self._listed else "the resources have not been listed yet"

    def health(self) -> str | None:
        return self._health.problem(self._controllers.longest_run())

    async def run(self) -> None:
        await self._wait_for_current_crds()
        await self._relist()
        self._listed = True
        log.info("Warren %s watches %s", __version__, ", ".join(self._options.namespaces) or "all namespaces")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watcher.run())
            tasks.create_task(self._keep_listing())
            tasks.create_task(self._leadership.lead(self._lead))

    async def _wait_for_current_crds(self) -> None:
        for failures in itertools.count(1):
            try:
                missing = await missing_fields(self._context.kube)
            except KubeError as error:
                log.warning("Cannot read the schemas of Warren's kinds: %s", error)
            else:
                if not missing:
                    return
                log.warning(
                    "The CRDs are too old for Warren %s: they lack %s. It waits until you apply those of its version.",
                    __version__,
                    missing[0],
                )
            await asyncio.sleep(backoff(failures))

    async def _lead(self) -> None:
        if self._options.leader_elect:
            await self._relist()  # The watches may not have brought the last leader's last writes yet.
        with metrics.leading(self._controllers.readings.facts, self._controllers.scaling):
            await self._controllers.run()

    async def _keep_listing(self) -> None:
        began_at = clock.monotonic()
        while True:
            await asyncio.sleep(RELIST_SECONDS)
            is_due = clock.monotonic() - began_at >= self._cache.count() / LISTED_PER_SECOND
            if is_due or self._watcher.gapless_since > began_at or self._health.doubts_a_watch:
                began_at = clock.monotonic()
                await self._relist()
                self._health.listed()

    async def _relist(self) -> None:
        failures = 0
        while True:
            try:
                return await self._cache.relist()
            except KubeError as error:
                remedy = _LIST_REMEDIES.get(error.status, "")
                log.warning("Cannot list Warren's resources: %s%s", error, remedy)
                failures += 1
                await asyncio.sleep(backoff(failures))


async def run(options: Options, start_loop: StartLoop = in_a_thread) -> None:
    """Run until SIGINT or SIGTERM."""
    async with contextlib.AsyncExitStack() as stack:
        lease = options.lease if options.leader_elect else None
        leadership = await stack.enter_async_context(leader.leadership(lease, options.context))
        kube = await stack.enter_async_context(await Kube.connect(options.context, fence=leadership.fence))
        operator = Operator(options, kube, leadership, start_loop)
        if options.listen:
            await stack.enter_async_context(
                serving(*options.listen, health=operator.health, readiness=operator.readiness)
            )
        task = asyncio.create_task(operator.run())
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task
