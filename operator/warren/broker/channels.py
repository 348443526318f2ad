"""Who holds unacknowledged messages, from the broker's statistics. They are some seconds old."""

from warren.broker.management import Management


async def read_channels(management: Management, vhost: str) -> list[tuple[str, int]]:
    """The peer address and the unacknowledged count of each channel that the user may see."""
    rows = await management.rows(
        "vhosts", vhost, "channels", columns="connection_details.peer_host,messages_unacknowledged"
    )
    found = []
    for row in rows:
        details, held = row.get("connection_details"), row.get("messages_unacknowledged")
        if isinstance(details, dict) and isinstance(peer := details.get("peer_host"), str):
            found.append((peer, held if isinstance(held, int) else 0))
    return found


async def sees_all_channels(management: Management) -> bool:
    """To any other user RabbitMQ shows just that user's own channels and consumers, and says nothing of the rest."""
    user = await management.get("whoami")
    tags = user.get("tags") if isinstance(user, dict) else None
    return isinstance(tags, list) and any(tag in ("monitoring", "administrator") for tag in tags)
