"""The cluster's resources as they would be after `kubectl apply`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from warren.api.resource import Ref, Resource

_AFTER_ALL_OTHERS = "9999"


def overlay(live: Iterable[Resource[Any]], given: Iterable[Resource[Any]]) -> dict[Ref, Resource[Any]]:
    """An edited resource keeps its age and status, on which claims depend. A new one is the youngest."""
    result = {resource.ref: resource for resource in live}
    for resource in given:
        if old := result.get(resource.ref):
            result[resource.ref] = replace(
                old,
                spec=resource.spec,
                problems=resource.problems,
                annotations={**old.annotations, **resource.annotations},
                generation=old.generation + (old.spec != resource.spec),
            )
        else:
            result[resource.ref] = replace(
                resource, created=_AFTER_ALL_OTHERS, generation=1, status={}, deleted_at=None, finalizers=()
            )
    return result
