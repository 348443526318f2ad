"""What an export holds that nobody declared: the objects that federation and Warren make for themselves."""

import re
from dataclasses import replace

from warren.api.names import shovel_buffer_name
from warren.importers import source
from warren.importers.source import Level, Source
from warren.topology.model import parking
from warren.topology.policies.guard import GUARD

# Exports omit the link's exchange, which is internal, but not its bindings.
_FEDERATIONS_NAME = re.compile(r"federation: .* -> .*", re.DOTALL)


def leave_out(found: Source) -> None:
    _federation_links(found)
    _shovel_buffers(found)
    for queue in (each for each in found.queues.values() if each.name.startswith(parking.PREFIX)):
        message = "warren replace has not finished, so bindings may lead here. Finish it, and export again."
        found.note_about(Level.LOST, queue.origin, "queue", queue.name, message)
    found.policies = {key: policy for key, policy in found.policies.items() if policy.name != GUARD.name}


def _federation_links(found: Source) -> None:
    """On an upstream, each exchange link keeps a queue, an exchange and their bindings."""
    theirs: set[tuple[str | None, str, str]] = set()
    for table in (found.queues, found.exchanges):
        for key, item in list(table.items()):
            if item.arguments.get("x-internal-purpose") == "federation":
                del table[key]
                theirs.add((item.vhost, item.kind, item.name))
                message = "left out, as a federation link of another broker makes it, and keeps it here."
                found.note_about(Level.NOTE, item.origin, item.kind, item.name, message)

    def is_theirs(vhost: str | None, kind: str, name: str) -> bool:
        is_omitted = kind == "exchange" and (vhost, name) not in found.exchanges
        return (vhost, kind, name) in theirs or (is_omitted and bool(_FEDERATIONS_NAME.fullmatch(name)))

    found.bindings = [
        b
        for b in found.bindings
        if not (is_theirs(b.vhost, "exchange", b.exchange) or is_theirs(b.vhost, b.destination_type, b.destination))
    ]


def _shovel_buffers(found: Source) -> None:
    """A Shovel with a source exchange reads it through a queue of Warren's."""
    readers = {
        (link.vhost, shovel_buffer_name(link.name)): key
        for key, link in found.links.items()
        if link.definition.get("src-queue") == shovel_buffer_name(link.name)
    }
    feeds: dict[source.Key, list[source.Binding]] = {buffer: [] for buffer in readers}
    for binding in found.bindings:
        if binding.to_queue and (binding.vhost, binding.destination) in feeds:
            feeds[binding.vhost, binding.destination].append(binding)
    folded = {buffer: each[0] for buffer, each in feeds.items() if len(each) == 1 and not each[0].arguments}
    for buffer, binding in folded.items():
        link = found.links[readers[buffer]]
        keys = {key: value for key, value in link.definition.items() if key not in ("src-queue", "src-queue-args")}
        keys |= {"src-exchange": binding.exchange, "src-exchange-key": binding.routing_key or None}
        found.links[readers[buffer]] = replace(link, definition=keys)
        found.queues.pop(buffer, None)
    found.bindings = [b for b in found.bindings if not (b.to_queue and (b.vhost, b.destination) in folded)]
