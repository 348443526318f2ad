"""Bindings: inside their Queue where there is one, and else as resources of their own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from warren.api.base import Json
from warren.api.common import MOST_BINDINGS
from warren.api.names import is_warrens_exchange
from warren.importers import source
from warren.importers.entities import SERVER_NAMED
from warren.importers.resources import ImportedResource
from warren.importers.source import INTERNAL, Level, Source
from warren.topology.model.objects import canonical


def _chunks(keys: list[str]) -> Iterator[list[str]]:
    return (keys[start : start + MOST_BINDINGS] for start in range(0, len(keys), MOST_BINDINGS))


def _is_kept(found: Source, binding: source.Binding, queues: dict[source.Key, ImportedResource]) -> bool:
    if binding.exchange == "" or is_warrens_exchange(binding.exchange):  # Nobody has to declare these.
        return False
    destination = (binding.vhost, binding.destination)
    if binding.to_queue and destination in found.queues and destination not in queues:
        return False  # The queue's own note says why.
    if binding.to_queue and binding.destination.startswith("amq."):
        found.note_about(Level.NOTE, binding.origin, "queue", binding.destination, SERVER_NAMED)
        return False
    for kind, name in (("exchange", binding.exchange), (binding.destination_type, binding.destination)):
        if (binding.vhost, name) in (found.queues if kind == "queue" else found.exchanges) or name.startswith("amq."):
            continue
        if kind == "queue" and not binding.origin.name:
            message = "bound, but not declared. RabbitMQ refuses such bindings on loading, so they are left out."
            found.note_about(Level.SOURCE_PROBLEM, binding.origin, kind, name, message)
            return False
        # The Topology Operator tries until somebody has made it, and so does Warren.
        level, message = Level.SOURCE_PROBLEM, "bound, but not declared in these files."
        if not binding.origin.name:
            level, message = Level.LOST, f"bound, but not declared. {INTERNAL}"
        found.note_about(level, binding.origin, kind, name, f"{message} Its bindings are kept, and wait for it.")
    return True


def attach(found: Source, imported_queues: Sequence[ImportedResource]) -> list[ImportedResource]:
    """Adds to the Queues' specs, and returns a Binding for each of the others."""
    queues = {(imported.vhost, imported.object_name or ""): imported for imported in imported_queues}
    groups: dict[tuple[object, ...], list[source.Binding]] = defaultdict(list)
    for b in found.bindings:
        if _is_kept(found, b, queues):
            groups[b.vhost, b.exchange, b.to_queue, b.destination, canonical(b.arguments)].append(b)
    resources = []
    # Sorted, as two exports of one broker list them in different orders.
    for group in (groups[key] for key in sorted(groups, key=str)):
        first = group[0]
        queue = queues.get((first.vhost, first.destination)) if first.to_queue else None
        for keys in _chunks(sorted({binding.routing_key for binding in group})):
            entry: Json = {"routingKeys": keys} if keys != [""] else {}
            entry |= {"arguments": first.arguments} if first.arguments else {}
            spec = {
                "exchange": first.exchange,
                "toQueue" if first.to_queue else "toExchange": first.destination,
                **entry,
            }
            preferred_name = first.origin.name or f"{first.exchange}-to-{first.destination}"
            imported = ImportedResource("Binding", first.origin, preferred_name, spec, first.vhost)
            if problems := imported.parsed()[1]:
                message = f"The binding from {first.exchange!r} to {first.destination!r} is left out: {problems[0]}."
                found.note(Level.LOST, first.origin, message)
            elif queue and len(queue.spec.setdefault("bindings", [])) < MOST_BINDINGS:
                queue.spec["bindings"].append({"exchange": first.exchange, **entry})
            else:
                resources.append(imported)
    return resources
