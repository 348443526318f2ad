"""Whether this process may write.

No two clocks are compared. A leader counts its right to write from the moment at which it sent its last
good renewal. A standby counts a longer time from the moment at which it first saw that renewal, which is
later. So the leader has stopped before the standby starts, even if it was frozen and learns of it last.
"""

import asyncio
import contextlib
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from warren import clock
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.kube.lease import Lease, Record

log = logging.getLogger(__name__)

LEASE_SECONDS = 15
WRITE_SECONDS = 10.0
RENEW_SECONDS = 2.0
POLL_SECONDS = 0.5

Work = Callable[[], Awaitable[None]]


class NotLeader(Exception):
    pass


class _Deposed(Exception):
    pass


class Leadership:
    """A fence that always allows writes, used without leader election."""

    def fence(self) -> None:
        """Called before each write to Kubernetes or RabbitMQ. Raises NotLeader once the right has lapsed."""

    async def lead(self, work: Work) -> None:
        await work()


class Election(Leadership):
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        # A container that restarts keeps its host name, but not what its predecessor had under way.
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._may_write_until = float("-inf")
        self._failing = False

    def fence(self) -> None:
        if clock.since_boot() >= self._may_write_until:
            raise NotLeader(f"Not written, because this process cannot be sure that it holds {self._lease.title}.")

    async def lead(self, work: Work) -> None:
        try:
            held = await self._acquire()
            log.info("Leading as %s, by %s", self._identity, self._lease.title)
            async with asyncio.TaskGroup() as tasks:
                renewing = tasks.create_task(self._keep(held))
                await work()
                renewing.cancel()
        finally:
            await self._release()

    async def _acquire(self) -> Record:
        seen: Record | None = None
        seen_at = clock.since_boot()
        while True:
            with self._tolerating_errors():
                record = await self._read()
                if record and (seen is None or record.version != seen.version):
                    if record.is_of_a_newer_release and not (seen and seen.is_of_a_newer_release):
                        log.warning(
                            "A newer Warren has held %s, so this one never leads. Upgrade it.", self._lease.title
                        )
                    elif record.holder and record.holder != (seen and seen.holder):
                        log.info("Standing by: %s leads", record.holder)
                    seen, seen_at = record, clock.since_boot()
                # `seen`, not `record`: the holder of a Lease that was deleted still writes for a while.
                vacant = seen is None or seen.holder in (None, self._identity)
                expired = clock.since_boot() - seen_at >= LEASE_SECONDS
                if (vacant or expired) and not (seen and seen.is_of_a_newer_release):
                    return await self._claim(record)
            await asyncio.sleep(RENEW_SECONDS if self._failing else POLL_SECONDS)

    async def _keep(self, held: Record | None) -> None:
        """While the API server is away the fence closes, and it opens again if nobody else has led meanwhile."""
        while True:
            await asyncio.sleep(RENEW_SECONDS if held else POLL_SECONDS)
            known, held = held, None
            with self._tolerating_errors():
                known = known or await self._read()
                if known and known.holder != self._identity:
                    raise _Deposed
                held = await self._claim(known)

    async def _claim(self, over: Record | None) -> Record:
        sent_at = clock.since_boot()
        record = await self._lease.write(over, self._identity)
        self._may_write_until = sent_at + WRITE_SECONDS
        return record

    async def _release(self) -> None:
        self._may_write_until = float("-inf")
        with self._tolerating_errors():
            for _ in range(2):  # A renewal that was cancelled may land between the read and the write.
                record = await self._read()
                if record is None or record.holder != self._identity:
                    return
                try:
                    await self._lease.write(record, None)
                    log.info("Released %s", self._lease.title)
                    return
                except KubeError as error:
                    if error.status != 409:
                        raise

    async def _read(self) -> Record | None:
        try:
            return await self._lease.read()
        except KubeError as error:
            if error.status != 404:
                raise
            return None

    @contextlib.contextmanager
    def _tolerating_errors(self) -> Iterator[None]:
        """Logs the first error of a run of them. A race that was lost is none."""
        try:
            yield
        except KubeError as error:
            if error.status != 409 and not self._failing:
                remedy = "" if error.is_transient else " Check --lease, and grant get, create and update on leases."
                log.warning("Cannot use %s: %s%s", self._lease.title, error, remedy)
            self._failing = error.status != 409
        else:
            self._failing = False


@contextlib.asynccontextmanager
async def leadership(lease: str | None, context: str | None) -> AsyncIterator[Leadership]:
    """An election by the Lease `[NAMESPACE/]NAME`, or none. To be deposed ends the block with a KubeError.

    The process then exits instead of standing by, so that nothing it had planned outlives its term.
    """
    if lease is None:
        yield Leadership()
        return
    namespace, _, name = lease.rpartition("/")
    # A client of its own: it is not fenced, and renewals never queue behind other requests.
    async with await Kube.connect(context) as kube:
        try:
            yield Election(Lease(kube, namespace or kube.namespace, name))
        except* _Deposed:
            raise KubeError(409, "Another operator has taken the Lease. Restart this one to stand by.") from None
