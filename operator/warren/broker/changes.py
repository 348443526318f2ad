"""Two cheap reads of a whole RabbitMQ, which show most changes that a pass would have to repair."""

from collections import defaultdict
from typing import NamedTuple

from warren.broker.management import Management
from warren.topology.model.objects import Policy

DEADLINE = 5.0


class Outline(NamedTuple):
    """Of all the vhosts that the user may see."""

    queues: int
    exchanges: int
    policies: dict[str, dict[str, Policy]]
    """By vhost and name."""


async def outline(management: Management) -> Outline:
    overview = await management.get("overview", deadline=DEADLINE, disable_stats="true", columns="object_totals")
    rows = await management.rows("policies", deadline=DEADLINE)
    policies: defaultdict[str, dict[str, Policy]] = defaultdict(dict)
    with management.expecting_fields():
        for row in rows:
            policy = Policy(row["name"], row["pattern"], row["apply-to"], row["priority"], row["definition"])
            policies[row["vhost"]][policy.name] = policy
        totals = overview["object_totals"]
        return Outline(int(totals["queues"]), int(totals["exchanges"]), dict(policies))
