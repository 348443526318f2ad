"""Namespaces with a Broker or a vhost of their own."""


def own_namespace(world, **broker):
    namespace = world.new_namespace()
    world.put_secret("rabbitmq", namespace, username=world.rabbitmq.username, password=world.rabbitmq.password)
    world.settle(world.broker(**broker), namespace=namespace)
    return namespace


def preview(world):
    """A namespace that may have its own vhost, and the fields that put a resource there."""
    namespace = world.new_namespace(labels={"preview": world.id})
    world.new_vhost(namespace, create=False)
    return namespace, {"brokerRef": {"namespace": world.namespace}}


def allow_previews(world, **broker):
    entry = {"namespaceSelector": {"matchLabels": {"preview": world.id}}, "ownVhost": True}
    world.settle(world.broker(allow=[{**entry, "limits": {"maxQueues": 10, "maxConnections": 5}}], **broker))
