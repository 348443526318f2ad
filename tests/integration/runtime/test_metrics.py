"""A real Prometheus scrapes the operator, and answers the queries of the dashboard and the alerts."""

import json
import re

import pytest

from tests import tools
from tests.support import HttpProxy, eventually, resource, stays
from tests.support.prometheus import alert_rules, prometheus
from warren.sandbox import Operator

TEMPLATE = {"spec": {"containers": [{"name": "x", "image": "x"}]}}


@pytest.fixture
def world(bare_world, operator, plane):
    operator.stop()
    with Operator(plane.operator_kubeconfig, f"-n{bare_world.namespace}", "--log-format=json") as bare_world.operator:
        yield bare_world


@pytest.fixture
def query(world, tmp_path):
    with prometheus(world.operator, tmp_path) as series:
        yield lambda expression: [value for _, value in series(expression)]


@pytest.mark.slow
def test_prometheus_sees_what_happens(world, query):
    def expect(expression, *values):
        __tracebackhide__ = True
        eventually(lambda: query(expression) == list(values), explain=lambda: f"{expression}: {query(expression)}")

    with HttpProxy(world.rabbitmq.management_url) as management:
        world.amqp.declare("classic", {"x-queue-type": "classic"})
        world.amqp.declare("legacy", {"x-max-length": 1})
        world.apply(resource("Queue", "classic"))
        world.settle(
            world.broker(managementUrl=management.url),
            resource("Queue", "jobs", name='say "jobs"'),
            resource("Queue", "drifts", extraPolicy={"expires": 3_600_000}),
            resource("Queue", "retained"),
            resource("Queue", "full", type="classic", maxLength=1),
            resource("Exchange", "orders", type="topic", unroutableQueue="lost"),
            resource("Worker", "by-name", queues=[{"name": "legacy"}], maxReplicas=1, template=TEMPLATE),
            resource("Policy", "retained", pattern="^x$", definition={"max-length": 1}),
            resource("Worker", "app", queueRefs=[{"name": "jobs"}], maxReplicas=2, template=TEMPLATE),
            resource("Worker", "rated", queueRefs=[{"name": "jobs"}], ratePerReplica=0.01, template=TEMPLATE),
        )
        world.patch("Worker", "by-name", {"metadata": {"annotations": {"warren.dev/paused-replicas": "0"}}})
        world.delete("Queue", "retained")
        world.delete("Policy", "retained")
        world.api.delete("queues", world.vhost, "drifts")
        jobs = f'{{namespace="{world.namespace}",queue="jobs"}}'
        expect(f"warren_queue_backlog_standing_seconds{jobs}", 0)  # A ratio needs a reading from before the failure.
        world.amqp.publish_many('say "jobs"', ["job"] * 20)
        for name in ("full", "legacy"):
            world.amqp.publish(name)
        world.amqp.publish("astray", exchange="orders")
        consumer = world.amqp.consume('say "jobs"', prefetch=2)
        consumer.next().reject(requeue=False)

        expect(f"warren_queue_messages_ready{jobs}", 17)
        expect(f"warren_queue_messages_unacknowledged{jobs}", 2)
        expect(f"warren_queue_consumers{jobs}", 1)
        expect(f"warren_queue_dead_letters{jobs}", 1)
        expect(f"warren_queue_backlog_standing_seconds{jobs} > bool 1", 1)
        expect('warren_queue_backlog_standing_seconds{queue="drifts"}', 0)
        expect('warren_queue_messages_ready{queue="retained"}')
        expect("warren_retained_queues", 1)
        expect('warren_retained_objects{kind="Policy"}', 1)
        expect('warren_worker_desired_replicas{worker="app"}', 2)
        expect('warren_worker_replicas{worker="app"}', 2)
        expect('warren_worker_at_ceiling{worker="app"}', 1)
        expect('warren_worker_estimated_wait_seconds{worker="app"}')
        expect('warren_worker_estimated_wait_seconds{worker="rated"} > bool 100', 1)
        expect('warren_resources{kind="Queue",reason="Ready"}', 3)
        expect('warren_resource_stalled{kind="Queue",name="classic",reason="Mismatch"}', 1)
        expect('warren_resource_at_risk{kind="Queue",name="drifts",reason="QueueExpires"}', 1)
        expect(f"warren_queue_messages_delayed{jobs}", 0)
        expect('warren_drift_repairs_total{object="queue"}', 1)
        expect('warren_queue_problem{queue="full",cause="QueueFull"}', 1)
        expect('warren_worker_problem{worker="by-name",cause="QueueFull"}', 1)
        expect('warren_exchange_unroutable_messages{exchange="orders"}', 1)
        expect(f"max_over_time(warren_queue_failure_ratio{jobs}[5m])", 1)
        expect("warren_broker_up", 1)
        expect('warren_pass_duration_seconds_count{loop=~"topology|scaling"} > bool 0', 1, 1)

        dashboard = json.loads((tools.CHART / "files/dashboard.json").read_text())
        for expression in (target["expr"] for panel in dashboard["panels"] for target in panel["targets"]):
            expression = expression.replace("$namespace", world.namespace).replace("$__rate_interval", "1m")
            ever = f"last_over_time(({expression})[5m:1s])"
            eventually(lambda e=ever: query(e), explain=lambda e=expression: f"No data for {e}")
        alerts = alert_rules()["groups"][0]["rules"]
        for name in {name for alert in alerts for name in re.findall(r"warren_\w+", alert["expr"])}:
            # A scrape that times out leaves a gap.
            eventually(lambda n=name: query(n), explain=lambda n=name: f"An alert uses {n}, which is not exported.")
        exported = set(re.findall(r"# TYPE (warren_\w+)", world.operator.metrics()))
        manual = (tools.ROOT / "docs/operating/metrics.md").read_text()
        assert exported == set(re.findall(r"^\| `(warren_\w+)`", manual, re.MULTILINE))

        world.delete("Worker", "rated")
        expect('warren_worker_estimated_wait_seconds{worker="rated"}')

        def log():
            """Without the Workers' events, some of which come with time alone."""
            lines = world.operator.process.output().splitlines()
            return [line for line in lines if not re.search(r"Worker \S+: [A-Z]\w+: ", line)]

        # Nothing happens, through two resyncs.
        before = log()
        stays(lambda: log() == before, 4)

        management.reply(503)
        expect("warren_broker_up", 0)
        expect("sum(warren_broker_errors_total) > bool 0", 1)
        expect("warren_queue_messages_ready")  # Unknown is not zero, nor the last value.

    entries = [json.loads(line) for line in world.operator.process.output().splitlines()]
    assert any(entry["level"] == "warning" and "Mismatch" in entry["message"] for entry in entries)
    assert world.rabbitmq.password not in world.operator.metrics() + world.operator.process.output()
