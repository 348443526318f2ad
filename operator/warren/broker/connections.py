"""Who is connected with a login, from the table that RabbitMQ keeps for its limits. It needs no statistics."""

from warren.broker.errors import NotRabbitMQ, Refused
from warren.broker.management import Management


async def peers_of(management: Management, username: str) -> list[str]:
    """The address of each connection. What cannot be read counts as a connection."""
    try:
        rows = await management.rows("connections", "username", username)
    except (Refused, NotRabbitMQ):
        return ["clients that RabbitMQ does not list for the Broker's user"]
    # A name is "10.0.0.7:41234 -> 10.0.0.2:5672", or for a shovel or a link in the broker, a process id.
    ends = (str(row.get("name")).partition(" -> ") for row in rows)
    return [peer.rpartition(":")[0] if arrow else "a shovel or a link on the broker" for peer, arrow, _ in ends]
