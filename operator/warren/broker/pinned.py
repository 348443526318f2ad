"""The reads and writes of one pass, over one connection to one node.

On a cluster, a node that has just stalled serves old policies for a moment. A write that is planned on those drops
names from a pattern, so this makes sure that the node has caught up first.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from warren.broker import writer
from warren.broker.management import Management
from warren.broker.snapshot import read_again, read_back, read_objects, read_snapshot
from warren.topology.kinds.links import UPSTREAM
from warren.topology.model.objects import Binding, ObjectType, Policy, Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Bind, PutPolicy, Step, Write
from warren.topology.policies.shared import is_warrens, prefix

STALL_SECONDS = 0.25


class PinnedBroker:
    """`vhost` is None for a pass over the vhosts and users themselves, which has no policies."""

    def __init__(self, management: Management, vhost: str | None, broker_id: str) -> None:
        self._management = management
        self._vhost = vhost
        self._prefix = prefix(broker_id)
        self._types: Sequence[ObjectType] = ()
        self._connections = 1

    async def read(self, types: Sequence[ObjectType]) -> Snapshot:
        self._types = types
        return await read_snapshot(self._management, self._vhost, types)

    async def read_again(self, snapshot: Snapshot) -> Snapshot:
        return await read_again(self._management, self._vhost, snapshot) if self._vhost else snapshot

    async def read_after_reconnect(self, snapshot: Snapshot) -> Snapshot | None:
        """None unless the connection was replaced. The new one may lead to a node that has not caught up."""
        if self._vhost is None or self._management.connections_made <= self._connections:
            return None
        await asyncio.sleep(STALL_SECONDS)
        snapshot = await read_again(self._management, self._vhost, snapshot, entities=False, bindings=False)
        self._connections = self._management.connections_made
        return snapshot

    async def catch_up(self, declared: Binding | None) -> None:
        """Make the node catch up, by making again a binding that is declared and exists. Without one, give it a moment.

        A policy will not do: as a node that is behind shows it, writing it back would undo a change.
        """
        management, vhost = self._management, self._vhost
        if vhost is None:
            return
        exists = declared and await writer.has_binding(management, vhost, declared)
        if not (declared and exists and await writer.catch_up(management, vhost, Bind(declared))):
            await asyncio.sleep(STALL_SECONDS)

    async def write(self, snapshot: Snapshot, steps: Sequence[Step], progress: Progress, until: float) -> Snapshot:
        """Run the steps, and read back what they can have changed."""
        unchanged = next(iter(self._own_policies(snapshot)), None)
        await writer.run_steps(self._management, self._vhost or "", steps, progress, unchanged, until)
        # Where there is an upstream, the write of a policy can restart its links.
        if any(isinstance(step, Write) for step in steps) or any(key.kind == UPSTREAM for key in snapshot.objects):
            snapshot = replace(snapshot, objects=await read_objects(self._management, self._vhost, self._types))
        if self._vhost is None:
            return snapshot
        after = await read_back(self._management, self._vhost, snapshot, steps)
        written = {(s.policy.name, s.policy.pattern) for s in steps if isinstance(s, PutPolicy) and progress.allows(s)}
        if not written <= {(policy.name, policy.pattern) for policy in after.policies.values()}:
            # This read may be from before the write, and a pattern that is built on it could drop names.
            await asyncio.sleep(STALL_SECONDS)
            return await self.read_again(after)
        return after

    def _own_policies(self, snapshot: Snapshot) -> list[Policy]:
        return [
            p for name, p in sorted(snapshot.policies.items()) if name.startswith(self._prefix) and is_warrens(name)
        ]
