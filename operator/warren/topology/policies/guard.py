"""The policy that keeps all other policies off Warren's own exchanges.

They cannot be internal, so a policy that federates `.*` would otherwise federate them too, and bring in another
broker's dead letters and retries. Only one policy applies to an exchange, so this one has the highest priority. It is
the same for every Broker, and matches by prefix: a list of names would make each policy write in the vhost slower.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from warren.api.names import OWN_EXCHANGE_PREFIXES
from warren.api.units import INT32_MAX
from warren.topology.model.objects import POLICY, Key, Policy, Snapshot
from warren.topology.model.steps import Write
from warren.topology.policies.shared import HOSTED_KEYS

# RabbitMQ refuses a policy with no key, and this one means nothing to an exchange.
GUARD = Policy(
    "warren:exchanges",
    f"^(?:{'|'.join(map(re.escape, OWN_EXCHANGE_PREFIXES))})",
    "exchanges",
    INT32_MAX,
    {"overflow": "reject-publish"},
)
_KEY = Key(POLICY, GUARD.name)


def covers(key: Key) -> bool:
    return key.kind == "exchange" and key.name.startswith(OWN_EXCHANGE_PREFIXES)


def _is_intact(found: Policy) -> bool:
    definition = {key: value for key, value in found.definition.items() if key not in HOSTED_KEYS}
    return replace(found, definition=definition) == GUARD


def writes(snapshot: Snapshot, vhost: str, wanted: Iterable[Key]) -> list[Write]:
    found = snapshot.policy(_KEY)
    if (found and _is_intact(found)) or not any(map(covers, wanted)):
        return []
    what = f"write {_KEY}, which keeps other policies off Warren's exchanges"
    return [Write(_KEY, what, ("policies", vhost, GUARD.name), GUARD.body, GUARD)]


def removals(snapshot: Snapshot, vhost: str, wanted: Iterable[Key]) -> list[Write]:
    if not snapshot.has(_KEY) or any(map(covers, chain(wanted, snapshot.entities))):
        return []
    return [Write(_KEY, f"delete {_KEY}", ("policies", vhost, GUARD.name))]
