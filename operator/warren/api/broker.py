"""Broker: how to reach one RabbitMQ, and who may use it."""

from typing import Annotated, Literal

from pydantic import Field

from warren.api.base import Model, Rule, any_set, immutable
from warren.api.common import SecretRef
from warren.api.default_vhost import ROOT_VHOST
from warren.api.left_behind import LeftBehind
from warren.api.names import Name, NamespaceName, ObjectName, matching
from warren.api.status import Status
from warren.api.units import INT32_MAX, Duration, at_least
from warren.api.vhost import Limits

DEFAULT_POLICY_PRIORITY = 100
_HOST = r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?"

ManagementUrl = Annotated[
    str,
    Field(max_length=2048),
    matching(
        f"https?://{_HOST}(/[A-Za-z0-9._~%/-]*)?",
        "must look like http://rabbitmq:15672 or https://host/prefix; credentials go in credentialsSecretRef",
    ),
]
AmqpUrl = Annotated[
    str,
    Field(max_length=2048),
    matching(
        f"amqps?://{_HOST}/?",
        "must look like amqp://rabbitmq:5672 or amqps://host; credentials go in credentialsSecretRef, "
        "and a vhost in defaultVhost",
    ),
]
TokenUrl = Annotated[
    str,
    Field(max_length=2048),
    matching(
        f"https?://{_HOST}(/[A-Za-z0-9._~%:/-]*)?",
        "must look like https://login.example.com/oauth2/token; credentials go in clientSecretRef, and a query in "
        "parameters",
    ),
]
Scope = Annotated[
    str, Field(max_length=1024), matching("[!-~]+", "must be one scope, with no space in it: list each by itself")
]
BrokerId = Annotated[
    str,
    Field(max_length=128),
    matching("[A-Za-z0-9][A-Za-z0-9._-]*", "must be a plain word: use letters, digits, '.', '_' and '-'"),
]


class CredentialsRef(SecretRef):
    username_key: str = Field("username", description="The Secret's key that holds the user name.")
    password_key: str = Field("password", description="The Secret's key that holds the password.")


class CaRef(SecretRef):
    key: str = Field("ca.crt", description="The Secret's key that holds the CA certificates, as PEM.")


class Tls(Model):
    ca_secret_ref: CaRef | None = Field(None, description="A private CA to trust instead of the system's CAs.")
    client_cert_secret_ref: SecretRef | None = Field(
        None, description="A Secret with tls.crt and tls.key, for mutual TLS."
    )


_SET_BY_WARREN = ("client_id", "client_secret", "grant_type", "scope")


class OAuth2(Model):
    token_url: TokenUrl = Field(description="The issuer's token endpoint, with no credentials.")
    client_secret_ref: SecretRef = Field(description="A Secret with the keys client-id and client-secret.")
    scopes: list[Scope] | None = Field(None, max_length=64, description="The scopes to ask for.")
    parameters: dict[str, str] | None = Field(
        None, max_length=32, description="Further fields of the token request, such as audience or resource."
    )

    rules = (
        Rule(
            f"!has(self.parameters) || !{list(_SET_BY_WARREN)}.exists(name, name in self.parameters)",
            lambda o: not any(name in (o.parameters or {}) for name in _SET_BY_WARREN),
            f"Warren sets {', '.join(_SET_BY_WARREN)} itself: use clientSecretRef and scopes",
            "parameters",
        ),
    )


class ClusterRef(Model):
    name: ObjectName = Field(description="The name of the RabbitmqCluster, in this namespace.")


class LabelRequirement(Model):
    key: str = Field(description="The label.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How to compare.")
    values: list[str] | None = Field(None, description="The values, for In and NotIn.")

    rules = (
        Rule(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            lambda r: (r.operator in ("In", "NotIn")) == bool(r.values),
            "give values with In and NotIn, and none with Exists and DoesNotExist",
            "values",
        ),
    )


class LabelSelector(Model):
    match_labels: dict[str, str] | None = Field(None, description="Labels that must all be present.")
    match_expressions: list[LabelRequirement] | None = Field(
        None, max_length=64, description="Requirements that must all hold."
    )


