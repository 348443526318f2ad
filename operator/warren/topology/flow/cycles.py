"""Dead letters that come back to their queue with no rejection on the way.

RabbitMQ takes that for an endless loop, and does not deliver them: the last queue drops them, or holds them for ever.
"""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from warren.topology.flow.graph import Flow
from warren.topology.flow.settings import Death

MOST_STOPS = 64
"""How many queues a search follows one message into. It keeps the cost for a vhost linear."""
MOST_KEYS = 64
"""How many of a queue's routing keys are followed beyond its dead-letter exchange."""


class Hop(NamedTuple):
    queue: str
    death: Death


class Cycle(NamedTuple):
    hops: tuple[Hop, ...]
    key: str | None
    """The routing key of the messages concerned, or None for all."""
    only_way: bool
    """Whether the last queue has no other target for them."""


def find_cycle(flow: Flow, queue: str, deaths: Callable[[str], Iterable[Death]]) -> Cycle | None:
    """A shortest cycle from this queue. `deaths` gives the ways out of each queue that count."""
    search = _Search(flow, queue, deaths)
    cycle = search.with_key(None)
    if cycle is None and search.depends_on_key:
        return next(filter(None, map(search.with_key, flow.sample_keys(queue)[:MOST_KEYS])), None)
    return cycle


class _Search:
    def __init__(self, flow: Flow, start: str, deaths: Callable[[str], Iterable[Death]]) -> None:
        self._flow, self._start, self._deaths = flow, start, deaths
        self.depends_on_key = False

    def with_key(self, first_key: str | None) -> Cycle | None:
        flow, start = self._flow, self._start
        waiting: deque[tuple[str, str | None, str | None, tuple[Hop, ...]]] = deque([(start, first_key, None, ())])
        seen: set[tuple[str, str | None, str | None]] = set()
        while waiting:
            queue, key, came_through, trail = waiting.popleft()
            settings = flow.settings(queue)
            for death in self._deaths(queue):
                route = flow.dead_letter(queue, death, key, came_through)
                if route is None:
                    break
                hops = (*trail, Hop(queue, death))
                if start in route.queues:
                    return Cycle(hops, first_key, only_way=len(route.queues) == 1 and not route.maybe)
                if settings.key_after(key) is None and (route.maybe or route.unknown):
                    self.depends_on_key = True
                for target in islice(flow.forwarding(route.queues), MOST_STOPS - len(seen)):
                    stop = (target, settings.key_after(key), settings.dead_letter_exchange)
                    # A message that returns to any queue on its trail ends there, in that queue's cycle.
                    if stop not in seen and all(hop.queue != target for hop in hops):
                        seen.add(stop)
                        waiting.append((*stop, hops))
        return None
