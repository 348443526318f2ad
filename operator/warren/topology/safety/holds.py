"""Why a step is held, and how its resource says so."""

from typing import NamedTuple

from warren.api.conditions import Reason, Verdict
from warren.api.risks import ACCEPT_RISK, Risk
from warren.topology.model.objects import Key


class Hold(NamedTuple):
    what: str
    """What Warren does not do, such as "start the shovel 'orders'"."""
    until: str | None = None
    """What it waits for. None if waiting will not help."""
    risk: Risk | None = None
    """What would happen. Accepting its reason lets the step through."""
    links: tuple[Key, ...] = ()
    """The shovels, upstreams and federated objects that it would happen to."""
    timed: bool = False
    """It waits for time to pass, so its clock in `Progress.deferred_for` should run."""

    @property
    def verdict(self) -> Verdict:
        if self.until or not self.risk:
            return Verdict(Reason.WAITING, f"{self.obstacle}.")
        remedy = f"To go ahead all the same, add the annotation {ACCEPT_RISK}: {self.risk.reason}."
        return Verdict(Reason.WOULD_LOSE_MESSAGES, f"{self.obstacle}. {remedy}")

    @property
    def obstacle(self) -> str:
        """The cause, without the annotation, which a resource that is being deleted has no use for."""
        if self.until or not self.risk:
            return f"Warren does not {self.what} until {self.until}"
        return f"Warren does not {self.what}, because of what would follow. {self.risk.message.removesuffix('.')}"
