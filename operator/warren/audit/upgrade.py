"""What a version of RabbitMQ refuses, what blocks an upgrade to it, and what works differently afterwards."""

from collections.abc import Iterator, Mapping

from warren.api import versions
from warren.api.policy_keys import Version, refused_keys
from warren.api.queue_arguments import refused_arguments
from warren.api.values import Versions
from warren.audit import reasons
from warren.audit.reasons import Fault
from warren.topology.flow.graph import Flow
from warren.topology.flow.settings import RABBITMQ_DEFAULT
from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Entity, Key, Snapshot
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import is_warrens
from warren.topology.report.refusals import MOST_HASHES, has_too_many_hashes

_CLUSTER = Key("cluster", "")


def series(version: Version) -> str:
    return ".".join(map(str, version[:2]))


def cluster_faults(source: Version, target: Version, feature_flags: Mapping[str, bool]) -> Iterator[Fault]:
    stops = [stop for stop in versions.UPGRADE_STOPS if source[:2] <= stop < target[:2]]
    if between := [series(stop) for stop in stops if stop != source[:2]]:
        message = f"An upgrade in place from {series(source)} to {series(target)} must go through {', '.join(between)}."
        yield Fault(reasons.UPGRADE_PATH, _CLUSTER, message)
    if source[:2] == (3, 13) and stops and feature_flags.get("khepri_db"):
        message = "RabbitMQ 3.13 with the feature flag khepri_db cannot be upgraded in place at all."
        yield Fault(reasons.UPGRADE_PATH, _CLUSTER, message)
    if stops and (disabled := sorted(name for name, enabled in feature_flags.items() if not enabled)):
        yield Fault(reasons.FEATURE_FLAGS, _CLUSTER, f"These feature flags are not enabled: {', '.join(disabled)}.")


def refusal_faults(snapshot: Snapshot, version: Version) -> Iterator[Fault]:
    """A broker may hold these from an earlier version. It then cannot make them again, nor load its own export."""
    name = f"RabbitMQ {series(version)}"
    for kind, policies in ((POLICY, snapshot.policies), (OPERATOR_POLICY, snapshot.operator_policies)):
        for policy in (each for each in policies.values() if not is_warrens(each.name)):
            if refused := ", ".join(key for key, _ in refused_keys(policy.definition, version)):
                message = f"{name} refuses to write it because of its {refused}, also from a definitions file."
                yield Fault(reasons.POLICY_REFUSED, Key(kind, policy.name), message)
    for queue in _queues(snapshot):
        if refused := ", ".join(key for key, _ in refused_arguments(queue.type, queue.arguments, version)):
            yield Fault(reasons.ARGUMENT_REFUSED, queue.key, f"{name} refuses to declare it because of its {refused}.")
    for binding in snapshot.bindings:
        source, key = snapshot.entities.get(binding.ends[0]), binding.routing_key
        if has_too_many_hashes(key, version) and source and source.type == "topic":
            message = f"From RabbitMQ 4.3.5, a binding's key may have {MOST_HASHES} # words at most, unlike {key!r}."
            yield Fault(reasons.BINDING_REFUSED, binding.destination, message)


def _queues(snapshot: Snapshot) -> Iterator[Entity]:
    return (each for each in snapshot.entities.values() if each.key.kind == "queue" and each.type)


def change_faults(before: Flow, after: Flow) -> Iterator[Fault]:
    """The two are one snapshot, on the present version and on the one to come."""
    effects = Effects(before.snapshot, before.version)
    for queue in _queues(before.snapshot):
        yield from _of_queue(queue, before, after, effects)


def _of_queue(queue: Entity, before: Flow, after: Flow, effects: Effects) -> Iterator[Fault]:
    def ends(feature: Versions) -> bool:
        return feature.include(before.version) and not feature.include(after.version)

    key, name = queue.key, f"RabbitMQ {series(after.version)}"
    if ends(versions.TRANSIENT_QUEUES) and not (queue.durable or queue.exclusive):
        message = (
            f"It is neither durable nor exclusive, which the official builds of {name} refuse by default. "
            "Debian's still permits it."
        )
        yield Fault(reasons.TRANSIENT_QUEUE_REFUSED, key, message)
    if queue.type == "classic" and not queue.exclusive:
        if ends(versions.MIRRORED_QUEUES) and effects.now(queue, "ha-mode"):
            yield Fault(reasons.MIRRORING_REMOVED, key, f"It is mirrored. On {name} it lives on one node only.")
        if ends(versions.QUORUM_CONSUMER_TIMEOUTS.earlier) and effects.now(queue, "consumer-timeout"):
            message = f"It has a consumer-timeout, which {name} does not enforce on a classic queue."
            yield Fault(reasons.CONSUMER_TIMEOUT_IGNORED, key, message)
    had, gets = before.settings(key.name), after.settings(key.name)
    if had.delivery_limit and ends(versions.COUNTS_EVERY_RETURN):
        message = f"On {name}, basic.nack no longer counts towards its delivery limit, so a message can loop for ever."
        yield Fault(reasons.NACK_NOT_COUNTED, key, message)
    is_default = gets.delivery_limit and gets.delivery_limit.source == RABBITMQ_DEFAULT
    if is_default and not had.delivery_limit and gets.dead_letter_exchange is not None:
        limit = versions.DEFAULT_DELIVERY_LIMIT
        message = f"It has no delivery limit. {name} has one of {limit} by default, and dead-letters what passes it."
        yield Fault(reasons.DEFAULT_DELIVERY_LIMIT, key, message)
