"""What is wrong with a set of resources, beyond what the API server sees in each alone."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from warren.api import access
from warren.api.broker import DEFAULT_POLICY_PRIORITY
from warren.api.exchange import ExchangeSpec
from warren.api.kinds import BROKER, QUEUE, VHOST
from warren.api.queue import QueueSpec
from warren.api.resource import Problem, Ref, Resource
from warren.api.risks import ACCEPT_RISK, RiskReason, named_reasons, unaccepted
from warren.api.user import UserSpec
from warren.api.worker import WorkerSpec
from warren.manifests import workers
from warren.manifests.layout import Layout, Scope
from warren.manifests.references import Declared, bindings_of, references
from warren.topology import kinds
from warren.topology.claims.admission import further_vhosts, has_uri, no_own_vhost, only_for_brokers_namespace
from warren.topology.claims.ownership import dead_letter_cycles
from warren.topology.flow.findings import Findings
from warren.topology.flow.routing import BUILT_IN, MATCH_MODES, routes_as
from warren.topology.kinds.accounts import secret_name
from warren.topology.kinds.links import is_tenant
from warren.topology.kinds.policy import DesiredPolicy
from warren.topology.kinds.upstream_names import UPSTREAM, UPSTREAM_SET, policy_keys_of
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import Key, Policy, Snapshot
from warren.topology.policies.effective import Effects, describe, lost_keys, same
from warren.topology.policies.matching import Matcher
from warren.topology.report.review import intent_of, scaled_to_zero


class Severity(Enum):
    ERROR = auto()
    DANGLING = auto()
    """An error, unless the object is made elsewhere."""
    WARNING = auto()


class Finding(NamedTuple):
    ref: Ref
    problem: Problem
    severity: Severity = Severity.ERROR


def _finding(resource: Resource[Any], path: str, message: str, severity: Severity = Severity.ERROR) -> Finding:
    return Finding(resource.ref, Problem(tuple(path.split(".")), message), severity)


def check(layout: Layout, locate: Callable[[Ref], object] = str) -> Iterator[Finding]:
    """`locate` says where a resource is written, for findings that involve two."""
    declared = Declared(layout)
    holders: dict[tuple[object, str], Resource[Any]] = {}
    has_brokers = any(ref.kind == BROKER.name for ref in layout.resources)
    for resource in layout.resources.values():
        yield from (Finding(resource.ref, p) for p in kinds.problems(resource) if p not in resource.problems)
        yield from _access(layout, resource, has_brokers)
        yield from _dangling(layout, declared, resource)
        yield from _super_stream_grants(declared, resource)
        yield from _accepted_risks(resource)
        for path, within, what in _claims(layout, resource):
            if (holder := holders.setdefault((within, what), resource)) is not resource:
                message = (
                    f"{holder.ref} ({locate(holder.ref)}) claims {what} too, and only the older gets it: remove one"
                )
                yield _finding(resource, path, message)
        if isinstance(resource.spec, WorkerSpec):
            yield from _worker(layout, resource, resource.spec)
    for scope in layout.scopes.values():
        cycles = list(_cycles(scope))
        yield from cycles or _risks(layout, scope)
        for desired in scope.resources:
            yield from _bindings(scope, desired.resource)
            yield from _overridden(desired)
            yield from _priority(layout, scope, desired)
            yield from _upstream_set(desired.resource)
            yield from _built_in(desired.resource)
            yield from _left_out_of_exports(desired.resource)
            yield from _reordered_by_retries(desired.resource)


def _claims(layout: Layout, resource: Resource[Any]) -> Iterator[tuple[str, object, str]]:
    spec = resource.spec
    path = "spec.name" if getattr(spec, "name", None) else "metadata.name"
    if key := kinds.claimed_key(resource):
        on_server = resource.ref.kind in kinds.ON_THE_SERVER
        yield path, layout.server(resource) if on_server else layout.place(resource), f"the {key}"
    if isinstance(spec, UserSpec):
        yield "spec.secretName", resource.namespace, f"the Secret {secret_name(resource)}"
    elif isinstance(spec, WorkerSpec) and (target := spec.scale_target_ref):
        yield "spec.scaleTargetRef", resource.namespace, f"the {target.kind} {target.name}"
    elif isinstance(spec, WorkerSpec) and spec.template is not None:
        yield path, resource.namespace, f"the Deployment {resource.name}"


def _not_allowed(layout: Layout, resource: Resource[Any], namespace: str) -> str | None:
    spec = layout.broker_spec(resource)
    # A namespace's labels are not known offline.
    if not spec or not resource.broker or any(entry.namespace_selector for entry in spec.allow or ()):
        return None
    if resource.ref.kind == VHOST.name:
        allowed = namespace == resource.broker.namespace or access.own_vhost_limits(spec, namespace, None)
        return None if allowed else no_own_vhost(resource).message
    for vhost in (layout.vhost(resource), *further_vhosts(resource)):
        if verdict := access.refusal(resource.broker, spec, namespace, None, vhost, has_uri(resource)):
            return verdict.message
    return None


def _access(layout: Layout, resource: Resource[Any], has_brokers: bool) -> Iterator[Finding]:
    broker = resource.broker
    if broker is None:
        return
    if has_brokers and broker not in layout.resources:
        yield _finding(
            resource, "spec.brokerRef", f"{broker} is not among the Brokers in these files", Severity.WARNING
        )
    if verdict := only_for_brokers_namespace(resource):
        yield _finding(resource, "spec.brokerRef", verdict.message)
    elif message := _not_allowed(layout, resource, resource.namespace):
        yield _finding(resource, "spec.brokerRef", message)


def _dangling(layout: Layout, declared: Declared, resource: Resource[Any]) -> Iterator[Finding]:
    for path, key in references(resource):
        # Stream clients publish to the stream itself.
        if not (declared.has(resource, key) or (path[1] == "publish" and declared.is_stream(resource, key.name))):
            # Two Brokers that are not in the files may well name one RabbitMQ.
            if other := declared.through_another_broker(resource, key):
                message = f"the {key} is declared only through {other}, which must be the same RabbitMQ"
                yield Finding(resource.ref, Problem(path, message), Severity.WARNING)
            else:
                hint = declared.hint(resource, key)
                message = f"no resource declares the {key} in vhost {layout.vhost(resource)!r}: {hint}"
                yield Finding(resource.ref, Problem(path, message), Severity.DANGLING)


def _super_stream_grants(declared: Declared, user: Resource[Any]) -> Iterator[Finding]:
    spec = user.spec
    if not isinstance(spec, UserSpec) or (spec.permissions and spec.permissions.write):
        return
    for index, name in enumerate(granted := spec.publish or []):
        if missing := [each for each in declared.partitions(user, name) if each not in granted]:
            message = (
                f"only AMQP clients publish through the exchange of the super stream {name!r}, and stream clients to "
                f"its partitions: for those, list each partition too, such as {missing[0]!r}"
            )
            yield Finding(user.ref, Problem(("spec", "publish", index), message), Severity.WARNING)


def _worker(layout: Layout, worker: Resource[Any], spec: WorkerSpec) -> Iterator[Finding]:
    for index, each in enumerate(spec.queue_refs):
        ref = Ref(QUEUE.name, each.namespace or worker.namespace, each.name)
        path, queue = ("spec", "queueRefs", index), layout.resources.get(ref)
        if queue is None:
            message = f"there is no {ref}: add it, or correct the name, which is the resource's and not the broker's"
            yield Finding(worker.ref, Problem(path, message), Severity.DANGLING)
        elif queue.spec and queue.spec.type == "stream":
            yield Finding(worker.ref, Problem(path, f"{ref} is a stream, which has no backlog to scale on: remove it"))
        elif ref.namespace != worker.namespace and (refusal := _not_allowed(layout, queue, worker.namespace)):
            yield Finding(worker.ref, Problem(path, refusal))
    yield from (Finding(worker.ref, problem) for problem in workers.problems(layout, worker, spec))
    for risk in unaccepted(workers.risks(layout, worker, spec), worker.annotations.get(ACCEPT_RISK, "")):
        yield _finding(worker, "spec", str(risk), Severity.WARNING)


def _cycles(scope: Scope) -> Iterator[Finding]:
    queues = {w.resource.object_name: w for w in reversed(scope.resources) if w.resource.ref.kind == QUEUE.name}
    next_queue = {name: desired.fallback_queue for name, desired in reversed(queues.items()) if desired.fallback_queue}
    for cycle in dead_letter_cycles(next_queue):
        path = " → ".join(map(repr, (*cycle, cycle[0])))
        message = f"dead letters would go round in a cycle, {path}: point one of these elsewhere"
        yield _finding(queues[cycle[-1]].resource, "spec.deadLetter.queue", message)


def _risks(layout: Layout, scope: Scope) -> Iterator[Finding]:
    findings = Findings(
        scope.flow, intent_of(scope.resources, scaled_to_zero(scope.resources, layout.resources.values()))
    )
    for desired in scope.resources:
        if desired.objects:
            for risk in unaccepted(
                findings.of(desired.objects[0].key), desired.resource.annotations.get(ACCEPT_RISK, "")
            ):
                path = "spec.deadLetter" if getattr(desired.resource.spec, "dead_letter", None) else "spec"
                path = "spec" if risk.reason is RiskReason.QUEUE_EXPIRES else path
                yield _finding(desired.resource, path, str(risk), Severity.WARNING)


def _accepted_risks(resource: Resource[Any]) -> Iterator[Finding]:
    for word in named_reasons(resource.annotations.get(ACCEPT_RISK, "")):
        if word not in list(RiskReason):
            message = f"{word!r} is not a reason of AtRisk, so it accepts nothing: use {', '.join(RiskReason)}"
            yield Finding(resource.ref, Problem(("metadata", "annotations", ACCEPT_RISK), message), Severity.WARNING)


def _bindings(scope: Scope, resource: Resource[Any]) -> Iterator[Finding]:
    for path, binding in bindings_of(resource):
        key = Key("exchange", binding.exchange)
        exchange = scope.entities.get(key) or BUILT_IN.get(key)
        kind = routes_as(exchange) if exchange else None
        if kind == "headers" and (binding.arguments or {}).get("x-match", "all") not in MATCH_MODES:
            message = f"must be one of {', '.join(MATCH_MODES)}"
            yield Finding(resource.ref, Problem((*path, "arguments", "x-match"), message))
        elif kind == "headers" and not binding.arguments and any(binding.routing_keys):
            message = f"the {key} looks at headers and not at keys, so this gets every message: give arguments"
            yield Finding(resource.ref, Problem((*path, "routingKeys"), message), Severity.WARNING)
        elif kind == "direct" and any({"*", "#"} & set(each.split(".")) for each in binding.routing_keys):
            message = f"the {key} is direct, so * and # match only themselves: patterns need a topic exchange"
            yield Finding(resource.ref, Problem((*path, "routingKeys"), message), Severity.WARNING)


def _overridden(desired: DesiredResource) -> Iterator[Finding]:
    if desired.main is None or not desired.main.entity.arguments:
        return
    effects = Effects(Snapshot())
    for key, asked in desired.main.definition.items():
        value, source = effects.value(desired.main.entity, key, desired.main.definition)
        if not same(key, value, asked) and not (desired.fallback_queue and key == "dead-letter-exchange"):
            message = f"the {source} beats the spec's field, so {describe(key, value)}: remove one of the two"
            yield _finding(desired.resource, "spec.arguments", message, Severity.WARNING)


def _priority(layout: Layout, scope: Scope, desired: DesiredResource) -> Iterator[Finding]:
    """Without the Broker among the files its policyPriority is not known, and the default gives a warning."""
    resource, wanted = desired.resource, desired.objects[0] if desired.objects else None
    if not isinstance(wanted, DesiredPolicy) or wanted.operator:
        return
    broker = layout.broker_spec(resource)
    priority = broker.policy_priority if broker else DEFAULT_POLICY_PRIORITY
    severity, matcher = Severity.ERROR if broker else Severity.WARNING, Matcher({"": wanted.policy})
    warrens = (each.entity for other in scope.resources for each in other.entities if each.definition)
    if wanted.policy.priority < priority:
        yield from _outranked(scope, resource, wanted.policy, matcher)
    elif is_tenant(resource):
        message = f"outside the Broker's namespace it must be below the Broker's policyPriority, {priority}: lower it"
        yield _finding(resource, "spec.priority", message, severity)
    elif taken := next(filter(matcher.matching, warrens), None):
        message = (
            f"this can take {taken.key} from Warren's policy, which has {priority}: lower it, or narrow the pattern"
        )
        yield _finding(resource, "spec.priority", message, severity)


def _outranked(scope: Scope, resource: Resource[Any], policy: Policy, matcher: Matcher) -> Iterator[Finding]:
    matched = [each for each in scope.objects.values() if matcher.matching(each.entity)]
    # Where a resource has all its keys or gives them up, the Policy is meant for what applications declare.
    accepted = {d.main.key for d in scope.resources if d.main and getattr(d.resource.spec, "override_policies", False)}
    losing = [each for each in matched if each.definition and lost_keys(policy, each.definition, each.key.kind)]
    if matched and losing == matched and accepted.isdisjoint(each.key for each in matched):
        message = (
            f"this governs nothing in these files, since Warren's policy outranks it on {matched[0].key} and on "
            "all else that it matches: put its keys into those resources"
        )
        yield _finding(resource, "spec.pattern", message, Severity.WARNING)


def _upstream_set(resource: Resource[Any]) -> Iterator[Finding]:
    field, keys = policy_keys_of(resource)
    if keys.get(UPSTREAM_SET, "all") != "all":
        message = (
            f"no message arrives unless the broker has an upstream set {keys[UPSTREAM_SET]!r}, which no resource can "
            f"declare: use all, or name one upstream with {UPSTREAM}"
        )
        yield Finding(resource.ref, Problem(("spec", field, UPSTREAM_SET), message), Severity.WARNING)


def _left_out_of_exports(resource: Resource[Any]) -> Iterator[Finding]:
    if isinstance(resource.spec, ExchangeSpec) and resource.spec.internal:
        message = (
            "RabbitMQ 4.3 leaves an internal exchange out of a definitions export, and then refuses all the bindings "
            "in that file: remove internal and let permissions keep publishers out, or create this exchange before "
            "you import a backup"
        )
        yield _finding(resource, "spec.internal", message, Severity.WARNING)


def _reordered_by_retries(resource: Resource[Any]) -> Iterator[Finding]:
    spec = resource.spec
    has_delays = isinstance(spec, QueueSpec) and spec.retry and spec.retry.delays
    if spec and has_delays and (spec.arguments or {}).get("x-single-active-consumer") is True:
        message = (
            "later messages overtake one that waits for a retry, so a single active consumer no longer gets them in "
            "order: if order matters, remove retry.delays and retry in the consumer"
        )
        yield _finding(resource, "spec.retry.delays", message, Severity.WARNING)


def _built_in(resource: Resource[Any]) -> Iterator[Finding]:
    if isinstance(resource.spec, ExchangeSpec) and resource.object_name.startswith("amq."):
        found = BUILT_IN.get(Key("exchange", resource.object_name))
        if found is None:
            yield _finding(resource, "spec.name", "RabbitMQ lets nobody create an amq.* exchange", Severity.WARNING)
        elif found.type != resource.spec.type:
            yield _finding(resource, "spec.type", f"RabbitMQ's own {resource.object_name} is {found.type}: set that")
