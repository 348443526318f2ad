"""Shovel: RabbitMQ moves messages from a queue or an exchange to another, on this broker or between two."""

from typing import ClassVar

from pydantic import Field

from warren.api.base import Model, Rule, any_set
from warren.api.links import LinkSpec, UriRef
from warren.api.names import ExchangeOrDefault, Name, RoutingKey


class ShovelEnd(Model):
    queue: Name | None = Field(None, description="A queue, by its name on the broker.")
    exchange: ExchangeOrDefault | None = Field(None, description="An exchange, instead of queue.")
    routing_key: RoutingKey | None = Field(
        None,
        description="With exchange: the key to bind with at the source, or to publish with at the destination, which "
        "by default uses each message's own.",
    )
    uri_secret_ref: UriRef | None = Field(
        None, description="A Secret with the URI of this end. By default it is in this resource's own vhost."
    )

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "!(has(self.queue) && has(self.exchange))",
            lambda end: end.queue is None or end.exchange is None,
            "give either queue or exchange, not both",
            "exchange",
        ),
        Rule(
            any_set("queue", "exchange", "uriSecretRef"),
            lambda end: (end.queue, end.exchange, end.uri_secret_ref) != (None, None, None),
            "give queue or exchange",
        ),
        Rule(
            "!has(self.routingKey) || has(self.exchange)",
            lambda end: end.routing_key is None or end.exchange is not None,
            "routingKey needs exchange: add it, or remove routingKey",
            "routingKey",
        ),
    )


class ShovelSpec(LinkSpec):
    source: ShovelEnd = Field(description="Where messages are taken from.")
    destination: ShovelEnd = Field(
        description="Where they are published. With only a uriSecretRef, each message keeps its exchange and key."
    )

    rules = (
        *LinkSpec.rules,
        Rule(
            f"{any_set('source.queue', 'source.exchange')} || has(self.extra)",
            lambda s: (s.source.queue, s.source.exchange, s.extra) != (None, None, None),
            "give queue or exchange",
            "source",
        ),
        Rule(
            "!has(self.source.exchange) || self.source.exchange != ''",
            lambda s: s.source.exchange != "",
            "the default exchange cannot be bound: name a queue instead",
            "source.exchange",
        ),
        Rule(
            f"{any_set('source.uriSecretRef', 'destination.uriSecretRef')} || !has(self.source.queue)"
            " || !has(self.destination.queue) || self.source.queue != self.destination.queue",
            lambda s: bool(
                s.source.uri_secret_ref
                or s.destination.uri_secret_ref
                or s.source.queue is None
                or s.source.queue != s.destination.queue
            ),
            "is also the source, so messages would go round for ever: name another queue, or give a uriSecretRef",
            "destination.queue",
        ),
    )

    @property
    def has_uri(self) -> bool:
        return bool(self.source.uri_secret_ref or self.destination.uri_secret_ref)
