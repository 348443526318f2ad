"""Reports invalid and forbidden resources at once, without reading the broker."""

from collections.abc import Iterable
from typing import Any

from warren.api.conditions import Verdict
from warren.api.resource import FINALIZER, Resource
from warren.operations.gather import members
from warren.operations.gather.members import Scope
from warren.runtime.controllers.context import Context
from warren.runtime.controllers.topology.finalizers import Finalizers
from warren.runtime.status_writer import in_parallel
from warren.runtime.workqueue import WorkQueue
from warren.topology.claims.ownership import own_fault
from warren.topology.plan.deletion import retained


async def report_all(context: Context, resources: Iterable[Resource[Any]], verdict: Verdict) -> None:
    """One verdict for all, when the broker cannot be read."""
    await in_parallel(
        context.status_writer.report(resource, own_fault(resource) or verdict)
        for resource in resources
        if resource.deleted_at is None
    )


class Refusals:
    """Tells resources that they are not allowed and, while a pass hangs, that their Broker has become unavailable."""

    def __init__(self, context: Context, finalizers: Finalizers) -> None:
        self._context = context
        self._finalizers = finalizers
        self.queue: WorkQueue[Scope] = WorkQueue("refusals of", self._handle)

    async def _handle(self, scope: Scope) -> None:
        context = self._context
        named = await members.admit(context, members.in_scope(context, scope))
        if isinstance(verdict := context.brokers.get(scope.broker), Verdict):
            await report_all(context, named.allowed, verdict)
        await in_parallel(self._refuse(*each) for each in named.refused)

    async def _refuse(self, resource: Resource[Any], verdict: Verdict) -> None:
        # It may have been let in, and be Ready, since its turn came.
        if self._context.cache.latest(resource) is not resource:
            self.queue.add(members.scope_of(self._context, resource))
        elif resource.deleted_at is None:
            await self._context.status_writer.report(resource, verdict)
        elif FINALIZER in resource.finalizers:
            await self._finalizers.release(resource, retained(resource, "this resource is not allowed there"))
