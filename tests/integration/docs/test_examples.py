"""Runs the files of examples/ as their headers say, and judges by where the messages go."""

import json
import re
import signal
import subprocess
import sys
from itertools import pairwise

import pytest
from pika.exceptions import AMQPError

from tests.support import TcpProxy, eventually, on_versions, resource, stays
from tests.support.amqp import Nacked
from warren.sandbox import Process
from warren.sandbox.kubeapi import documents
from warren.sandbox.process import clean_environment
from warren.sandbox.workers import LocalWorkers, example, reports

QUORUM = {"x-queue-type": "quorum"}
UNDER_WAY = 12
"""The seconds of a job that a test interrupts. It must outlast any stall of the test."""


def manifest(name):
    return example(name).read_text()


def produce(uri, *args):
    return subprocess.run(
        [sys.executable, example("producer.py"), *args],
        env=clean_environment() | {"AMQP_URL": uri},
        capture_output=True,
        text=True,
    )


def send(world, job, **body):
    world.amqp.publish("emails", json.dumps(body), message_id=job)


def test_the_broker_example_needs_only_an_address_and_a_login(make_world):
    world = make_world(broker=False)
    name, password = world.new_user(vhosts=["/"])
    secret, broker = documents(manifest("broker.yaml"))
    secret["stringData"] = {"username": name, "password": password}
    broker["spec"] |= {"managementUrl": world.rabbitmq.management_url, "amqpUrl": world.rabbitmq.amqp_url}
    world.settle(secret, broker)
    assert world.rabbitmq.version in json.dumps(world.status("Broker", "default"))


@on_versions()
def test_each_routing_example_sends_messages_where_its_header_says(world):
    texts = [manifest(f"{kind}.yaml") for kind in ("fanout", "direct", "topic", "headers")]
    world.settle(*texts)
    promised, rows = {}, 0
    for text in texts:
        exchange = re.search(r"producer\.py --exchange (\S+)", text)[1]
        for flags, destinations in re.findall(r"^# +(--.*?) +-> (.*)$", text, re.MULTILINE):
            row, rows = f"{exchange} {flags}", rows + 1
            sent = produce(world.uri(), "--exchange", exchange, *flags.split(), row)
            if destinations == "returned to the producer":
                assert sent.returncode == 1 and "to no queue" in sent.stderr, row
                continue
            assert sent.returncode == 0, sent.stderr
            for queue in destinations.split(", "):
                promised.setdefault(queue, []).append(row)
    assert rows == 17
    names = [queue["name"] for queue in world.api.get("queues", world.vhost, disable_stats="true")]
    arrived = {name: [message.text for message in world.amqp.drain(name)] for name in names}
    assert {name: bodies for name, bodies in arrived.items() if bodies} == promised


def test_one_apply_takes_an_empty_broker_to_a_running_application(world, tmp_path):
    world.new_vhost("shop", create=False)
    world.settle(manifest("application.yaml"))
    checkout, invoicer = (world.secret(f"{name}-rabbitmq")["uri"] for name in ("checkout", "invoicer"))

    sent = produce(checkout, "--exchange", "sales", "--key", "order.paid", "--id", "order")
    assert sent.returncode == 0, sent.stderr
    with LocalWorkers(world.kube, "invoicer", tmp_path, world.namespace) as workers:
        until(workers, lambda: workers.reports("finished", "order"))

    for forbidden in (
        lambda: world.connect(uri=checkout).consume("invoices"),
        lambda: world.connect(uri=checkout).publish("invoices"),
        lambda: world.connect(uri=invoicer).publish("order.paid", exchange="sales"),
        lambda: world.connect(uri=invoicer).consume("invoices.dlq"),
        lambda: world.connect(uri=invoicer).declare("other", QUORUM),
    ):
        with pytest.raises(AMQPError, match="ACCESS_REFUSED"):
            forbidden()


def test_the_examples_of_links_policies_and_super_streams_do_as_their_headers_say(world):
    europe = world.new_vhost()
    world.put_secret("europe-broker", uri=world.uri(europe))
    world.settle(*(manifest(f"{name}.yaml") for name in ("policy", "shovel", "federation", "super-stream")))
    eventually(lambda: world.api.get("exchanges", europe, "amq.topic", "bindings", "source"))
    world.connect(europe).publish("order.paid", exchange="amq.topic")
    world.amqp.publish("legacy-invoices")
    world.amqp.publish("eu", exchange="clicks")
    eventually(
        lambda: [world.amqp.ready(name) for name in ("european-orders", "invoices-v2", "clicks-eu")] == [1, 1, 1]
    )
    world.amqp.declare("reply.42")
    with pytest.raises(Nacked):
        world.amqp.publish_many("reply.42", ["answer"] * 101)
    assert world.amqp.ready("reply.42") == 100


# The work queue


@pytest.fixture
def mailers(world, tmp_path):
    manifests = documents(manifest("work-queue.yaml"))
    for each in manifests if world.rabbitmq.version != "4.3" else ():
        each.get("spec", {}).pop("retry", None)
    world.settle(manifests)
    with LocalWorkers(world.kube, "mailer", tmp_path, world.namespace) as workers:
        yield workers


def until(workers, check, timeout=90):
    def synced():
        workers.sync()
        return check()

    return eventually(synced, timeout, explain=lambda: "\n".join(w.output() for w in workers.all.values()))


def gaps(attempts):
    return [(later.time - earlier.time).total_seconds() for earlier, later in pairwise(attempts)]


