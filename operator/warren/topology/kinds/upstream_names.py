"""The federation upstream that a resource's policy keys name. RabbitMQ takes any name, and then makes no link."""

from collections.abc import Iterator
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.policy import PolicySpec
from warren.api.resource import Resource
from warren.topology.kinds.federationupstream import UPSTREAMS
from warren.topology.model.objects import Key, Snapshot

UPSTREAM, UPSTREAM_SET = "federation-upstream", "federation-upstream-set"


def policy_keys_of(resource: Resource[Any]) -> tuple[str, Json]:
    """The field that holds the resource's free-form policy keys, and those keys."""
    if isinstance(resource.spec, PolicySpec):
        return "definition", resource.spec.definition
    return "extraPolicy", getattr(resource.spec, "extra_policy", None) or {}


def named_upstream(resource: Resource[Any]) -> Key | None:
    name = policy_keys_of(resource)[1].get(UPSTREAM)
    return Key(UPSTREAMS.name, name) if isinstance(name, str) else None


def missing_upstream(resource: Resource[Any], snapshot: Snapshot) -> Iterator[Verdict]:
    if (key := named_upstream(resource)) and not snapshot.has(key):
        remedy = f"Declare it with a FederationUpstream, or correct {UPSTREAM}"
        yield Verdict(Reason.WAITING, f"The {key} does not exist yet, so no message arrives from it. {remedy}.")
