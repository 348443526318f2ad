"""Which RabbitMQ answers at an endpoint."""

import asyncio
import contextlib
import re
from dataclasses import dataclass

from warren.api import versions
from warren.api.access import broker_id
from warren.api.broker import BrokerSpec
from warren.api.endpoint import Endpoint
from warren.api.resource import Ref
from warren.broker import tokens
from warren.broker.channels import sees_all_channels
from warren.broker.errors import BrokerError, NotFound, NotRabbitMQ, Refused, Unauthorized
from warren.broker.management import Management
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.records import Location

DEADLINE = 10.0
_FEATURES = ("message_containers", "rabbitmq_4.0.0")
_NODES_DEADLINE = 2.0


@dataclass(frozen=True)
class Identity:
    release: str
    version: tuple[int, ...]
    cluster: str
    """Equal for two Brokers that name one RabbitMQ, whatever their URLs."""
    nodes: int = 0
    """Those that are running. RabbitMQ shows them only to a user with the monitoring tag."""
    features: frozenset[str] | None = None
    """Those of `_FEATURES` that are enabled. None where they do not matter, or cannot be read."""
    is_policymaker: bool = True
    """Without that tag a login can read neither the cluster's id, nor shovels and upstreams."""
    digest: str | None = None
    """What statuses call this RabbitMQ, where that does not follow from `cluster`."""

    def facts(self, broker: Ref, spec: BrokerSpec, login: str, vhost: str | None) -> BrokerFacts:
        return BrokerFacts(
            id=broker_id(broker, spec),
            priority=spec.policy_priority,
            version=self.version,
            default_vhost=spec.default_vhost,
            login=login,
            compact_patterns=spec.compact_patterns is not False,
            nodes=self.nodes,
            location=Location(self.digest, vhost) if self.digest else Location.of(self.cluster, vhost),
            message_containers=versions.ALWAYS_HAS_MESSAGE_CONTAINERS.include(self.version)
            or self.features is None
            or "message_containers" in self.features,
            # This flag can be enabled only once every node runs RabbitMQ 4.
            mixed_versions=versions.MAY_RUN_BESIDE_3_13.include(self.version)
            and "rabbitmq_4.0.0" not in (self.features or ()),
        )


async def _features(management: Management) -> frozenset[str] | None:
    try:
        flags = await management.rows("feature-flags", deadline=DEADLINE)
    except (Refused, NotRabbitMQ):  # A hosted broker may keep this path closed.
        return None
    return frozenset(str(f.get("name")) for f in flags if f.get("name") in _FEATURES and f.get("state") == "enabled")


async def _cluster_id(management: Management) -> str | None:
    """The cluster's name will not do: it is often just "rabbit@" and a host name that other clusters have too."""
    try:
        parameters = await management.rows("global-parameters", deadline=DEADLINE)
    except Unauthorized:
        raise
    except (Refused, NotRabbitMQ):  # A hosted broker may keep this path closed.
        return None
    return next((str(p.get("value")) for p in parameters if p.get("name") == "internal_cluster_id"), None)


async def _nodes(management: Management) -> int:
    """Only a warning depends on this, so it may neither fail nor hold up the check of the Broker."""
    with contextlib.suppress(BrokerError, TimeoutError):
        async with asyncio.timeout(_NODES_DEADLINE):
            if await sees_all_channels(management):  # The same tag shows the nodes.
                rows = await management.rows("nodes", disable_stats="true", columns="name,running")
                return sum(row.get("running") is True for row in rows)
    return 0


def _login_refused(endpoint: Endpoint, error: Unauthorized, tag: str) -> Unauthorized:
    where, user = endpoint.management_url, endpoint.user_resource
    if "Not management user" in str(error):
        return _lacks_tag(endpoint, tag)
    if endpoint.oauth2:
        tokens.refused(endpoint.oauth2)
        return Unauthorized(
            f"{where} refused the token. Check that RabbitMQ has the oauth2 backend and trusts the issuer, and that "
            f"the token's audience is its resource_server_id and its scopes have tag:{tag}. RabbitMQ's log says more."
        )
    if user:
        return Unauthorized(f"{where} refused the login of {user}. See its status, and that it has tags: [{tag}].")
    return Unauthorized(
        f"{where} refused the credentials. Check the user name and password in the Secret, "
        f"and that the user has the {tag} tag.{endpoint.stray_white_space}"
    )


def _lacks_tag(endpoint: Endpoint, tag: str) -> Unauthorized:
    if endpoint.oauth2:
        tokens.refused(endpoint.oauth2)
        return Unauthorized(
            f"{endpoint.management_url} accepts the token, but it lacks the scope tag:{tag}. Grant the client that at "
            "the issuer, with RabbitMQ's resource_server_id and a dot before it, and check oauth2.scopes."
        )
    user = endpoint.user_resource
    remedy = f"Add it to tags of {user}." if user else "Add it with rabbitmqctl set_user_tags, or use another user."
    return Unauthorized(f"{endpoint.management_url} knows the password, but the user lacks the {tag} tag. {remedy}")


async def identify(management: Management, deadline: float = DEADLINE, *, tag: str = "policymaker") -> Identity:
    """`tag` is the least that the login must have: policymaker or management."""
    where = management.endpoint.management_url
    try:
        overview = await management.get("overview", deadline=deadline, disable_stats="true")
        release = overview.get("rabbitmq_version") if isinstance(overview, dict) else None
        match = re.match(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})", str(release))
        if not match:
            raise NotFound
    except NotFound:
        raise NotRabbitMQ(
            f"{where} does not answer like RabbitMQ's management API. Check the port and path prefix of managementUrl."
        ) from None
    except Unauthorized as error:
        raise _login_refused(management.endpoint, error, tag) from None
    try:
        cluster, is_policymaker = await _cluster_id(management), True
    except Unauthorized:
        await confirm_login(management)
        if tag == "policymaker":
            raise _lacks_tag(management.endpoint, tag) from None
        cluster, is_policymaker = None, False
    version = tuple(map(int, match.groups()))
    features = None if versions.MAY_RUN_BESIDE_3_13.later.include(version) else await _features(management)
    return Identity(match[0], version, cluster or where, await _nodes(management), features, is_policymaker)


async def confirm_login(management: Management) -> None:
    """After a 401, tells a missing permission, where this returns, from a wrong password, where it raises."""
    await management.get("whoami", deadline=DEADLINE)
