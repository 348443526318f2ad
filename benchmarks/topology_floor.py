"""The baselines of the topology benchmark: a bare script that makes the same objects with no operator."""

import http.client
import json
import re
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from warren.broker.writer import CONNECTIONS
from warren.sandbox import RabbitMQ

Call = tuple[str, tuple[str, ...], dict[str, Any]]

WORK = {
    "dead-letter-exchange": "warren.dlx.0",
    "dead-letter-strategy": "at-least-once",
    "delivery-limit": 20,
    "overflow": "reject-publish",
}
DEAD = {"delivery-limit": 2**31 - 1, "overflow": "reject-publish"}


def send(rabbitmq: RabbitMQ, calls: Iterable[Call], lanes: int = 1) -> float:
    """The seconds that these calls take over kept-alive connections."""
    login = b64encode(f"{rabbitmq.username}:{rabbitmq.password}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    remaining, start = iter(list(calls)), time.monotonic()

    def drain(_: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", rabbitmq.management_port, timeout=300)
        for method, path, body in remaining:
            connection.request(method, "/api/" + "/".join(quote(p, safe="") for p in path), json.dumps(body), headers)
            response = connection.getresponse()
            words = response.read()
            if response.status >= 300:
                raise RuntimeError(f"{method} {path}: {response.status} {words!r}")
        connection.close()

    with ThreadPoolExecutor(lanes) as pool:
        list(pool.map(drain, range(lanes)))
    return time.monotonic() - start


def policy(vhost: str, name: str, names: list[str], definition: dict[str, Any]) -> Call:
    pattern = rf"^(?:{'|'.join(each.replace('.', re.escape('.')) for each in names)})\z"
    body = {"pattern": pattern, "apply-to": "quorum_queues", "priority": 100, "definition": definition}
    return "PUT", ("policies", vhost, name), body


def _shared(vhost: str, stem: str, names: list[str], definition: dict[str, Any]) -> Iterator[Call]:
    size = 1016 // (len(names[0]) + names[0].count(".") + 1)
    for start in range(0, len(names), size):
        yield policy(vhost, f"{stem}{start}", names[start : start + size], definition)


def make_queues(
    rabbitmq: RabbitMQ, vhost: str, names: list[str], policies: Iterable[Call] | None = None, lanes: int = CONNECTIONS
) -> float:
    """Quorum queues with their dead-letter queues and bindings, policies first, on as many lanes as Warren has."""
    dead = [f"{name}.dlq" for name in names]
    if policies is None:
        policies = [*_shared(vhost, "work", names, WORK), *_shared(vhost, "dead", dead, DEAD)]
    exchange: Call = (
        "PUT",
        ("exchanges", vhost, "warren.dlx.0"),
        {"type": "headers", "durable": True},
    )
    quorum = {"durable": True, "arguments": {"x-queue-type": "quorum"}}
    queues = [("PUT", ("queues", vhost, name), quorum) for name in (*dead, *names)]
    bindings = [
        (
            "POST",
            ("bindings", vhost, "e", "warren.dlx.0", "q", f"{name}.dlq"),
            {"routing_key": "", "arguments": {"x-match": "all-with-x", "x-last-death-queue": name}},
        )
        for name in names
    ]
    return send(rabbitmq, [*policies, exchange]) + send(rabbitmq, queues, lanes) + send(rabbitmq, bindings, lanes)
