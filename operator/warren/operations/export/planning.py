"""The operator's passes over one Broker's resources, simulated on an empty RabbitMQ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warren.api import access, versions
from warren.api.base import Json
from warren.api.broker import BrokerSpec
from warren.api.conditions import Reason
from warren.api.default_vhost import vhost_of
from warren.api.kinds import BROKER, VHOST
from warren.api.resource import Ref, Resource
from warren.broker.identity import Identity
from warren.importers.neighbours import Neighbours
from warren.operations.errors import Failure
from warren.operations.export.definitions import Definitions, salt_for
from warren.topology import kinds
from warren.topology.claims.admission import further_vhosts
from warren.topology.claims.ownership import resolve_claims
from warren.topology.flow.routing import BUILT_IN
from warren.topology.kinds import accounts
from warren.topology.kinds.links import DesiredLink
from warren.topology.kinds.user import DesiredUser
from warren.topology.kinds.vhost import MAX_QUEUES, Vhost
from warren.topology.model.desired import BrokerFacts, DesiredObject, DesiredResource
from warren.topology.model.marks import mark_key
from warren.topology.model.objects import Key, Snapshot
from warren.topology.model.steps import Write
from warren.topology.report.refusals import refusals, versions_meant
from warren.topology.report.simulate import Simulation, simulate

# Only its defaults are used, where the files have no Broker.
_ANY_BROKER = {"rabbitmqClusterRef": {"name": "rabbitmq"}}


@dataclass(frozen=True)
class Options:
    rabbitmq: str | None = None
    broker: Ref | None = None
    secrets: Neighbours = field(default_factory=lambda: Neighbours((), None))
    """The Secrets whose passwords and URIs may go into the file."""
    administrator: tuple[str, str] | None = field(default=None, repr=False)


class Export(NamedTuple):
    definitions: Json
    problems: dict[Ref, str]
    """The resources that the operator would not make Ready."""
    unsupported: dict[Ref, str]
    """Those of which it would leave out what this RabbitMQ lacks."""
    without_password: list[Ref]
    without_uris: list[Ref]
    """Links, which are left out."""


class _GivenSecrets:
    """What is not given is planned as unknown, and kept track of."""

    def __init__(self, manifests: Neighbours) -> None:
        self._manifests = manifests
        self.lacking: dict[Ref, DesiredObject] = {}

    async def load(self, desired: DesiredResource, wanted: DesiredObject, *_: object) -> Mapping[str, str]:
        resource, refs = desired.resource, wanted.secret_refs
        if isinstance(wanted, DesiredUser) and not (refs or wanted.spec.passwordless):
            refs = {"password": (accounts.secret_name(resource), "password")}
        values = {
            label: self._manifests.value("Secret", {"name": name, "key": key}, resource.namespace) or ""
            for label, (name, key) in (refs or {}).items()
        }
        if not all(values.values()):
            self.lacking[resource.ref] = wanted
            return {}
        return values | ({"salt": salt_for(wanted.name).hex()} if isinstance(wanted, DesiredUser) else {})


def _one_broker(resources: Sequence[Resource[Any]], wanted: Ref | None) -> Ref:
    named = sorted({each.broker for each in resources if each.broker and each.ref.kind in kinds.EXPANSIONS})
    if not named:
        raise Failure("The files declare nothing that is kept on a broker, such as a Queue.")
    if wanted in named or (wanted is None and len(named) == 1):
        return wanted or named[0]
    choices = ", ".join(f"{each.namespace}/{each.name}" for each in named)
    raise Failure(f"A definitions file is for one RabbitMQ. Give --broker with one of those in use: {choices}.")


def _facts(resources: Sequence[Resource[Any]], broker: Ref, options: Options) -> BrokerFacts:
    given = next((each.spec for each in resources if each.ref == broker and each.ref.kind == BROKER.name), None)
    spec: BrokerSpec = given or BrokerSpec.model_validate(_ANY_BROKER)
    features = frozenset(("message_containers", "rabbitmq_4.0.0"))
    identity = Identity("", versions_meant(options.rabbitmq)[-1], "export", features=features)
    if not versions.SUPPORTED.include(identity.version):
        raise Failure("Warren needs RabbitMQ 3.13 or newer. Give --rabbitmq such a version.")
    tenants = (each.namespace for each in resources if each.ref.kind == VHOST.name)
    caps = {namespace: limits for namespace in tenants if (limits := access.own_vhost_limits(spec, namespace, None))}
    login = options.administrator[0] if options.administrator else ""
    return identity.facts(broker, spec, login, None)._replace(own_vhosts=caps)


async def export(resources: Sequence[Resource[Any]], options: Options) -> Export:
    broker = _one_broker(resources, options.broker)
    facts, secrets = _facts(resources, broker, options), _GivenSecrets(options.secrets)
    members = [each for each in resources if each.broker == broker and each.ref.kind in kinds.EXPANSIONS]
    by_vhost: defaultdict[str | None, list[Resource[Any]]] = defaultdict(list)
    for each in members:
        by_vhost[None if each.ref.kind in kinds.ON_THE_SERVER else vhost_of(each, facts)].append(each)
    declared = {each.object_name for each in members if each.ref.kind == VHOST.name}
    used = {name for r in members if r.ref.kind != VHOST.name for name in (vhost_of(r, facts), *further_vhosts(r))}

    definitions, problems, unsupported = Definitions(facts.version), dict[Ref, str](), dict[Ref, str]()

    def take(run: Simulation, vhost: str | None) -> None:
        links = (each for each in secrets.lacking.values() if isinstance(each, DesiredLink) and each.vhost == vhost)
        left_out = {key for each in links for key in (each.key, mark_key(each.key))}
        writes = (step for step in run.steps if isinstance(step, Write) and step.key not in left_out)
        definitions.add_writes(writes, run.after)
        for ref, verdict in ((ref, each.verdict) for ref, each in run.outcomes.items() if not each.verdict.ready):
            (unsupported if verdict.reason is Reason.UNSUPPORTED else problems)[ref] = verdict.message
        for resource in by_vhost[vhost]:
            # A problem of the whole spec is one that the operator reports as Unsupported.
            if refused := [p for p in refusals(resource, [facts.version], run.after.entities) if p.path != ("spec",)]:
                problems[resource.ref] = f"RabbitMQ would refuse it: {refused[0]}."

    for name in sorted(declared | used):
        definitions.add_vhost(name)
    implied = Snapshot(objects={Key("vhost", name): Vhost() for name in used - declared})
    server = await simulate(resolve_claims(by_vhost[None], facts), implied, secrets)
    take(server, None)
    for vhost in sorted(filter(None, by_vhost)):
        limit = server.after.objects.get(Key("vhost", vhost), Vhost()).limits.get(MAX_QUEUES)
        run = await simulate(resolve_claims(by_vhost[vhost], facts), Snapshot(BUILT_IN), secrets, max_queues=limit)
        definitions.add_topology(vhost, run.after)
        take(run, vhost)

    users = {ref: each for ref, each in secrets.lacking.items() if isinstance(each, DesiredUser)}
    for user in users.values():
        definitions.remove_password(user.name)
    if options.administrator:
        if any(each.ref.kind == "User" and each.object_name == facts.login for each in members):
            raise Failure(f"A User has the name {facts.login!r}. Give the administrator another.")
        definitions.add_administrator(*options.administrator)
    return Export(definitions.document(), problems, unsupported, sorted(users), sorted(secrets.lacking.keys() - users))
