"""User: a broker user for one application, and the Secret that the application logs in with."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from warren.api.base import GROUP, Model, Rule, immutable
from warren.api.common import NEW_RESOURCE, InVhost, SecretRef
from warren.api.names import FREE_FOR_EXCHANGE, ExchangeName, ExchangeOrDefault, Name, ObjectName, matching
from warren.api.status import OwnerStatus
from warren.api.units import INT32_MAX, Duration, at_least

ROTATE = f"{GROUP}/rotate"
SECOND_LOGIN = "~warren"
"""What a User's other login adds to its name."""

Pattern = Annotated[str, Field(max_length=1024)]
Tag = Annotated[str, Field(max_length=64), matching("[A-Za-z0-9._-]+", "must be a plain word, such as monitoring")]


class PasswordRef(SecretRef):
    key: str = Field("password", description="The Secret's key that holds the password.")


class PasswordHashRef(SecretRef):
    key: str = Field("passwordHash", description="The Secret's key that holds the hash, as RabbitMQ exports it.")


class Rotation(Model):
    every: Annotated[Duration, at_least("1s", "each rotation restarts the pods")] | None = Field(
        None, description="How often to change to a new login. By default, only when warren.dev/rotate changes."
    )
    overlap: Duration = Field("10m", description="The least time for which the old login stays valid.")


class SecretMetadata(Model):
    labels: dict[str, str] | None = Field(None, description="Labels for the Secret.")
    annotations: dict[str, str] | None = Field(None, description="Annotations for the Secret.")


class Permissions(Model):
    configure: Pattern | None = Field(None, description="A pattern of names that it may declare and delete.")
    write: Pattern | None = Field(None, description="A pattern of names that it may publish or bind to.")
    read: Pattern | None = Field(None, description="A pattern of names that it may consume or bind from.")


class TopicPermission(Model):
    exchange: ExchangeName = Field(description="A topic exchange.")
    write: Pattern = Field("", description="A pattern of routing keys that it may publish with; none by default.")
    read: Pattern = Field("", description="A pattern of routing keys that it may bind with; none by default.")


def _each_once(field: str, key: str, message: str) -> Rule:
    def holds(model: Model) -> bool:
        values = [getattr(each, key) for each in getattr(model, to_snake(field)) or ()]
        return len(set(values)) == len(values)

    cel = f"!has(self.{field}) || self.{field}.all(a, self.{field}.exists_one(b, a.{key} == b.{key}))"
    return Rule(cel, holds, message, field)


class Rights(Model):
    """What a user may do in one vhost."""

    consume: list[Annotated[Name, FREE_FOR_EXCHANGE]] | None = Field(
        None, max_length=256, description="Queues that it may consume."
    )
    publish: list[ExchangeOrDefault] | None = Field(
        None,
        max_length=256,
        description='Exchanges that it may publish to. "" is the default exchange, which reaches every queue.',
    )
    subscribe: list[ExchangeName] | None = Field(
        None, max_length=256, description="Exchanges that it may bind its queues to, without publishing to them."
    )
    declare: bool = Field(
        False, description="It may also declare and bind those queues and exchanges, and so delete them."
    )
    permissions: Permissions | None = Field(None, description="Patterns to grant besides consume and publish.")
    topic_permissions: Sequence[TopicPermission] | None = Field(
        None,
        max_length=32,
        description="Restricts routing keys on topic exchanges.",
    )

    rules: ClassVar[tuple[Rule, ...]] = (
        _each_once("topicPermissions", "exchange", "an exchange is listed twice: join its patterns with |"),
    )


# These two repeat fields with a factory for the default, which keeps it out of the CRD.
class OtherTopicPermission(TopicPermission):
    write: Pattern = Field(default_factory=str, description=TopicPermission.model_fields["write"].description)
    read: Pattern = Field(default_factory=str, description=TopicPermission.model_fields["read"].description)


class OtherVhost(Rights):
    declare: bool = Field(default_factory=bool, description=Rights.model_fields["declare"].description)
    topic_permissions: Sequence[OtherTopicPermission] | None = Field(
        None, max_length=32, description=Rights.model_fields["topic_permissions"].description
    )
    vhost: Name = Field(description="The vhost. The Broker must allow this namespace to use it.")


class UserLimits(Model):
    max_connections: int | None = Field(
        None, ge=-1, le=INT32_MAX, description="The most connections; -1 is unlimited. Unchanged if omitted."
    )
    max_channels: int | None = Field(
        None, ge=-1, le=INT32_MAX, description="The most channels in all; -1 is unlimited. Unchanged if omitted."
    )


