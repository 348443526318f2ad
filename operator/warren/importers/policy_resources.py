"""Policies that become Policy resources: those that may govern more than the queues and exchanges in the files."""

from collections.abc import Iterator, Sequence

from warren.api.policy_keys import policy_key, refused_keys
from warren.api.values import Version
from warren.api.versions import TESTED
from warren.importers import source
from warren.importers.resources import ImportedResource
from warren.importers.source import Level, Source
from warren.topology.policies import patterns
from warren.topology.policies.shared import is_warrens


def drop_refused(found: Source) -> None:
    """No broker holds a policy with a value that every version refuses, so it is in effect on nothing."""
    for table in (found.policies, found.operator_policies):
        for key, policy in list(table.items()):
            for name, value in policy.definition.items():
                problems = [policy_key(name).values.problem(value, version) for version in TESTED]
                if all(problems):
                    table.pop(key, None)
                    message = f"left out, as RabbitMQ refuses it. Its {name} {problems[-1]}."
                    found.note_about(Level.LOST, policy.origin, "policy", policy.name, message)


def policy_resources(
    found: Source, entities: Sequence[ImportedResource], versions: Sequence[Version]
) -> Iterator[ImportedResource]:
    """`versions` are those that the manifests may be for."""
    # These get Warren's own policy, which outranks the source's.
    taken = {(each.vhost, each.object_name) for each in entities if _has_own_policy(each)}
    for table in (found.policies, found.operator_policies):
        operator = table is found.operator_policies
        for policy in table.values():
            names = _only_names(policy.pattern)
            replaced = names and not operator and all((policy.vhost, name) in taken for name in names)
            if not (replaced or is_warrens(policy.name)) and (imported := _policy(found, policy, operator, versions)):
                yield imported


def _has_own_policy(imported: ImportedResource) -> bool:
    if imported.kind == "Queue":
        return imported.spec.get("managePolicy") is not False
    return not imported.spec.keys().isdisjoint(("alternateExchange", "unroutableQueue", "extraPolicy"))


def _only_names(pattern: str) -> tuple[str, ...]:
    """The names that a pattern such as ^a$ or ^(a|b)$ lists. Empty for any other pattern."""
    for opening, closing in (("^(?:", ")$"), ("^(", ")$"), ("^", "$")):
        if pattern.startswith(opening) and pattern.endswith(closing):
            inner = pattern[len(opening) : -len(closing)]
            names, exact = patterns.listed(rf"^(?:{inner})\z")
            return names if exact and (opening != "^" or len(names) == 1) else ()
    return ()


def _policy(
    found: Source, policy: source.Policy, operator: bool, versions: Sequence[Version]
) -> ImportedResource | None:
    refused = [dict(refused_keys(policy.definition, version, operator=operator)) for version in versions]
    gone = [key for key in policy.definition if all(key in each for each in refused)]
    definition = {key: value for key, value in policy.definition.items() if key not in gone}
    if gone:
        outcome = "these keys are left out" if definition else "it is left out"
        message = f"the RabbitMQ that the manifests are for refuses {', '.join(gone)}, so {outcome}."
        found.note_about(Level.NOTE, policy.origin, "policy", policy.name, message)
    if not definition:
        return None
    spec = {"pattern": policy.pattern, "applyTo": policy.apply_to, "priority": policy.priority}
    if operator:  # Exports may say "all", though it reaches only queues.
        spec |= {"operator": True, "applyTo": "queues" if policy.apply_to == "all" else policy.apply_to}
    spec = {
        field: value for field, value in spec.items() if (field, value) not in (("applyTo", "queues"), ("priority", 0))
    }
    name = policy.origin.name or policy.name
    return ImportedResource(
        "Policy", policy.origin, name, {**spec, "definition": definition}, policy.vhost, policy.name
    )
