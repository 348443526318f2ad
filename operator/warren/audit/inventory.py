"""What is known of the RabbitMQ under audit, whether it comes from a file or from the broker.

A queue or exchange with an empty type is one of which nothing is known. No finding is about it, or rests on it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from warren.topology.model.objects import Binding, Snapshot


class Backlog(NamedTuple):
    ready: int
    consumers: int


@dataclass(frozen=True)
class Vhost:
    name: str
    readings: Sequence[Snapshot]
    """One for a broker. A file may leave a queue's type or policy open, and then has one for each choice."""
    backlogs: Mapping[str, Backlog] = field(default_factory=dict)
    dangling: Sequence[Binding] = ()
    """A file's bindings to a queue or exchange that it lacks."""
    ignored_types: Mapping[str, str] = field(default_factory=dict)
    """By queue, the type that a file states where RabbitMQ does not read it."""


@dataclass(frozen=True)
class Inventory:
    release: str | None
    vhosts: Sequence[Vhost]
    feature_flags: Mapping[str, bool] = field(default_factory=dict)
    """Whether each is enabled. Experimental ones are here only if they are."""
    unseen: Sequence[str] = ()
    """What could not be looked at, in whole sentences."""
