"""Reading and writing vhosts and users, which takes the administrator tag."""

from warren.api.base import Json
from warren.broker.management import Management
from warren.topology.server import Server, UserState, VhostState, Write


def _tags(row: Json) -> tuple[str, ...]:
    return tuple(row.get("tags") or ())


async def read_server(management: Management) -> Server:
    with management.expecting_fields():
        return Server(await _vhosts(management), await _users(management), management.endpoint.username)


async def _users(management: Management) -> dict[str, UserState]:
    users = {
        row["name"]: UserState(_tags(row), row.get("password_hash") or "", row.get("hashing_algorithm") or "")
        for row in await management.rows("users")
    }
    for row in await management.rows("permissions"):
        if row["user"] in users:
            users[row["user"]].permissions[row["vhost"]] = {key: row[key] for key in ("configure", "write", "read")}
    for row in await management.rows("topic-permissions"):
        if row["user"] in users:
            allowed = {key: row[key] for key in ("write", "read")}
            users[row["user"]].topic_permissions[row["vhost"], row["exchange"]] = allowed
    return users


async def _vhosts(management: Management) -> dict[str, VhostState]:
    limits = {row["vhost"]: dict(row["value"]) for row in await management.rows("vhost-limits")}
    return {
        row["name"]: VhostState(
            row.get("description") or "",
            _tags(row),
            None if row.get("default_queue_type") == "undefined" else row.get("default_queue_type"),
            limits.get(row["name"], {}),
        )
        for row in await management.rows("vhosts", disable_stats="true")
    }


async def run_write(management: Management, write: Write) -> None:
    if write.method == "PUT":
        await management.put(*write.path, body=write.body)
    else:
        await management.delete(*write.path)
