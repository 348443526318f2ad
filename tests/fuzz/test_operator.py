"""One tenant applies generated resources of every kind, and has a Broker that lies. Another goes on working."""

import contextlib
import re
import statistics
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from tests.fuzz import LONG, SEED
from tests.fuzz.generate import from_schema, mutated_json
from tests.support import HttpProxy, World, eventually, oversized, resource, start_rabbitmq
from tests.support.scaling import template
from warren.api import crd
from warren.sandbox import ControlPlane, HttpError, Operator

ROUNDS = 100 if LONG else 8
MAX_MIB = 300
MAX_P95_SECONDS = 2
NAMES = ["a", "b", "jobs", "jobs.dlq"]
SCHEMAS = {
    each["spec"]["names"]["kind"]: each["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    for each in crd.definitions()
}
# What a kind's rules need, which a schema does not say.
NEEDED = {
    "Exchange": {"type": "topic"},
    "Binding": {"toQueue": "jobs"},
    "Worker": {"template": template(), "queueRefs": [{"name": "jobs"}]},
}


def generated(random, tenant, kind, liar):
    spec = from_schema(random, SCHEMAS[kind]) | (NEEDED.get(kind, {}) if random.random() < 0.7 else {})
    name = random.choice(NAMES)
    if kind == "Broker":
        # The only addresses are this test's own.
        spec = {field: value for field, value in spec.items() if not field.endswith(("Url", "Ref", "tls"))}
        return tenant.broker("b", **spec | {"managementUrl": liar.url, "defaultVhost": f"{tenant.id}-lies", "id": "b"})
    if "brokerRef" in SCHEMAS[kind]["properties"]:
        spec["brokerRef"] = {"name": "b" if name == "b" else "default"}
        spec.pop("vhost", None)
    return resource(kind, name, **spec)


def apply_some(random, tenant, liar, outcomes):
    for kind in SCHEMAS:
        if random.random() < 0.15:
            tenant.delete(kind, random.choice(NAMES))
        for _ in range(15):
            with contextlib.suppress(HttpError):
                tenant.apply(generated(random, tenant, kind, liar))
                outcomes[kind] += 1
                break


@pytest.mark.slow
def test_a_tenant_s_input_harms_neither_the_operator_nor_a_bystander():
    random, accepted, waits = Random(SEED), Counter(), []

    def lie(reply):
        """Replies of one shape get the same lie, whichever thread asks and whatever names and ports this run has."""
        shape = [sorted(row) for row in reply] if isinstance(reply, list) else sorted(reply)
        own = Random(f"{SEED}/{len(waits)}/{shape}")
        return mutated_json(own, reply) if own.random() < 0.15 else reply

    with (
        start_rabbitmq() as rabbitmq,
        ControlPlane(controllers=["namespace-controller"]) as plane,  # No pods, whatever a Worker asks for.
        Operator(plane.operator_kubeconfig) as operator,
        HttpProxy(rabbitmq.management_url) as liar,
    ):
        tenant, bystander = World(plane, rabbitmq, operator), World(plane, rabbitmq, operator)
        tenant.new_vhost(f"{tenant.id}-lies")
        crowded = tenant.new_namespace()
        liar.rewrite(lie, method="GET")
        bystander.settle(resource("Queue", "orders"))
        for number in range(ROUNDS):
            apply_some(random, tenant, liar, accepted)
            if number % 8 == 0:
                arguments = {"x": random.choice([oversized.DEEP, [{}] * 300_000, ["x" * 1000] * 1000])}
                huge = resource("Queue", f"huge-{number}", arguments=arguments)
                assert oversized.create(tenant, huge, random.choice([900, 1500, 9990]), crowded) == 201
            started = time.monotonic()
            bystander.patch("Queue", "orders", {"spec": {"deliveryLimit": 30 + number}})
            bystander.wait_ready("Queue", "orders")
            waits.append(time.monotonic() - started)

        for kind in SCHEMAS:
            eventually(
                lambda kind=kind: all("conditions" in each["status"] for each in tenant.items(kind)),
                explain=lambda: operator.process.tail(),
            )
        assert operator.running and operator.endpoint.answers("/healthz")
        log = operator.process.output()
        assert "Traceback" not in log, log[log.find("Traceback") - 300 :][:5000]
        assert set(accepted) == set(SCHEMAS)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{operator.pid}/status").read_text())[1]) >> 10
        p95 = statistics.quantiles(waits, n=20, method="inclusive")[-1]
        print(f"{accepted.total()} resources applied; {peak} MiB at most; the bystander's edits: {p95:.2f} s at p95")
        assert peak < MAX_MIB
        assert p95 < MAX_P95_SECONDS or not LONG  # The short form shares its machine with other tests.
