"""The planner's results in the form of a definitions file."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from warren.api import versions
from warren.api.base import Json
from warren.api.policy_keys import Version
from warren.topology.flow.routing import BUILT_IN
from warren.topology.flow.shovels import Shovel
from warren.topology.kinds import accounts
from warren.topology.model.objects import Entity, Snapshot
from warren.topology.model.steps import Write

_SECTIONS = (
    *("vhosts", "users", "permissions", "topic_permissions", "global_parameters", "policies", "parameters"),
    *("exchanges", "queues", "bindings"),
)


def salt_for(user: str) -> bytes:
    """It is not random, so that the same manifests give the same file."""
    return hashlib.sha256(user.encode()).digest()[: accounts.SALT_BYTES]


def _tags(body: Json) -> list[str]:
    return [tag for tag in body["tags"].split(",") if tag]


class Definitions:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._lists: defaultdict[str, list[Json]] = defaultdict(list)
        self._vhosts: dict[str, Json] = {}
        self._users: dict[str, Json] = {}
        self._vhost_limits: defaultdict[str, Json] = defaultdict(dict)

    def add_vhost(self, name: str) -> None:
        self._vhosts.setdefault(name, {"name": name})

    def add_administrator(self, name: str, password: str) -> None:
        login = {"password_hash": accounts.hashed(password, salt_for(name)), "hashing_algorithm": accounts.HASHING}
        self._users[name] = {"name": name, "tags": ["administrator"], **login}
        everything = dict.fromkeys(("configure", "write", "read"), ".*")
        self._lists["permissions"] += ({"user": name, "vhost": vhost, **everything} for vhost in self._vhosts)

    def remove_password(self, user: str) -> None:
        if user in self._users:
            self._users[user]["password_hash"] = ""

    def add_topology(self, vhost: str, snapshot: Snapshot) -> None:
        lists, where = self._lists, {"vhost": vhost}
        lists["policies"] += ({**where, "name": name, **each.body} for name, each in snapshot.policies.items())
        for name, each in snapshot.operator_policies.items():
            self._add_parameter(vhost, "operator_policy", name, each.body)
        for key, entity in sorted(snapshot.entities.items()):
            if key not in BUILT_IN:
                lists[f"{key.kind}s"].append({**where, **_declaration(entity)})
        for binding in sorted(snapshot.bindings):
            to = {"destination": binding.destination.name, "destination_type": binding.destination.kind}
            route = {"routing_key": binding.routing_key, "arguments": binding.arguments}
            lists["bindings"].append({**where, "source": binding.source, **to, **route})

    def add_writes(self, writes: Iterable[Write], snapshot: Snapshot) -> None:
        """Calls of the management API, for all but what `add_topology` takes from the snapshot that they led to."""
        for write in writes:
            body = write.body or {}
            match write.path:
                case "vhosts", name:
                    metadata: Json = {key: body[key] for key in ("description", "default_queue_type") if key in body}
                    settings = {"tracing": body["tracing"], "metadata": {**metadata, "tags": _tags(body)}}
                    self._vhosts[name] = {"name": name, **settings}
                case "vhost-limits", name, limit:
                    self._vhost_limits[name][limit] = body["value"]
                case "users", name:
                    self._users[name] = {"name": name, **body, "tags": _tags(body)}
                case "user-limits", name, limit:
                    self._users[name].setdefault("limits", {})[limit] = body["value"]
                case ("permissions" | "topic-permissions") as section, vhost, name:
                    self._lists[section.replace("-", "_")].append({"user": name, "vhost": vhost, **body})
                case "global-parameters", name:
                    self._lists["global_parameters"].append({"name": name, **body})
                case "parameters", component, vhost, name:
                    value = body["value"]
                    extra = self._queue_arguments(vhost, value, snapshot) if component == "shovel" else {}
                    self._add_parameter(vhost, component, name, value | extra)
                case _:
                    assert write.path[0] in ("policies", "operator-policies"), write.path

    def _queue_arguments(self, vhost: str, value: Json, snapshot: Snapshot) -> Json:
        """RabbitMQ starts shovels before it loads queues. One that cannot be told to wait declares its own."""
        if versions.PREDECLARED_SHOVEL_ENDS.include(self._version):
            return {}
        shovel = Shovel.of("", vhost, value)
        ends = {"src": shovel.source, "dest": shovel.destination}
        return {
            f"{side}-queue-args": _declaration(snapshot.entities[end])["arguments"]
            for side, end in ends.items()
            if end and end in snapshot.entities and f"{side}-queue" in value
        }

    def _add_parameter(self, vhost: str, component: str, name: str, value: Json) -> None:
        self._lists["parameters"].append({"vhost": vhost, "component": component, "name": name, "value": value})

    def document(self) -> Json:
        limits = [
            {"vhost": vhost, "component": "vhost-limits", "name": "limits", "value": value}
            for vhost, value in self._vhost_limits.items()
        ]
        sections = {**self._lists, "vhosts": list(self._vhosts.values()), "users": list(self._users.values())}
        sections["parameters"] = [*limits, *self._lists["parameters"]]
        release = ".".join(map(str, self._version[:2]))
        return {"rabbit_version": release, **{name: sections.get(name, []) for name in _SECTIONS}}


def _declaration(entity: Entity) -> Json:
    common = {"name": entity.key.name, "durable": entity.durable, "auto_delete": entity.auto_delete}
    if entity.key.kind == "queue":
        return {**common, "arguments": {**entity.arguments, "x-queue-type": entity.type}}
    return {**common, "type": entity.type, "internal": entity.internal, "arguments": entity.arguments}
