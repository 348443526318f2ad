"""Whether a Broker lets a namespace use a vhost. A namespace's labels are read only if they can change the answer."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from warren.api import access
from warren.api.broker import BrokerSpec
from warren.api.conditions import Verdict
from warren.api.kinds import VHOST
from warren.api.resource import Ref, Resource

Labels = Callable[[BrokerSpec, str], Awaitable[Mapping[str, str] | None]]
"""A namespace's labels, or None if that Broker's allow list has no use for them."""


async def refusal(
    broker: Ref,
    spec: BrokerSpec,
    namespace: str,
    vhost: str,
    links: bool,
    resources: Iterable[Resource[Any]],
    labels_for: Labels,
) -> Verdict | None:
    """`resources` include the namespace's Vhosts, one of which may give it a vhost of its own."""
    vhosts = (each for each in resources if each.ref.kind == VHOST.name)
    own = access.own_vhost_refusal(broker, namespace, vhosts) if vhost == namespace else None
    refused = access.refusal(broker, spec, namespace, None, vhost, links, own)
    if refused and (labels := await labels_for(spec, namespace)):
        return access.refusal(broker, spec, namespace, labels, vhost, links, own)
    return refused
