"""Whether two Brokers name one RabbitMQ, as far as their specs tell."""

from collections.abc import Hashable

from warren.api.broker import BrokerSpec
from warren.api.resource import Resource


def address_of(broker: Resource[BrokerSpec]) -> Hashable:
    """Brokers with equal addresses name one RabbitMQ. Others may."""
    spec = broker.spec
    if spec and spec.rabbitmq_cluster_ref:
        return broker.namespace, spec.rabbitmq_cluster_ref.name
    if not spec or not spec.management_url:
        return broker.ref
    url = spec.management_url.rstrip("/")
    authority = url.split("/")[2].lower()
    qualified = "." in authority or authority.startswith("[") or authority.partition(":")[0] == "localhost"
    # A host without a dot is a Service, and so another one in each namespace.
    return url if qualified else (broker.namespace, url)
