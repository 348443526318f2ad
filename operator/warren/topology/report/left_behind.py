"""`MessagesLeftBehind`: a Broker leads to another RabbitMQ, and the earlier one had messages in declared queues."""

from collections.abc import Iterable, Mapping
from typing import Any

from warren.api.base import Json
from warren.api.conditions import timestamp
from warren.api.left_behind import DRAINED, drained_mark, left_behind_on
from warren.api.resource import Resource
from warren.api.risks import Risk, RiskReason
from warren.wording import counted

_MOST_QUEUES = 5

Depths = Mapping[str, Mapping[str, int]]
"""By vhost, then by queue."""


def record_of(rabbitmq: str, depths: Depths | None, now: float) -> Json | None:
    """None if nothing stayed. Without `depths` nobody knows, which is not the same."""
    record: Json = {"rabbitmq": rabbitmq, "since": timestamp(now)}
    if depths is None:
        return record
    queues = sorted((-count, vhost, name) for vhost, each in depths.items() for name, count in each.items() if count)
    fullest = [{"vhost": vhost, "name": name, "messages": -count} for count, vhost, name in queues[:_MOST_QUEUES]]
    return record | {"messages": -sum(count for count, _, _ in queues), "queues": fullest} if queues else None


def still_left(broker: Resource[Any], present: str | None, new: Json | None) -> list[Json]:
    """The records that stand, less those that are drained, accepted, or of the RabbitMQ that it leads to again."""
    if broker.accepts(RiskReason.MESSAGES_LEFT_BEHIND):
        return []
    records = left_behind_on(broker.status) | ({new["rabbitmq"]: new} if new else {})
    drained = broker.annotations.get(DRAINED)
    return [each for rabbitmq, each in records.items() if rabbitmq != present and drained_mark(each) != drained]


def _counts(record: Json) -> str:
    if "messages" not in record:
        return "Warren has no reading of the earlier one, so its queues may still hold messages."
    parts = [f"{each['messages']:,} in {each['name']!r} of vhost {each['vhost']!r}" for each in record["queues"]]
    if rest := record["messages"] - sum(each["messages"] for each in record["queues"]):
        parts.append(f"{rest:,} in other queues")
    return f"The earlier one had {counted(record['messages'], 'message')}: {', '.join(parts)}."


def broker_risks(broker: Resource[Any], records: Iterable[Json]) -> list[Risk]:
    moves = " ".join(
        f"At {each['since']} it was found to lead to another RabbitMQ. {_counts(each)}" for each in records
    )
    remedy = (
        "No Worker is scaled for those. Add a Broker for the earlier RabbitMQ, and run: "
        f"warren drain -n {broker.namespace} --from THAT --to {broker.name}"
    )
    return [Risk(RiskReason.MESSAGES_LEFT_BEHIND, f"{moves} {remedy}")] if moves else []
