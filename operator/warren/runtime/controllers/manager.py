"""The work that only the leader does."""

import asyncio

from warren.runtime.controllers.context import Context
from warren.runtime.controllers.topology.controller import TopologyController
from warren.runtime.controllers.topology.finalizers import Finalizers
from warren.runtime.controllers.worker.controller import WorkerController
from warren.runtime.readings import Readings
from warren.runtime.watches import Watch


class Controllers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.scaling = WorkerController(context)
        self.watches: list[Watch] = self.scaling.watches
        self._finalizers = Finalizers(context)
        self.readings = Readings(context.cache, context.brokers)
        self._topology = TopologyController(context, self._finalizers, self.readings)

    def longest_run(self) -> float:
        """Seconds for which an unfinished unit of work has made no progress, at most."""
        queues = (
            self._context.brokers.queue,
            self._finalizers.queue,
            self._topology.queue,
            self._topology.refusals.queue,
        )
        return max(self.scaling.longest_run(), *(queue.longest_run() for queue in queues))

    async def run(self) -> None:
        self._context.brokers.subscribe(self.readings.queue.add)
        async with asyncio.TaskGroup() as tasks:
            for controller in (self._context.brokers, self._finalizers, self._topology, self.scaling, self.readings):
                tasks.create_task(controller.run())