def test_jobs_wake_workers_survive_a_crash_and_keep_a_worker_until_they_are_done(world, mailers):
    assert world.replicas("mailer") == 0
    for number in range(6):
        send(world, f"job-{number}", seconds=1.5)
    eventually(lambda: world.replicas("mailer") == 2)
    assert world.amqp.ready("emails") == 6
    until(mailers, lambda: len(mailers.reports("finished", "job")) == 6)
    assert {report.worker for report in mailers.reports("finished")} == {"mailer-1", "mailer-2"}
    assert len(mailers.reports("started")) == 6

    # Longer than scaleDownDelay and the age of the broker's totals together.
    send(world, "long", seconds=24)
    (first,) = until(mailers, lambda: mailers.reports("started", "long"))
    mailers.all[first.worker].kill()
    second = until(mailers, lambda: mailers.reports("started", "long")[1])
    assert second.worker != first.worker
    assert second.detail == "redelivered=True x-delivery-count=1"
    stays(lambda: mailers.sync() >= 1, 22)

    until(mailers, lambda: mailers.reports("finished", "long"))
    until(mailers, lambda: world.replicas("mailer") == 0 and not mailers.running)
    assert world.amqp.ready("emails") == world.amqp.ready("emails.dlq") == 0


@on_versions("4.3")
def test_a_failing_job_is_retried_ever_later_and_then_kept_as_a_dead_letter(world, mailers):
    send(world, "poison", fail=True)
    until(mailers, lambda: world.amqp.ready("emails.dlq"))
    waits = gaps(mailers.reports("started", "poison"))
    assert len(waits) == 3
    assert all(wait > least - 0.1 for wait, least in zip(waits, (2, 4, 6), strict=True)), waits
    (letter,) = world.amqp.drain("emails.dlq")
    assert (letter.text, letter.properties.message_id) == ('{"fail": true}', "poison")
    assert letter.headers["x-first-death-reason"] == "delivery_limit"


@on_versions("4.3")
def test_a_new_delivery_limit_reaches_the_live_queue_with_no_406(world):
    world.settle(manifest("work-queue.yaml"))
    world.amqp.declare("emails", QUORUM)
    send(world, "held")
    send(world, "poison")
    consumer = world.amqp.consume("emails")
    held = consumer.next()

    # The shorter delays only spare the test half a minute of waiting.
    edit = {"deliveryLimit": 5, "retry": {"minDelay": "100ms", "maxDelay": "500ms"}}
    world.patch("Queue", "emails", {"spec": edit})
    world.wait_ready("Queue", "emails")
    world.amqp.declare("emails", QUORUM)
    assert (world.amqp.ready("emails"), world.amqp.consumers("emails")) == (1, 1)

    held.ack()
    for _ in range(6):
        attempt = consumer.next()
        assert attempt.properties.message_id == "poison"
        attempt.reject()
    eventually(lambda: world.amqp.ready("emails.dlq") == 1)
    assert consumer.poll() is None


# The two scripts


@pytest.fixture
def link(bare_world):
    """A proxy in front of the queue `emails`, with the URI that leads through it."""
    bare_world.amqp.declare("emails", QUORUM)
    with TcpProxy(bare_world.uri()) as proxy:
        yield proxy


@pytest.fixture
def worker(link, tmp_path):
    env = clean_environment() | {"AMQP_URL": link.url}
    with Process("worker", [sys.executable, example("worker.py")], log=tmp_path / "log", env=env) as process:
        yield process


def story(worker):
    return [f"{report.event} {report.job}" for report in reports(worker)]


def test_on_sigterm_the_worker_finishes_its_job_and_takes_no_other(bare_world, worker):
    send(bare_world, "first", seconds=UNDER_WAY)
    send(bare_world, "second")
    eventually(lambda: story(worker) == ["started first"])
    worker.signal(signal.SIGTERM)
    eventually(lambda: not worker.running)
    assert (worker.exit_code, story(worker)) == (0, ["started first", "finished first"])
    (left,) = bare_world.amqp.drain("emails")
    assert (left.properties.message_id, left.method.redelivered) == ("second", False)


def test_the_worker_reconnects_and_does_not_repeat_a_job_whose_ack_was_lost(bare_world, link, worker):
    send(bare_world, "once", seconds=UNDER_WAY)
    eventually(lambda: story(worker) == ["started once"])
    link.cut()
    eventually(lambda: story(worker) == ["started once", "finished once", "skipped once"])


def test_the_worker_outlives_its_queue_and_a_body_that_it_cannot_read(bare_world, worker):
    eventually(lambda: bare_world.amqp.consumers("emails") == 1)
    bare_world.api.delete("queues", bare_world.vhost, "emails")
    bare_world.amqp.declare("emails", QUORUM | {"x-delivery-limit": 1})
    bare_world.amqp.publish("emails", b"\xff not JSON", message_id="garbage")
    send(bare_world, "sound")
    eventually(lambda: "finished sound" in story(worker) and story(worker).count("failed garbage") == 2)


def test_the_producer_tries_again_until_the_broker_confirms(bare_world, link, tmp_path):
    link.refuse()
    command = [sys.executable, example("producer.py"), "--key", "emails", "--id", "patient"]
    env = clean_environment() | {"AMQP_URL": link.url}
    with Process("producer", command, log=tmp_path / "log", env=env) as producer:
        eventually(lambda: "trying patient again" in producer.output())
        link.heal()
        eventually(lambda: not producer.running)
    assert producer.exit_code == 0
    assert bare_world.rabbitmq.password not in producer.output()
    assert [message.properties.message_id for message in bare_world.amqp.drain("emails")] == ["patient"]


def test_the_producer_reports_a_full_queue(world):
    world.settle(resource("Queue", "full", type="classic", maxLength=1))
    sent = produce(world.uri(), "--key", "full", "--id", "job", "--count", "2", "--attempts", "1")
    assert (sent.returncode, sent.stdout) == (1, "confirmed job-1\n")
    assert "job-2 was not sent: the broker refused it" in sent.stderr