_GIVEN = (
    "has(self.passwordSecretRef)",
    "has(self.passwordHashSecretRef)",
    "(has(self.passwordless) && self.passwordless)",
)


class UserSpec(Rights, InVhost):
    name: Name | None = Field(
        None, description="The name on the broker; <namespace>.<name> by default. Immutable. It cannot end in ~warren."
    )
    deletion_policy: Literal["Retain", "Delete"] = Field(
        "Delete", description="Whether deleting this resource deletes the user and its Secret."
    )
    secret_name: ObjectName | None = Field(
        None,
        description="The Secret that Warren writes; <metadata.name>-rabbitmq by default. Warren never overwrites a "
        "Secret that it did not write.",
    )
    password_secret_ref: PasswordRef | None = Field(
        None, description="A Secret with the password. By default Warren generates one, and then keeps it."
    )
    password_hash_secret_ref: PasswordHashRef | None = Field(
        None,
        description="Instead: a Secret with the salted hash, as rabbitmqctl hash_password prints it. Its length tells "
        "SHA-256, SHA-512 and MD5 apart. Warren's Secret then has no password, and no login in its uri.",
    )
    passwordless: bool | None = Field(None, description="Instead: no password, for logins by certificate or the like.")
    rotation: Rotation | None = Field(None, description="When Warren replaces a password that it has generated.")
    secret_metadata: SecretMetadata | None = Field(None, description="Labels and annotations for Warren's Secret.")
    other_vhosts: list[OtherVhost] | None = Field(
        None, max_length=16, description="Its rights in further vhosts. The Secret still names the User's own vhost."
    )
    limits: UserLimits | None = Field(None, description="Limits on its connections and channels.")
    tags: list[Tag] | None = Field(
        None, max_length=16, description="RabbitMQ's user tags. Outside the Broker's namespace, only management."
    )
    adopt: bool = Field(
        False,
        description="Take over a user that exists. Only in the Broker's namespace, and needs passwordSecretRef, "
        "passwordHashSecretRef or passwordless.",
    )

    rules = (
        *InVhost.rules,
        immutable("name", NEW_RESOURCE),
        Rule(
            f"!self.adopt || {' || '.join(_GIVEN)}",
            lambda s: not s.adopt or s.password_sources > 0,
            "adopt needs passwordSecretRef, passwordHashSecretRef or passwordless, or the user's applications would "
            "lose their password: add one",
            "adopt",
        ),
        Rule(
            f"[{', '.join(_GIVEN)}].filter(given, given).size() <= 1",
            lambda s: s.password_sources <= 1,
            "give only one of passwordSecretRef, passwordHashSecretRef and passwordless",
        ),
        Rule(
            f"!has(self.rotation) || !({' || '.join(_GIVEN)})",
            lambda s: s.rotation is None or s.password_sources == 0,
            "only a password that Warren generates can be rotated: remove rotation, or else passwordSecretRef, "
            "passwordHashSecretRef and passwordless",
            "rotation",
        ),
        Rule(
            f"!has(self.name) || !self.name.endsWith('{SECOND_LOGIN}')",
            lambda s: not (s.name or "").endswith(SECOND_LOGIN),
            f"must not end in {SECOND_LOGIN}, which marks a User's second login: give the name without it",
            "name",
        ),
        *Rights.rules,
        _each_once("otherVhosts", "vhost", "a vhost is listed twice: join its entries"),
        Rule(
            "!has(self.otherVhosts) || !has(self.vhost) || self.otherVhosts.all(a, a.vhost != self.vhost)",
            lambda s: all(other.vhost != s.vhost for other in s.other_vhosts or ()),
            "lists the User's own vhost: give those rights beside vhost instead",
            "otherVhosts",
        ),
    )

    @property
    def password_sources(self) -> int:
        return sum(map(bool, (self.password_secret_ref, self.password_hash_secret_ref, self.passwordless)))

    @property
    def further_vhosts(self) -> list[str]:
        return [other.vhost for other in self.other_vhosts or ()]


class UserStatus(OwnerStatus):
    username: str | None = Field(None, description="The name of the login that its Secret holds.")
    previous_username: str | None = Field(None, description="The login from before a rotation, while it is valid.")
    secret_name: str | None = Field(None, description="The Secret that holds its credentials.")
    secret_written_for: str | None = Field(
        None, description="This resource's uid when its Secret was written. It tells a deleted Secret from a restore."
    )
