"""What /healthz answers: whether a restart would help. An outage of RabbitMQ or the API server is no such case."""

from collections.abc import Callable
from typing import Any

from warren.api.base import Json
from warren.api.resource import Resource
from warren.runtime.cache import Cache

# Every call has a deadline, and every write counts as progress.
STUCK_SECONDS = 900.0
# The list that brought the news, and two more.
STUCK_LISTS = 3


class Health:
    """A silent watch may just be idle. It is stuck when lists bring news of its kind and it stays silent."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lists_since_news: dict[str, int] = {}
        cache.subscribe(self._expect)

    def hearing(self, callback: Callable[[Json], None]) -> Callable[[Json], None]:
        """Wraps what a watch calls."""

        def heard(body: Json) -> None:
            callback(body)
            self._lists_since_news.pop(body["kind"], None)

        return heard

    @property
    def doubts_a_watch(self) -> bool:
        return bool(self._lists_since_news)

    def listed(self) -> None:
        """Called after each list that succeeded."""
        self._lists_since_news = {kind: lists + 1 for kind, lists in self._lists_since_news.items()}

    def problem(self, longest_run: float) -> str | None:
        """`longest_run` is the longest time in seconds for which an unfinished pass has made no progress."""
        if longest_run > STUCK_SECONDS:
            return f"a pass has made no progress for {longest_run:.0f} s"
        for kind, lists in self._lists_since_news.items():
            if lists >= STUCK_LISTS:
                return f"the watch of the kind {kind} does not report changes that lists show"
        return None

    def _expect(self, resource: Resource[Any]) -> None:
        # Of what is gone, a watch that had to start afresh rightly says nothing.
        if self._cache.find(resource.ref):
            self._lists_since_news.setdefault(resource.ref.kind, 0)
        else:
            self._lists_since_news.pop(resource.ref.kind, None)
