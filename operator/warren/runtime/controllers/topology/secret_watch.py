"""Starts a pass within seconds of a change to a User's Secrets, which Warren may neither list nor watch.

It asks for them by name, a bounded number at a time. So with many Users each is looked at less often, and at worst
the resync finds the change.
"""

from collections.abc import Callable

from warren.api.resource import Ref
from warren.kube import secrets
from warren.kube.credentials import SecretVersions
from warren.kube.errors import KubeError
from warren.operations.brokers import Connection
from warren.operations.gather.members import Scope
from warren.runtime.controllers.context import Context
from warren.runtime.workqueue import WorkQueue

INTERVAL = 2.0
SOURCES_AT_A_TIME = 40
WRITTEN_AT_A_TIME = 6


class SecretWatch:
    """`versions` gives those that a Broker's last pass over its users saw."""

    def __init__(
        self, context: Context, versions: Callable[[Ref], SecretVersions | None], wake: Callable[[Scope], None]
    ) -> None:
        self._context = context
        self._versions = versions
        self._wake = wake
        self._rounds: dict[Ref, int] = {}
        self.queue: WorkQueue[Ref] = WorkQueue("Secrets of", self._check)

    async def _check(self, broker: Ref) -> float | None:
        connection = self._context.brokers.get(broker)
        if not isinstance(connection, Connection) or connection.resync <= 2 * INTERVAL:
            self._rounds.pop(broker, None)
            return None
        seen = self._versions(broker) or SecretVersions()
        turn = self._rounds[broker] = self._rounds.get(broker, 0) + 1
        for versions, most in (seen.sources, SOURCES_AT_A_TIME), (seen.written, WRITTEN_AT_A_TIME):
            parts = max(1, -(-len(versions) // most))
            for name in sorted(versions)[turn % parts :: parts]:
                try:
                    secret = await secrets.find(self._context.kube, *name)
                except KubeError:
                    return connection.resync  # The passes report it.
                if (version := secret.version if secret else None) != versions[name]:
                    versions[name] = version
                    self._wake(Scope(broker, None))
        return INTERVAL
