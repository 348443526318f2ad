"""The traffic of shop.yaml, for examples/worker.py to work on."""

import itertools
import json
import os
import random
import subprocess
import threading
from typing import Any

import pika

_TICK_SECONDS = 0.5
_TICKS_BETWEEN_INVOICE_RUNS = 480
_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


class Shop:
    def __init__(self, channel: Any) -> None:
        self._channel, self._numbers, self._random = channel, itertools.count(48_100), random.Random(1)

    def _publish(self, key: str, body: dict[str, object] | bytes, **properties: str) -> None:
        number, tenant = next(self._numbers), self._random.choice(["acme", "acme", "globex", "initech"])
        if isinstance(body, dict):
            customer = {"id": self._random.randrange(1000, 9999), "country": self._random.choice(["DE", "FR", "SE"])}
            body = json.dumps({"order": number, **body, "customer": customer}).encode()
        properties = {"content_type": "application/json", "message_id": f"{key.split('.')[0]}-{number}", **properties}
        self._channel.basic_publish(
            "orders", key, body, pika.BasicProperties(delivery_mode=2, headers={"tenant": tenant}, **properties)
        )

    def tick(self, number: int) -> None:
        chance = self._random.random
        for _ in range(self._random.randint(1, 4)):
            self._publish("order.placed", {"seconds": 0.1})
        if number % _TICKS_BETWEEN_INVOICE_RUNS == 0:
            for _ in range(1500):
                self._publish("invoice.due", {"seconds": 0.4})
        amount = {"amount": round(chance() * 200, 2), "currency": "EUR"}
        self._publish("payment.card.charge", {**amount, "fail": chance() < 0.6}, type="Charge")
        if chance() < 0.2:
            self._publish("payment.refund", b'{"amount": 19,90, "currency": "EUR"}', type="Refund")
        if chance() < 0.15:  # It expires while the worker is busy with the charge before it.
            self._publish("payment.card.authorize", amount, type="Authorize", expiration="0")
        if chance() < 0.05:
            self._publish("payment.sepa", self._random.randbytes(120), content_type="application/x-protobuf")
        if number % 200 == 0:
            self._publish("ordr.placed", {"seconds": 0.1})


def publish_until(stopped: threading.Event) -> None:
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
        shop = Shop(connection.channel())
        for number in itertools.count():
            shop.tick(number)
            if stopped.wait(_TICK_SECONDS):
                return


def report_pods_ready_until(stopped: threading.Event) -> None:
    """The sandbox runs a process for each pod, but has no kubelet to say so."""
    while not stopped.wait(3):
        pending = ["kubectl", "get", "pods", "--field-selector=status.phase=Pending", "--output=name"]
        if pods := subprocess.run(pending, capture_output=True, text=True).stdout.split():
            patch = ["kubectl", "patch", *pods, "--subresource=status", "--type=merge", "--patch", json.dumps(_READY)]
            subprocess.run(patch, capture_output=True)  # A pod may be gone by now.
