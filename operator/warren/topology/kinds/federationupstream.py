"""A FederationUpstream expands to an upstream. RabbitMQ links it to each queue and exchange whose policy names it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.default_vhost import vhost_of
from warren.api.federation import FederationUpstreamSpec
from warren.api.resource import Problem, Resource
from warren.api.risks import ACCEPT_RISK
from warren.api.units import milliseconds
from warren.topology.kinds import links
from warren.topology.kinds.federation import served_by, unlinked
from warren.topology.kinds.links import DesiredLink, Link
from warren.topology.model.desired import BrokerFacts, DesiredResource, Expansion
from warren.topology.model.marks import mark_for
from warren.topology.model.objects import ObjectType, Snapshot
from warren.topology.model.steps import Step, Write

_RECONNECT_SECONDS = 3.0
_STARTING = "it is still starting. If that lasts, check the URI, the network and the upstream's log"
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
        why = _STARTING if row.get("status") == "starting" else links.cause(row.get("error"))
        fault = None if row.get("status") == "running" else f"for {serves}, {why}"
        return links.LinkReport(row["upstream"], fault, row.get("status") in ("error", "shutdown"), serves)

    return links.parse_links(rows, None if statuses is None else map(report, statuses))


UPSTREAMS = ObjectType(
    links.UPSTREAM,
    ("parameters/federation-upstream", "federation-links"),
    _parse,
    optional=("federation-links",),
    moves_messages=True,
)


def _parse_namesakes(rows: list[Json], statuses: list[Json] | None) -> dict[str, bool]:
    linked = {(row["vhost"], row["upstream"]) for row in statuses or () if row.get("type") == "exchange"}
    fragile = (row for row in rows if not Link(row["vhost"], dict(row["value"])).keeps_buffer)
    return {row["name"]: True for row in fragile if statuses is None or (row["vhost"], row["name"]) in linked}


NAMESAKES = ObjectType(links.NAMESAKE, UPSTREAMS.lists, _parse_namesakes, UPSTREAMS.optional, in_other_vhosts=True)


@dataclass(frozen=True)
class DesiredUpstream(DesiredLink):
    by_default: tuple[str, ...] = ()
    """The keys of its value that Warren adds unasked."""

    noun = UPSTREAMS.name
    component = "federation-upstream"
    plugin = "rabbitmq_federation"

    def should_run(self, snapshot: Snapshot) -> bool:
        """An upstream has no link until a policy uses it."""
        return bool(served_by(snapshot, self.name))

    def faults(self, snapshot: Snapshot) -> Iterator[Verdict]:
        for key in unlinked(snapshot, self.key)[:1]:
            yield Verdict(Reason.LINK_DOWN, f"RabbitMQ has no link for the {key}. Warren has it start one in a minute.")
        yield from super().faults(snapshot)

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        """A queue that outlives its link would refuse new arguments, so the link is first told to delete it."""
        found: Link | None = snapshot.objects.get(self.key)
        for step in super().writes(snapshot, secrets):
            assert isinstance(step, Write)
            if (
                found
                and found.keeps_buffer
                and found.changed_buffer_arguments(self.value)
                and self.should_run(snapshot)
            ):
                body = {"value": {**found.value, links.CLEANUP_MODE: "default"}}
                what = f"have {self.key} delete its queues on the upstream"
                yield replace(step, description=what, body=body, pause=_RECONNECT_SECONDS)
            yield step

    def left_undone(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> str | None:
        asked = {key: value for key, value in self.value.items() if key not in self.by_default}
        if not (self.by_default and self.is_on_broker_as(asked, snapshot, secrets)):
            return None
        return (
            "It lacks resource-cleanup-mode: never, so Warren holds each edit that would restart its exchange links. "
            f"To set that, wait until their queues on the upstream are empty, and add {ACCEPT_RISK}: LinkRestart."
        )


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
    defaults = {} if links.CLEANUP_MODE in (spec.extra or {}) else {links.CLEANUP_MODE: "never"}
    upstream = DesiredUpstream(
        resource.object_name,
        vhost_of(resource, broker),
        {**defaults, **links.parameter(spec, keys)},
        links.is_tenant(resource),
        tuple(defaults),
        secret_refs=links.secret_refs({"uri": spec.uri_secret_ref}),
    )
    return DesiredResource(resource, (upstream, mark_for(upstream.key, resource, broker)))


def _problems(resource: Resource[FederationUpstreamSpec], spec: FederationUpstreamSpec) -> Iterator[Problem]:
    return links.extra_problems(spec, _FIELDS)


EXPANSION = Expansion(_expand, UPSTREAMS.name, _problems, reads=(UPSTREAMS, NAMESAKES))
