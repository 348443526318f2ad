"""A FederationUpstream expands to an upstream. RabbitMQ links it to each queue and exchange whose policy names it."""

from collections.abc import Iterator
from dataclasses import dataclass

from warren.api.base import Json
from warren.api.default_vhost import vhost_of
from warren.api.federation import FederationUpstreamSpec
from warren.api.resource import Problem, Resource
from warren.api.units import milliseconds
from warren.topology.kinds import links
from warren.topology.kinds.links import DesiredLink, Link
from warren.topology.model.desired import BrokerFacts, DesiredResource, Expansion
from warren.topology.model.marks import mark_for
from warren.topology.model.objects import Entity, ObjectType, Snapshot

_FIELDS = {
    "exchange": "exchange",
    "queue": "queue",
    "max-hops": "maxHops",
    "expires": "expires",
    "message-ttl": "messageTTL",
}


def _parse(rows: list[Json], statuses: list[Json] | None) -> dict[str, Link]:
    def report(row: Json) -> links.LinkReport:
        kind = "exchange" if row.get("type") == "exchange" else "queue"
        serves = f"{kind} {row.get(kind)!r}"
        fault = None if row.get("status") == "running" else f"for {serves}, {links.cause(row.get('error'))}"
        return links.LinkReport(row["upstream"], fault, serves)

    return links.parse_links(rows, None if statuses is None else map(report, statuses))


UPSTREAMS = ObjectType(
    "federation upstream",
    ("parameters/federation-upstream", "federation-links"),
    _parse,
    optional=("federation-links",),
)


@dataclass(frozen=True)
class DesiredUpstream(DesiredLink):
    noun = UPSTREAMS.name
    component = "federation-upstream"
    plugin = "rabbitmq_federation"

    def should_run(self, snapshot: Snapshot) -> bool:
        """An upstream has no link until a policy uses it."""
        return any(is_federated(snapshot, entity, self.name) for entity in snapshot.entities.values())


def is_federated(snapshot: Snapshot, entity: Entity, upstream: str) -> bool:
    policy = snapshot.policies.get(entity.policy or "")
    if policy is None or not entity.key.name or entity.internal or entity.type == "stream":
        return False
    keys = policy.definition
    return bool(keys.get("federation-upstream") == upstream or keys.get("federation-upstream-set") == "all")


def _expand(
    resource: Resource[FederationUpstreamSpec], spec: FederationUpstreamSpec, broker: BrokerFacts
) -> DesiredResource:
    keys = {
        "exchange": spec.exchange,
        "queue": spec.queue,
        "prefetch-count": spec.prefetch,
        "max-hops": spec.max_hops,
        "expires": spec.expires and milliseconds(spec.expires),
        "message-ttl": spec.message_ttl and milliseconds(spec.message_ttl),
    }
    upstream = DesiredUpstream(
        resource.object_name,
        vhost_of(resource, broker),
        links.parameter(spec, keys),
        links.is_tenant(resource),
        secret_refs=links.secret_refs({"uri": spec.uri_secret_ref}),
    )
    return DesiredResource(resource, (upstream, mark_for(upstream.key, resource, broker)))


def _problems(resource: Resource[FederationUpstreamSpec], spec: FederationUpstreamSpec) -> Iterator[Problem]:
    return links.extra_problems(spec, _FIELDS)


EXPANSION = Expansion(_expand, UPSTREAMS.name, _problems, reads=(UPSTREAMS,))
