"""Reads all that an audit needs from a running RabbitMQ. What the login may not see is named."""

from dataclasses import replace
from urllib.parse import unquote, urlsplit

from warren.api.endpoint import Endpoint
from warren.api.kinds import BROKER
from warren.api.resource import Ref
from warren.audit.inventory import Backlog, Inventory, Vhost
from warren.broker.channels import sees_all_channels
from warren.broker.errors import BrokerError, NotRabbitMQ, Refused
from warren.broker.identity import Identity, identify
from warren.broker.management import Management
from warren.broker.queues import STATISTICS, QueueReader, is_stopped
from warren.broker.snapshot import read_objects, read_structure
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.topology.model.objects import Entity


async def read_at(url: str) -> Inventory:
    """`url` is that of the management API, with a login in it."""
    parts = urlsplit(url)
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
    endpoint = Endpoint(address, None, unquote(parts.username or ""), unquote(parts.password or ""))
    try:
        async with Management(endpoint) as management:
            return await _read(management, await identify(management, tag="management"))
    except BrokerError as error:
        raise Failure(str(error).replace("managementUrl", "the URL").replace("in the Secret", "in the URL")) from None


async def read_broker(session: Session, namespace: str | None, name: str | None) -> Inventory:
    """By default the Broker of the session's login, or else the namespace's Broker named default."""
    login = None if name else await session.login()
    ref = Ref(BROKER.name, namespace or session.namespace, name or "default")
    connection = await session.connect(login.broker if login else await session.broker(ref))
    with connection.explaining():
        return await _read(connection.management, connection.identity)


async def _read(management: Management, identity: Identity) -> Inventory:
    management.may_read_parameters = identity.is_policymaker
    vhosts, unseen = [], []
    if not identity.is_policymaker:
        unseen.append("Shovels and federation upstreams were not read, which takes the policymaker tag.")
    if not await sees_all_channels(management):
        unseen.append("Without the monitoring tag, RabbitMQ lists only the vhosts that the user has permissions on.")
    for row in await management.rows("vhosts", columns="name", disable_stats="true"):
        name = str(row.get("name"))
        try:
            vhosts.append(vhost := await _vhost(management, name))
        except Refused:
            unseen.append(f"The vhost {name!r} was not read. Give the user permissions on it: empty patterns will do.")
            continue
        queues = (key.name for key, each in vhost.readings[0].entities.items() if _has_backlog(each))
        if uncounted := sum(queue not in vhost.backlogs for queue in queues):
            unseen.append(
                f"RabbitMQ gave no counts of messages and consumers for {uncounted:,} of the queues in the vhost "
                f"{name!r}. They are new or down, or statistics are disabled."
            )
    try:
        flags = await _feature_flags(management)
    except (Refused, NotRabbitMQ):
        flags = {}
        unseen.append("The feature flags were not read: RabbitMQ does not show them to this user.")
    return Inventory(identity.release, vhosts, flags, unseen)


def _has_backlog(entity: Entity) -> bool:
    return entity.key.kind == "queue" and entity.type != "stream"


async def _vhost(management: Management, name: str) -> Vhost:
    snapshot = await read_structure(management, name)
    snapshot = replace(snapshot, objects=await read_objects(management, name, ()))
    try:
        rows = await QueueReader(management, name).all(STATISTICS, ("name", "state", "messages_ready", "consumers"))
    except Refused:
        rows = []
    backlogs = {
        str(row.get("name")): Backlog(row["messages_ready"], row["consumers"])
        for row in rows
        if isinstance(row.get("messages_ready"), int) and isinstance(row.get("consumers"), int) and not is_stopped(row)
    }
    return Vhost(name, [snapshot], backlogs)


async def _feature_flags(management: Management) -> dict[str, bool]:
    rows = await management.rows("feature-flags")
    flags = ((str(row.get("name")), row.get("state") == "enabled", row.get("stability")) for row in rows)
    return {name: enabled for name, enabled, stability in flags if enabled or stability != "experimental"}
