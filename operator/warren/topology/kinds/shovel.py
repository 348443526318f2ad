"""A Shovel expands to a dynamic shovel. It is written only once its ends in this vhost exist.

RabbitMQ would otherwise declare a missing queue itself, as a rule with the wrong type and without its policy.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from warren.api import versions
from warren.api.base import Json
from warren.api.default_vhost import vhost_of
from warren.api.resource import Problem, Resource
from warren.api.shovel import ShovelEnd, ShovelSpec
from warren.topology.kinds import links, uris
from warren.topology.kinds.links import DesiredLink, Link
from warren.topology.model.desired import BrokerFacts, DesiredResource, Expansion
from warren.topology.model.marks import mark_for
from warren.topology.model.objects import Key, ObjectType

_SIDES = {"src": "source", "dest": "destination"}
_END_FIELDS = {"queue": "queue", "exchange": "exchange", "exchange-key": "routingKey"}
_FIELDS = {
    "src-prefetch-count": "prefetch",
    **{f"{side}-{key}": f"{end}.{field}" for side, end in _SIDES.items() for key, field in _END_FIELDS.items()},
}


def _parse(rows: list[Json], statuses: list[Json] | None) -> dict[str, Link]:
    def report(row: Json) -> links.LinkReport:
        runs = row.get("state") in ("running", "flow")
        return links.LinkReport(row["name"], None if runs else links.cause(row.get("reason")))

    return links.parse_links(rows, None if statuses is None else map(report, statuses))


SHOVELS = ObjectType("shovel", ("parameters/shovel", "shovels"), _parse, optional=("shovels",))


@dataclass(frozen=True)
class DesiredShovel(DesiredLink):
    noun = component = "shovel"
    plugin = "rabbitmq_shovel"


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


def _expand(resource: Resource[ShovelSpec], spec: ShovelSpec, broker: BrokerFacts) -> DesiredResource:
    vhost, ends = vhost_of(resource, broker), {"src": spec.source, "dest": spec.destination}
    keys: Json = {"src-prefetch-count": spec.prefetch}
    for side, end in ends.items():
        keys |= _keys(side, end, spec.extra or {}, vhost, broker)
    shovel = DesiredShovel(
        resource.object_name,
        vhost,
        links.parameter(spec, keys),
        links.is_tenant(resource),
        needs=tuple(filter(None, map(local_key, ends.values()))),
        secret_refs=links.secret_refs({f"{side}-uri": end.uri_secret_ref for side, end in ends.items()}),
    )
    return DesiredResource(resource, (shovel, mark_for(shovel.key, resource, broker)))


def _problems(resource: Resource[ShovelSpec], spec: ShovelSpec) -> Iterator[Problem]:
    extra = spec.extra or {}
    yield from links.extra_problems(spec, _FIELDS)
    for key in ("src-delete-after", "delete-after"):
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


EXPANSION = Expansion(_expand, "shovel", _problems, reads=(SHOVELS,), not_for_tenants=_not_for_tenants)
