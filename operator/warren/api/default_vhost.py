"""Which vhost something is in: the one that it names, or else its Broker's default."""

from typing import Protocol

ROOT_VHOST = "/"


class MayNameVhost(Protocol):
    """A resource, or an entry of a Worker's `queues`."""

    @property
    def vhost(self) -> str | None: ...


class HasDefaultVhost(Protocol):
    @property
    def default_vhost(self) -> str: ...


def vhost_of(subject: MayNameVhost, broker: HasDefaultVhost | None) -> str:
    """Without a Broker, as when files are read offline, the default is that of a Broker which states none."""
    return subject.vhost or (broker.default_vhost if broker else ROOT_VHOST)
