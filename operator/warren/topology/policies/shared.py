"""Warren's shared policies, as found on a broker.

RabbitMQ matches every queue against every pattern on each policy write, so objects with equal settings
share a policy whose pattern lists them. Its name holds a digest of the settings, which never change:
objects move between policies. The patterns are the only record of membership.
"""

import functools
import hashlib
import itertools
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Self

from warren.api.base import Json
from warren.api.names import is_last_dead_letter_exchange
from warren.api.policy_keys import federates
from warren.topology.model.objects import Binding, Key, Policy, Snapshot, canonical
from warren.topology.policies import patterns

_NAME = re.compile(r"warren:([^:]+):([0-9a-f]{12}):(\d+)")
# Hosted brokers add these to every policy.
HOSTED_KEYS = ("ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "queue-version")
SOURCE_HEADER = "x-last-death-queue"


class Settings(NamedTuple):
    apply_to: str
    priority: int
    encoded_definition: str

    @classmethod
    def of(cls, apply_to: str, priority: int, definition: Json) -> Self:
        return cls(apply_to, priority, canonical(definition))

    @property
    def definition(self) -> Json:
        definition: Json = json.loads(self.encoded_definition)
        return definition


@functools.lru_cache(maxsize=1024)
def digest(settings: Settings) -> str:
    return hashlib.sha256(canonical(list(settings)).encode()).hexdigest()[:12]


def prefix(broker_id: str) -> str:
    return f"warren:{broker_id}:"


def is_warrens(policy_name: str) -> bool:
    return bool(_NAME.fullmatch(policy_name))


def broker_ids(snapshot: Snapshot) -> frozenset[str]:
    """The ids of the Brokers that have policies in a vhost."""
    return frozenset(match[1] for match in map(_NAME.fullmatch, snapshot.policies) if match)


def dead_letter_binding(exchange: str, source: str, dead_letter_queue: str) -> Binding:
    """Routes by the header that RabbitMQ stamps, so no policy needs a routing key and queues can share one."""
    arguments = {"x-match": "all-with-x", SOURCE_HEADER: source}
    return Binding.of(exchange, Key("queue", dead_letter_queue), "", arguments)


@functools.lru_cache(maxsize=16384)
def dead_letter_source(binding: Binding) -> Key | None:
    """The queue whose dead letters a binding carries, if Warren made it for that."""
    source = binding.arguments.get(SOURCE_HEADER) if is_last_dead_letter_exchange(binding.source) else None
    if isinstance(source, str) and binding == dead_letter_binding(binding.source, source, binding.destination.name):
        return Key("queue", source)
    return None


@dataclass(frozen=True, slots=True)
class SharedPolicy:
    policy: Policy
    broker_id: str
    digest: str
    members: tuple[Key, ...]
    settings: Settings | None
    """What its name stands for, or None if it no longer holds that."""
    exact: bool
    """Whether its pattern is still as Warren writes it."""

    @property
    def intact(self) -> bool:
        return self.settings is not None and self.exact


def _settings_behind(policy: Policy, expected: str) -> Settings | None:
    added = [key for key in HOSTED_KEYS if key in policy.definition]
    for count in range(len(added) + 1):
        for ignored in itertools.combinations(added, count):
            definition = {key: value for key, value in policy.definition.items() if key not in ignored}
            settings = Settings.of(policy.apply_to, policy.priority, definition)
            if digest(settings) == expected:
                return settings
    return None


def _members(policy: Policy, snapshot: Snapshot) -> tuple[tuple[Key, ...], bool]:
    names, exact = patterns.listed(policy.pattern)
    members = [Key("exchange" if policy.apply_to == "exchanges" else "queue", name) for name in names]
    if not exact:
        # Somebody rewrote the pattern. Of the queues it now covers, Warren's own are known by their bindings.
        marked = {
            end for b in snapshot.bindings if (source := dead_letter_source(b)) for end in (source, b.destination)
        }
        members += [key for key, entity in snapshot.entities.items() if entity.policy == policy.name and key in marked]
        members = [key for key in members if key in snapshot.entities]
    return tuple(dict.fromkeys(members)), exact


class SharedPolicies:
    """Warren's policies in a vhost, those of other Broker ids too, and who lists whom."""

    def __init__(self, snapshot: Snapshot, broker_id: str, compact: bool = False) -> None:
        self.broker_id = broker_id
        self.compact = compact
        self.shared: list[SharedPolicy] = []
        self._by_member: defaultdict[Key, list[SharedPolicy]] = defaultdict(list)
        for name, policy in sorted(snapshot.policies.items()):
            if match := _NAME.fullmatch(name):
                members, exact = _members(policy, snapshot)
                shared = SharedPolicy(policy, match[1], match[2], members, _settings_behind(policy, match[2]), exact)
                self.shared.append(shared)
                for member in members:
                    self._by_member[member].append(shared)
        self.own = [shared for shared in self.shared if shared.broker_id == broker_id]
        self._own_by_member: defaultdict[Key, list[SharedPolicy]] = defaultdict(list)
        for shared in self.own:
            for member in shared.members:
                self._own_by_member[member].append(shared)

    def of(self, key: Key) -> list[SharedPolicy]:
        return self._by_member.get(key, [])

    def ours(self, key: Key) -> list[SharedPolicy]:
        return self._own_by_member.get(key, [])

    def other_ids(self, key: Key) -> list[str]:
        if len(self.own) == len(self.shared):
            return []
        return sorted({shared.broker_id for shared in self.of(key)} - {self.broker_id})

    def has_brokers_form(self, shared: SharedPolicy) -> bool:
        return shared.exact and patterns.has_form(shared.policy.pattern, self.compact)

    def is_current(self, shared: SharedPolicy) -> bool:
        """Whether its members may stay. The form of a pattern is no reason to restart their federation links."""
        return self.has_brokers_form(shared) or (shared.exact and federates(shared.policy.definition))

    def holding(self, key: Key, settings: Settings) -> SharedPolicy | None:
        """Our intact policy that gives `key` these settings."""
        for shared in self.ours(key):
            if shared.settings == settings and self.is_current(shared):
                return shared
        return None
