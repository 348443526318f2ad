"""A finding of the flow model, with what happens apart from what to change in a manifest."""

from typing import NamedTuple

from warren.api.risks import Risk, RiskReason


class Finding(NamedTuple):
    reason: RiskReason
    effect: str
    """Whole sentences in RabbitMQ's words, which also suit a broker that has no manifests."""
    remedy: str
    """Without its last full stop."""
    only_a_copy: bool = False
    """Whether the messages concerned may reach another queue too."""

    @property
    def risk(self) -> Risk:
        return Risk(self.reason, f"{self.effect} {self.remedy}.")
