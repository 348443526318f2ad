"""The routing keys that a change leaves with no queue, for the warnings of `warren plan`."""

from collections.abc import Collection, Iterator

from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Binding


def left_without_a_queue(declared: Collection[Binding], before: Flow, after: Flow) -> Iterator[tuple[Binding, str]]:
    """A message that matches a removed binding is tried on what is left. A topic pattern matches itself."""
    for binding in sorted(set(declared).intersection(before.snapshot.bindings).difference(after.snapshot.bindings)):
        was, will = (f.router.route(binding.source, binding.routing_key, binding.arguments) for f in (before, after))
        if after.router.exchange(binding.source) and was.queues and will.nowhere:
            yield binding, f"Without the {binding}, those messages reach no queue, and RabbitMQ drops them."
