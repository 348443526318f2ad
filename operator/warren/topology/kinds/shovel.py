"""A Shovel expands to a dynamic shovel. It is written only once its ends in this vhost exist.

RabbitMQ would otherwise declare a missing queue itself, as a rule with the wrong type and without its policy.

For a source exchange RabbitMQ would use a temporary queue, which goes with its messages at each restart. So a shovel
reads an exchange of its own vhost through a buffer: a quorum queue that Warren makes and binds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from warren.api import versions
from warren.api.base import Json
from warren.api.default_vhost import vhost_of
from warren.api.names import shovel_buffer_name
from warren.api.resource import Problem, Resource
from warren.api.risks import ACCEPT_RISK, RiskReason
from warren.api.shovel import ShovelEnd, ShovelSpec
from warren.topology.kinds import links, uris
from warren.topology.kinds.links import DesiredLink, Link
from warren.topology.kinds.queue import fallback_queue
from warren.topology.model.desired import BrokerFacts, DesiredResource, Expansion
from warren.topology.model.marks import mark_for
from warren.topology.model.objects import Binding, Key, ObjectType, Snapshot
from warren.topology.model.steps import Step

SELF_DELETING = ("src-delete-after", "src-delete-after-duration", "delete-after")
_SIDES = {"src": "source", "dest": "destination"}
_END_FIELDS = {"queue": "queue", "exchange": "exchange", "exchange-key": "routingKey"}
_FIELDS = {
    "src-prefetch-count": "prefetch",
    **{f"{side}-{key}": f"{end}.{field}" for side, end in _SIDES.items() for key, field in _END_FIELDS.items()},
}
_BLOCKED = "its destination has a memory or disk alarm, and blocks publishers. It goes on when the alarm clears"


def _parse(rows: list[Json], statuses: list[Json] | None) -> dict[str, Link]:
    def report(row: Json) -> links.LinkReport:
        state = row.get("state")
        fault = _BLOCKED if state == "blocked" else links.cause(row.get("reason"))
        return links.LinkReport(row["name"], None if state in ("running", "flow") else fault, state == "terminated")

    return links.parse_links(rows, None if statuses is None else map(report, statuses))


SHOVELS = ObjectType(links.SHOVEL, ("parameters/shovel", "shovels"), _parse, optional=("shovels",), moves_messages=True)


@dataclass(frozen=True)
class DesiredShovel(DesiredLink):
    without_buffer: Json | None = None
    """Its value if it reads its source exchange through RabbitMQ's temporary queue, in place of a buffer."""
    is_listed_when_down: bool = False

    noun = component = links.SHOVEL
    plugin = "rabbitmq_shovel"

    def restart(self, snapshot: Snapshot) -> Step | None:
        """A write that fails halfway stores a shovel and starts nothing, and RabbitMQ ignores the same write again.

        It may also run and be missing from the list. So it is left alone where a restart would drop its messages.
        """
        found: Link | None = snapshot.objects.get(self.key)
        if not (self.is_listed_when_down and found and found.states == () and "src-queue" in found.value):
            return None
        if found.value.get("ack-mode", "on-confirm") != "on-confirm":
            return None
        source = snapshot.entities.get(Key("queue", found.value["src-queue"]))
        if source and (source.auto_delete or source.type == "stream"):
            return None
        uri = found.value["src-uri"]
        reworded = [uri] if isinstance(uri, str) else uri[0] if len(uri) == 1 else uri[::-1]
        return self._write(f"start {self.key} again", {**found.value, "src-uri": reworded})

    def left_undone(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> str | None:
        if not (self.without_buffer and self.is_on_broker_as(self.without_buffer, snapshot, secrets)):
            return None
        return (
            "It reads its source through a temporary queue, which a restart deletes, so Warren holds each edit. "
            f"To give it a lasting queue, wait until none of its messages waits, and add {ACCEPT_RISK}: LinkRestart."
        )


def local_key(end: ShovelEnd) -> Key | None:
    """The queue or exchange of an end that is in the Shovel's own vhost."""
    if end.uri_secret_ref:
        return None
    if end.queue or (end.exchange == "" and end.routing_key):
        return Key("queue", end.queue or end.routing_key or "")
    return Key("exchange", end.exchange) if end.exchange else None


def _keys(side: str, end: ShovelEnd, extra: Json, vhost: str, broker: BrokerFacts) -> Json:
    keys: Json = {"queue": end.queue, "exchange": end.exchange, "exchange-key": end.routing_key}
    if not end.uri_secret_ref:
        keys["uri"] = uris.within(vhost)
    asks_to_declare = end.uri_secret_ref and {f"{side}-predeclared", f"{side}-queue-args"} & extra.keys()
    if end.queue and versions.PREDECLARED_SHOVEL_ENDS.include(broker.version) and not asks_to_declare:
        keys["predeclared"] = True
    return {f"{side}-{key}": value for key, value in keys.items()}


def _value(spec: ShovelSpec, source: ShovelEnd, vhost: str, broker: BrokerFacts) -> Json:
    keys: Json = {"src-prefetch-count": spec.prefetch}
    for side, end in (("src", source), ("dest", spec.destination)):
        keys |= _keys(side, end, spec.extra or {}, vhost, broker)
    return links.parameter(spec, keys)


def _expand(resource: Resource[ShovelSpec], spec: ShovelSpec, broker: BrokerFacts) -> DesiredResource:
    vhost, source = vhost_of(resource, broker), spec.source
    shovel = DesiredShovel(
        resource.object_name,
        vhost,
        _value(spec, source, vhost, broker),
        links.is_tenant(resource),
        is_listed_when_down=versions.LISTS_SHOVELS_THAT_ARE_DOWN.include(broker.version),
        needs=tuple(filter(None, map(local_key, (source, spec.destination)))),
        secret_refs=links.secret_refs({"src-uri": source.uri_secret_ref, "dest-uri": spec.destination.uri_secret_ref}),
    )
    mark = mark_for(shovel.key, resource, broker)
    if source.uri_secret_ref or not source.exchange:
        return DesiredResource(resource, (shovel, mark))
    buffer = fallback_queue(shovel_buffer_name(shovel.name), goes_with_owner=False)
    value = _value(spec, ShovelEnd(queue=buffer.key.name), vhost, broker)
    shovel = replace(shovel, value=value, without_buffer=shovel.value, needs=(*shovel.needs, buffer.key))
    binding = Binding(source.exchange, buffer.key, source.routing_key or "")
    return DesiredResource(resource, (shovel, buffer, mark), (binding,))


def _as_found(desired: DesiredResource, snapshot: Snapshot) -> DesiredResource:
    """A shovel that has a temporary queue keeps it, until its resource accepts the restart that drops it."""
    shovel = desired.objects[0] if desired.bindings else None
    if not (isinstance(shovel, DesiredShovel) and shovel.without_buffer):
        return desired
    found: Link | None = snapshot.objects.get(shovel.key)
    if not found or "src-exchange" not in found.value or desired.resource.accepts(RiskReason.LINK_RESTART):
        return desired
    shovel = replace(shovel, value=shovel.without_buffer, needs=shovel.needs[:-1])
    return replace(desired, objects=(shovel, desired.objects[-1]), bindings=())


def _problems(resource: Resource[ShovelSpec], spec: ShovelSpec) -> Iterator[Problem]:
    extra = spec.extra or {}
    yield from links.extra_problems(spec, _FIELDS)
    for key in SELF_DELETING:
        if extra.get(key, "never") != "never":
            yield Problem(("spec", "extra", key), "the shovel would delete itself, and Warren make it again: remove it")
    if (spec.source.queue, spec.source.exchange) == (None, None) and "src-address" not in extra:
        yield Problem(("spec", "source"), "give queue or exchange, or for AMQP 1.0 put src-address into extra")
    for side, end in zip(_SIDES, (spec.source, spec.destination), strict=True):
        if not end.uri_secret_ref and extra.get(f"{side}-predeclared", True) is not True:
            message = "a shovel must not declare a queue in its own vhost: remove this, and add a Queue"
            yield Problem(("spec", "extra", f"{side}-predeclared"), message)


def _not_for_tenants(shovel: Resource[ShovelSpec]) -> tuple[str, str] | None:
    # Other protocols read a URI by other rules than the ones that a tenant's are checked by.
    chosen = shovel.spec and {"src-protocol", "dest-protocol"} & (shovel.spec.extra or {}).keys()
    return ("A Shovel's src-protocol and dest-protocol are", "Remove them, or move it there") if chosen else None


EXPANSION = Expansion(
    _expand, "shovel", _problems, reads=(SHOVELS,), not_for_tenants=_not_for_tenants, as_found=_as_found
)
