"""A User, as a broker account: its permissions, its mark, its password hash and its Secret."""

import base64
import functools
import hashlib
import hmac
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

from warren.api.base import GROUP
from warren.api.endpoint import Endpoint
from warren.api.names import byte_length
from warren.api.resource import Ref, Resource
from warren.api.user import SECOND_LOGIN, Permissions, Rights, TopicPermission, UserSpec
from warren.topology.model.desired import BrokerFacts
from warren.topology.policies import patterns

HASHING = "rabbit_password_hashing_sha256"
_ALGORITHMS: dict[str, Callable[[bytes], "hashlib._Hash"]] = {
    HASHING: hashlib.sha256,
    "rabbit_password_hashing_sha512": hashlib.sha512,
    "rabbit_password_hashing_md5": functools.partial(hashlib.md5, usedforsecurity=False),
}
SALT_BYTES = 4
SECRET_KEYS = ("type", "host", "port", "username", "password", "vhost", "uri", "management-uri", "ca.crt")


@dataclass(frozen=True)
class User:
    """One login, as RabbitMQ has it."""

    tags: tuple[str, ...] = ()
    password_hash: str = field(default="", repr=False)
    hashing: str = ""
    permissions: dict[str, dict[str, str]] = field(default_factory=dict)
    """By vhost."""
    topic_permissions: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    """By vhost and exchange."""
    limits: dict[str, int] = field(default_factory=dict)

    def accepts(self, password: str) -> bool:
        return has_password(self.password_hash, self.hashing, password)


Account = Mapping[str, User]
"""A User's one or two logins, by name. The engine owns and deletes them as one object."""


def mark(broker_id: str, namespace: str) -> str:
    """The tag by which Warren knows its own users, with no help from any status."""
    return f"warren:{broker_id}:{namespace}"


def marked_by(tags: Iterable[str]) -> tuple[str, str] | None:
    """The Broker id and the namespace in a user's mark."""
    parts = next((tag.split(":") for tag in tags if tag.startswith("warren:") and tag.count(":") == 2), None)
    return (parts[1], parts[2]) if parts else None


def hashed(password: str, salt: bytes, algorithm: str = HASHING) -> str:
    return base64.b64encode(salt + _ALGORITHMS[algorithm](salt + password.encode()).digest()).decode()


def has_password(stored: str, algorithm: str, password: str) -> bool:
    if algorithm not in _ALGORITHMS:
        return False
    return hmac.compare_digest(stored, hashed(password, base64.b64decode(stored)[:SALT_BYTES], algorithm))


def algorithm_of(password_hash: str) -> str | None:
    """Its length tells. None if it is no hash of RabbitMQ's."""
    try:
        length = len(base64.b64decode(password_hash, validate=True)) - SALT_BYTES
    except ValueError:
        return None
    return next((name for name, algorithm in _ALGORITHMS.items() if algorithm(b"").digest_size == length), None)


def permissions(spec: Rights) -> dict[str, str]:
    queues, exchanges = spec.consume or [], [name or "amq.default" for name in spec.publish or ()]
    declared = [*queues, *filter(None, spec.publish or ())] if spec.declare else []
    sources = spec.subscribe or []
    extra = spec.permissions or Permissions()

    def pattern(names: list[str], more: str | None) -> str:
        if not names:
            return more or ""
        rest = f"|(?:{more})" if more else ""
        plain = patterns.listing(sorted(set(names))) + rest
        if byte_length(plain) <= patterns.MAX_PATTERN_BYTES:
            return plain
        compact = patterns.trie(names) + rest
        return compact if byte_length(compact) <= patterns.MAX_PATTERN_BYTES else plain

    # Binding takes write on the queue and read on the exchange.
    return {
        "configure": pattern([*declared, *(sources if spec.declare else ())], extra.configure),
        "write": pattern([*exchanges, *declared, *(queues if sources else ())], extra.write),
        "read": pattern([*queues, *declared, *sources], extra.read),
    }


def topic_permissions(topic: TopicPermission, login: str) -> dict[str, str]:
    """RabbitMQ puts the login's name for {username}, so a second login would be refused the keys of the first."""
    name = login.removesuffix(SECOND_LOGIN)
    names = "{username}" if name == login else f"(?:{patterns.escape(name)}|{{username}})"
    return {"write": topic.write.replace("{username}", names), "read": topic.read.replace("{username}", names)}


def secret_name(user: Resource[UserSpec]) -> str:
    return (user.spec and user.spec.secret_name) or f"{user.name[:244].rstrip('.-')}-rabbitmq"


def may_write_secret(
    user: Resource[UserSpec], written_for: str | None, find: Callable[[Ref], Resource[Any] | None]
) -> bool:
    """For a Secret that exists. It stays with the User that it was `written_for` for as long as that may name it."""
    if written_for is None:
        return False
    if written_for == user.name:
        return True
    holder = find(user.ref._replace(name=written_for))
    if holder is None or holder.deleted_at is not None:
        return True
    return holder.spec is not None and secret_name(holder) != secret_name(user)


BROKER_ANNOTATION = f"{GROUP}/broker"


class BrokerSummary(BaseModel):
    """What commands need to know of a Broker. A User's Secret carries it, since a tenant may not read the Broker."""

    id: str
    rabbitmq: str
    policy_priority: int
    compact_patterns: bool
    default_vhost: str | None = None
    """Only if it is one of the User's: a tenant learns no other's name."""

    @classmethod
    def of(cls, broker: BrokerFacts, vhosts: Container[str]) -> Self:
        return cls(
            id=broker.id,
            rabbitmq=broker.location.rabbitmq,
            policy_priority=broker.priority,
            compact_patterns=broker.compact_patterns,
            default_vhost=broker.default_vhost if broker.default_vhost in vhosts else None,
        )


def binding_secret(endpoint: Endpoint, vhost: str, username: str, password: str | None) -> dict[str, str]:
    """The keys of the Service Binding specification. Without `amqpUrl`, AMQP is taken to be on its usual port."""
    url = urlsplit(endpoint.amqp_url or endpoint.management_url)
    secure = url.scheme in ("amqps", "https")
    host = url.hostname or ""
    port = (endpoint.amqp_url and url.port) or (5671 if secure else 5672)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    login = f"{quote(username, safe='')}:{quote(password, safe='')}@" if password else ""
    return {
        "type": "rabbitmq",
        "host": host,
        "port": str(port),
        "username": username,
        **({"password": password} if password else {}),
        "vhost": vhost,
        "uri": f"{'amqps' if secure else 'amqp'}://{login}{address}/{quote(vhost, safe='')}",
        "management-uri": endpoint.management_url,
        **({"ca.crt": endpoint.ca} if endpoint.ca else {}),
    }
