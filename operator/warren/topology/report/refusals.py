"""What RabbitMQ will refuse of a resource that the API server takes. `validate` and `import` say so beforehand."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from warren.api.binding import BindingSpec
from warren.api.exchange import ExchangeSpec
from warren.api.policy import PolicySpec
from warren.api.policy_keys import policy_key, refused_keys
from warren.api.queue import QueueSpec
from warren.api.queue_arguments import refused_arguments
from warren.api.resource import Problem, Resource
from warren.api.shovel import ShovelSpec
from warren.api.user import Rights, UserSpec
from warren.api.values import NEWEST, TEXT, Version
from warren.api.versions import LIMITS_TOPIC_WILDCARDS, LOCAL_SHOVELS, TESTED
from warren.topology import kinds
from warren.topology.flow.routing import routes_as
from warren.topology.kinds.upstream_names import policy_keys_of
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Entity, Key
from warren.topology.policies.matching import syntax_error

MOST_HASHES = 2

_Path = tuple[str | int, ...]


def versions_meant(text: str | None) -> Sequence[Version]:
    """The supported versions that start with these numbers, or else the newest release that does."""
    given = tuple(int(part) for part in (text or "").split(".") if part.isdecimal())
    return [version for version in TESTED if version[: len(given)] == given] or [(*given, *NEWEST)]


def refusals(
    resource: Resource[Any], versions: Sequence[Version], exchanges: Mapping[Key, Entity] | None = None
) -> list[Problem]:
    """What all these versions refuse, in the words for the last. Bindings are checked against `exchanges`."""
    *others, last = ({each.path: each for each in _refusals(resource, v, exchanges or {})} for v in versions)
    return [problem for path, problem in last.items() if all(path in other for other in others)]


def _refusals(resource: Resource[Any], version: Version, exchanges: Mapping[Key, Entity]) -> Iterator[Problem]:
    spec = resource.spec
    field, keys = policy_keys_of(resource)
    for name, problem in refused_keys(keys, version, operator=getattr(spec, "operator", False)):
        # A Queue leaves these out itself, and is Unsupported.
        if not (isinstance(spec, QueueSpec) and policy_key(name).missing(spec.type, version)):
            yield Problem(("spec", field, name), problem)
    if unsupported := kinds.expand(resource, BrokerFacts(version=version)).unsupported:
        yield Problem(("spec",), unsupported)
    for path, pattern in _patterns(spec):
        if error := syntax_error(pattern):
            yield Problem(path, f"is not a regular expression ({error}): correct it, and write .* for any text")
    if isinstance(spec, QueueSpec):
        for name, problem in refused_arguments(spec.type, spec.arguments or {}, version):
            yield Problem(("spec", "arguments", name), problem)
        for index, binding in enumerate(spec.bindings or ()):
            source = exchanges.get(Key("exchange", binding.exchange))
            yield from _binding(("spec", "bindings", index), source, binding.routing_keys, version)
    elif isinstance(spec, BindingSpec):
        yield from _binding(("spec",), exchanges.get(Key("exchange", spec.exchange)), spec.routing_keys, version)
    elif isinstance(spec, ShovelSpec):
        yield from _shovel(spec, exchanges, version)
    elif isinstance(spec, ExchangeSpec):
        arguments = spec.arguments or {}
        if not_text := TEXT.problem(arguments.get("alternate-exchange", ""), version):
            yield Problem(("spec", "arguments", "alternate-exchange"), not_text)
        if spec.type == "x-delayed-message" and "x-delayed-type" not in arguments:
            yield Problem(("spec", "arguments"), "this type needs x-delayed-type, such as direct: add it")


def _shovel(spec: ShovelSpec, exchanges: Mapping[Key, Entity], version: Version) -> Iterator[Problem]:
    extra = spec.extra or {}
    protocols = ("amqp091", "amqp10", *(["local"] if LOCAL_SHOVELS.include(version) else []))
    for side, field, end in (("src", "source", spec.source), ("dest", "destination", spec.destination)):
        protocol, address = extra.get(f"{side}-protocol", "amqp091"), f"{side}-address"
        if protocol not in protocols:
            yield Problem(("spec", "extra", f"{side}-protocol"), f"must be one of {', '.join(protocols)}")
        elif protocol != "amqp10" and address in extra:
            yield Problem(("spec", "extra", address), f"is for AMQP 1.0: add {side}-protocol: amqp10, or remove it")
        elif protocol == "amqp10" and (address not in extra or (end.queue, end.exchange) != (None, None)):
            yield Problem(("spec", field), f"over AMQP 1.0 it has no queue or exchange: give only {address} in extra")
    source = None if spec.source.uri_secret_ref else exchanges.get(Key("exchange", spec.source.exchange or ""))
    for problem in _binding((), source, [spec.source.routing_key or ""], version):
        yield Problem(("spec", "source", "routingKey"), problem.message)


def _patterns(spec: object) -> Iterator[tuple[_Path, str]]:
    if isinstance(spec, PolicySpec):
        yield ("spec", "pattern"), spec.pattern
    elif isinstance(spec, UserSpec):
        yield from _permission_patterns(("spec",), spec)
        for index, rights in enumerate(spec.other_vhosts or ()):
            yield from _permission_patterns(("spec", "otherVhosts", index), rights)


def _permission_patterns(path: _Path, rights: Rights) -> Iterator[tuple[_Path, str]]:
    for right, pattern in rights.permissions or ():
        yield (*path, "permissions", right), pattern or ""
    for index, topic in enumerate(rights.topic_permissions or ()):
        yield (*path, "topicPermissions", index, "write"), topic.write
        yield (*path, "topicPermissions", index, "read"), topic.read


def has_too_many_hashes(topic_key: str, version: Version) -> bool:
    return LIMITS_TOPIC_WILDCARDS.include(version) and topic_key.split(".").count("#") > MOST_HASHES


def _binding(path: _Path, source: Entity | None, keys: Sequence[str], version: Version) -> Iterator[Problem]:
    exchange_type = routes_as(source) if source else None
    for index, key in enumerate(keys):
        if exchange_type == "topic" and has_too_many_hashes(key, version):
            yield Problem((*path, "routingKeys", index), f"may have at most {MOST_HASHES} # words: remove some")
        elif exchange_type == "x-consistent-hash" and not (key.isascii() and key.lstrip("+0").isdecimal()):
            yield Problem((*path, "routingKeys", index), 'must be a weight for this exchange, such as "1"')