class Allow(Model):
    namespaces: list[NamespaceName] | None = Field(None, max_length=256, description="Namespaces by name.")
    namespace_selector: LabelSelector | None = Field(None, description="Namespaces by label, instead of by name.")
    vhosts: list[str] | None = Field(None, min_length=1, description='The vhosts that they may use; ["*"] for all.')
    own_vhost: bool | None = Field(
        None,
        description="Each may create, with a Vhost, and then use the vhost that has the namespace's name. vhosts is "
        "then optional.",
    )
    limits: Limits | None = Field(None, description="Caps for those vhosts, which a Vhost can lower and cannot lift.")
    links: bool | None = Field(
        None, description="They may give Shovels and upstreams a URI, which RabbitMQ connects to. False by default."
    )

    rules = (
        Rule(
            "has(self.namespaces) != has(self.namespaceSelector)",
            lambda a: (a.namespaces is None) != (a.namespace_selector is None),
            "give exactly one of namespaces and namespaceSelector",
        ),
        Rule(
            "has(self.vhosts) || (has(self.ownVhost) && self.ownVhost)",
            lambda a: bool(a.vhosts or a.own_vhost),
            "give vhosts, or ownVhost: true",
            "vhosts",
        ),
        Rule(
            "!has(self.limits) || (has(self.ownVhost) && self.ownVhost)",
            lambda a: a.limits is None or bool(a.own_vhost),
            "limits apply to the namespaces' own vhosts: set ownVhost: true, or remove them",
            "limits",
        ),
    )


class BrokerSpec(Model):
    management_url: ManagementUrl | None = Field(
        None, description="The management API: HTTP or HTTPS, with an optional path prefix, no credentials."
    )
    amqp_url: AmqpUrl | None = Field(
        None, description="amqp:// or amqps://, no credentials. Without it, Workers wake seconds later."
    )
    credentials_secret_ref: CredentialsRef | None = Field(
        None, description="The Secret with Warren's broker user. Rotating it needs no restart."
    )
    oauth2: OAuth2 | None = Field(None, description="OAuth 2 client credentials, instead of credentialsSecretRef.")
    rabbitmq_cluster_ref: ClusterRef | None = Field(
        None, description="A Cluster Operator's RabbitmqCluster, instead of the URLs and the credentials."
    )
    tls: Tls | None = Field(None, description="A private CA and a client certificate.")
    default_vhost: Name = Field(ROOT_VHOST, description="The vhost of resources that name none. Immutable.")
    id: BrokerId | None = Field(
        None,
        description="Marks this Broker's policies and users; <namespace>.<name> by default. Two clusters "
        "that share a RabbitMQ need different ids. Immutable.",
    )
    policy_priority: int = Field(
        DEFAULT_POLICY_PRIORITY, ge=-INT32_MAX, le=INT32_MAX, description="The priority of Warren's policies."
    )
    compact_patterns: bool | None = Field(
        None, description="Writes shorter policy patterns, which is quicker in a large vhost. True by default."
    )
    resync_interval: Annotated[Duration, at_least("1s", "each resync reads every vhost in use")] = Field(
        "30s", description="How often Warren reads the broker and the Secrets again, to repair changes. At least 1s."
    )
    allow: list[Allow] | None = Field(
        None, max_length=128, description="Which other namespaces may use which vhosts. Nobody by default."
    )

    rules = (
        Rule(
            f"has(self.rabbitmqClusterRef) || (has(self.managementUrl) && {any_set('credentialsSecretRef', 'oauth2')})",
            lambda s: bool(s.rabbitmq_cluster_ref or (s.management_url and (s.credentials_secret_ref or s.oauth2))),
            "give managementUrl and credentialsSecretRef or oauth2, or else rabbitmqClusterRef",
        ),
        Rule(
            f"!has(self.oauth2) || !{any_set('credentialsSecretRef', 'rabbitmqClusterRef')}",
            lambda s: not s.oauth2 or not (s.credentials_secret_ref or s.rabbitmq_cluster_ref),
            "oauth2 is the login: give managementUrl with it, and neither credentialsSecretRef nor rabbitmqClusterRef",
            "oauth2",
        ),
        Rule(
            f"!has(self.rabbitmqClusterRef) || !{any_set('managementUrl', 'amqpUrl', 'credentialsSecretRef')}",
            lambda s: not s.rabbitmq_cluster_ref or not (s.management_url or s.amqp_url or s.credentials_secret_ref),
            "rabbitmqClusterRef replaces managementUrl, amqpUrl and credentialsSecretRef: remove it or them",
            "rabbitmqClusterRef",
        ),
        immutable("defaultVhost", "resources rely on it; set vhost on new resources, or add another Broker"),
        immutable("id", "Warren's policies are named after it; add another Broker, and use warren.dev/take-over"),
    )


class BrokerStatus(Status):
    version: str | None = Field(None, description="RabbitMQ's version.")
    rabbitmq: str | None = Field(None, description="A digest of the id of the RabbitMQ cluster that it last reached.")
    left_behind: list[LeftBehind] | None = Field(
        None, description="The RabbitMQs that it led to before, and that may still hold messages."
    )
