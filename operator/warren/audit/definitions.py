"""A definitions file as an inventory.

A file says less than a broker does. It has no internal exchanges and no exclusive queues, and does not say which policy
won a tie. What it only implies stands here as an object of unknown type, about which no finding is made.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from warren.api.default_vhost import ROOT_VHOST
from warren.api.policy_keys import Version
from warren.audit.inventory import Inventory, Vhost
from warren.audit.policies import Contest
from warren.importers import definitions, source
from warren.importers.policies import plain
from warren.importers.schema import BadInput, Input
from warren.importers.source import Level, Source
from warren.topology.flow.routing import BUILT_IN
from warren.topology.kinds.links import SHOVEL, UPSTREAM, Link
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.policies.matching import Matcher
from warren.topology.report.refusals import versions_meant

_ONLY_THE_FILE = (
    "A file shows neither messages nor consumers, nor what applications declare as they start. "
    "Audit the running broker to see those."
)
_MOST_READINGS = 6
_Declared = TypeVar("_Declared", bound=source.Declared | source.Link)


def read(documents: Sequence[Input]) -> Inventory:
    """Raises BadInput, also for a single bad entry: without it, the rest could seem to be at fault."""
    exports = [each for each in documents if definitions.recognises(each.body)]
    if not exports:
        raise BadInput(
            "This is no definitions export. Make one with rabbitmqctl export_definitions, or check Warren's manifests "
            "with warren validate."
        )
    found = Source()
    for export in exports:
        definitions.read_into(found, export)
    if found.unreadable:
        raise BadInput(*found.unreadable)
    doubts = (
        f"A broker may not hold what {note.place} says. {note.message}"
        for note in found.all_notes()
        if note.level is Level.SOURCE_PROBLEM
    )
    return Inventory(found.version, list(_vhosts(found)), unseen=[_ONLY_THE_FILE, *doubts])


def _by_vhost(items: Iterable[_Declared]) -> Mapping[str, list[_Declared]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[item.vhost or ROOT_VHOST].append(item)
    return grouped


def _vhosts(found: Source) -> Iterator[Vhost]:
    queues, exchanges = _by_vhost(found.queues.values()), _by_vhost(found.exchanges.values())
    policies, imposed = _by_vhost(found.policies.values()), _by_vhost(found.operator_policies.values())
    bindings, links = _by_vhost(found.bindings), _by_vhost(found.links.values())
    shovelled = _shovelled_exchanges(found.links.values())
    for name in sorted({*found.vhosts, *queues, *exchanges, *policies, *imposed, *bindings, *links}):
        default = found.vhosts[name].default_queue_type if name in found.vhosts else None
        types = {queue.name: _possible_types(found, queue, default) for queue in queues[name]}
        entities = [*(_queue(each, types[each.name][0]) for each in queues[name]), *map(_exchange, exchanges[name])]
        snapshot = Snapshot(
            entities={**BUILT_IN, **{each.key: each for each in entities if each.key.name}},
            bindings={_binding(each): "" for each in bindings[name] if each.exchange},
            policies={each.name: plain(each) for each in policies[name]},
            operator_policies={each.name: plain(each) for each in imposed[name]},
            objects={_link_key(each): Link(name, each.definition) for each in links[name]},
        )
        yield Vhost(
            name,
            _readings(_with_implied(snapshot, shovelled), types, versions_meant(found.version)[-1]),
            dangling=list(_dangling(snapshot)),
            ignored_types={q.name: q.type for q in queues[name] if q.type and len(types[q.name]) > 1},
        )


def _possible_types(found: Source, queue: source.Queue, vhost_default: str | None) -> list[str]:
    """First the type that loading the file gives it. The broker that it was exported from may have another."""
    if queue.type and (queue.vhost, queue.name) not in found.typed_by_key_only:
        return [queue.type]
    loaded = vhost_default if vhost_default in ("quorum", "stream") and not queue.transient else "classic"
    return list(dict.fromkeys([loaded or "classic", queue.type or "classic"]))


def _queue(queue: source.Queue, queue_type: str) -> Entity:
    entity = Entity(Key("queue", queue.name), queue_type, queue.arguments)
    return replace(entity, durable=queue.durable, auto_delete=queue.auto_delete, exclusive=queue.exclusive)


def _exchange(exchange: source.Exchange) -> Entity:
    key = Key("exchange", exchange.name)
    return Entity(key, exchange.type, exchange.arguments, exchange.internal, auto_delete=exchange.auto_delete)


def _binding(binding: source.Binding) -> Binding:
    destination = Key(binding.destination_type, binding.destination)
    return Binding.of(binding.exchange, destination, binding.routing_key, binding.arguments)


def _link_key(link: source.Link) -> Key:
    return Key(SHOVEL if link.component == "shovel" else UPSTREAM, link.name)


def _shovelled_exchanges(links: Iterable[source.Link]) -> set[str]:
    """Any URI may lead back to this broker, so these count in each vhost."""
    return {name for link in links if isinstance(name := link.definition.get("src-exchange"), str)}


def _dangling(snapshot: Snapshot) -> Iterator[Binding]:
    """An exchange with bindings of its own may be an internal one."""
    sources = {binding.ends[0] for binding in snapshot.bindings}
    for binding in snapshot.bindings:
        end = binding.destination
        if not (snapshot.has(end) or end in sources or end.name.startswith("amq.")):
            yield binding


def _with_implied(snapshot: Snapshot, shovelled: set[str]) -> Snapshot:
    """Adds the ends of bindings and the queues that shovels declare. A source exchange has unlisted bindings."""
    implied = [end for binding in snapshot.bindings for end in binding.ends]
    for link in snapshot.objects.values():
        names = (link.value.get(f"{side}-queue") for side in ("src", "dest"))
        implied += (Key("queue", name) for name in names if isinstance(name, str))
    entities = {**{key: Entity(key, "") for key in implied}, **snapshot.entities}
    sources = (key for name in shovelled if (key := Key("exchange", name)) in entities)
    return replace(snapshot, entities={**entities, **{key: Entity(key, "") for key in sources}})


def _readings(snapshot: Snapshot, types: Mapping[str, list[str]], version: Version) -> list[Snapshot]:
    """The nth reading takes the nth choice for each queue and exchange, or its last."""
    matcher = Matcher(snapshot.policies)

    def choices(entity: Entity) -> Iterator[Entity]:
        is_listed = entity.key.kind == "queue" and entity.key.name in types
        for typed in (replace(entity, type=each) for each in (types[entity.key.name] if is_listed else [entity.type])):
            contest = Contest.of(matcher, typed, version)
            if not typed.type or (contest.in_doubt and not contest.applicable):
                yield Entity(entity.key, "")
            else:
                yield from [replace(typed, policy=each.name) for each in contest.winners] or [typed]

    possible = [list(choices(entity)) for entity in snapshot.entities.values()]
    count = min(max(map(len, possible)), _MOST_READINGS)
    possible = [each if len(each) <= count else [Entity(each[0].key, "")] for each in possible]
    return [
        replace(snapshot, entities={each[0].key: each[min(number, len(each) - 1)] for each in possible})
        for number in range(count)
    ]
