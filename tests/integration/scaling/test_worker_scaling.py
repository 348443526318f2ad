"""Workers follow real queues. Scenarios that wait for a window share it, each on a Worker of its own."""

import pytest

from tests.support import NEWEST, HttpProxy, TcpProxy, eventually, on_versions, resource, stays
from tests.support.scaling import (
    events,
    fill,
    job_worker,
    queues,
    wait_replicas,
    without_totals,
    worker,
    workload,
)
from warren.sandbox import HttpError


def test_a_message_that_is_in_hand_or_waits_for_its_retry_keeps_its_worker(world):
    queues(world, "done", "long")
    queues(world, "classic", type="classic")
    # Before 4.3 there is no delay, and the rejected message keeps its worker by being ready again.
    world.settle(
        resource("Queue", "retry", **{"retry": {"minDelay": "10m"}} if world.rabbitmq.version == "4.3" else {})
    )
    names, held = ("long", "classic", "retry", "done"), {}
    world.settle(map(worker, names))
    for name in names:
        fill(world, name, 1)
        wait_replicas(world, name, 1)
        held[name] = world.amqp.consume(name).next()
    held["retry"].reject()
    eventually(lambda: world.status("Worker", "long")["replicas"] == 1)
    table = world.plane.kubectl("get", "ww", "long", "-n", world.namespace).splitlines()
    assert dict(zip(table[0].split(), table[1].split(), strict=False)).items() >= {("WANTED", "1"), ("CURRENT", "1")}

    held["done"].ack()
    wait_replicas(world, "done", 0)
    stays(lambda: [world.replicas(name) for name in names] == [1, 1, 1, 0], 5)


def test_a_template_that_the_api_server_refuses_is_named(world):
    queues(world, "jobs")
    cases = [
        (worker("no-pod", "jobs", template={"spec": {}}), "containers"),
        (worker("no-map", "jobs", template={"metadata": {"labels": 5}}), "labels"),
        (job_worker("no-job", "jobs", jobTemplate={"spec": {"template": {"spec": {}}}}), "containers"),
    ]
    world.apply([manifest for manifest, _ in cases])
    for manifest, saying in cases:
        world.wait_reason("Worker", manifest["metadata"]["name"], "Rejected", saying=saying)
    assert "Traceback" not in world.operator_log()


@on_versions()
def test_the_probe_alone_wakes_queues_of_any_name_on_one_connection_a_vhost(make_world, rabbitmq):
    names = ["a/b", "a+b", "a b", "50%", "a%2Fb", "a#b", "a.b", "axb", "přijato"]
    with HttpProxy(rabbitmq.management_url) as http, TcpProxy(rabbitmq.amqp_url) as tcp, without_totals(http):
        world = make_world(broker={"managementUrl": http.url, "amqpUrl": tcp.url})
        vhost = world.new_vhost(f"{world.id}/b")
        user, password = world.new_user(vhosts=[vhost])
        world.put_secret("rabbitmq", username=user, password=password)
        world.settle(
            [
                resource("Queue", f"q{n}", name=name, vhost=vhost, type="classic", managePolicy=False)
                for n, name in enumerate(names)
            ],
            [worker(f"q{n}") for n in range(len(names))],
        )
        amqp = world.connect(vhost)
        for n in range(0, len(names), 2):
            fill(world, names[n], 1 + n % 4, amqp)
        eventually(lambda: [world.replicas(f"q{n}") for n in range(len(names))] == [1, 0, 3, 0, 1, 0, 3, 0, 1])
        eventually(lambda: tcp.open_connections == 1)

        world.kube.delete("Worker", None, world.namespace)
        eventually(lambda: tcp.open_connections == 0)


@on_versions()
def test_without_an_amqp_url_the_totals_count_ready_and_unacknowledged(make_world):
    world = make_world(broker={"amqpUrl": None})
    queues(world, "quorum")
    queues(world, "classic", type="classic")
    for name in ("quorum", "classic"):
        fill(world, name, 2)
        world.amqp.consume(name).next()
    world.settle(worker("both", "quorum", "classic"))
    wait_replicas(world, "both", 4)


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({"minReplicas": 11}, "minReplicas is above maxReplicas"),
        ({"fallbackReplicas": 3, "maxReplicas": 2}, "fallbackReplicas is above maxReplicas"),
        ({"scaleDownDelay": "14s"}, "at least 15s"),
        ({"messagesPerReplica": 0}, "messagesPerReplica"),
        ({"scaleTargetRef": {"name": "a"}}, "exactly one of template and scaleTargetRef"),
        ({"target": {"apiVersion": "../v1", "name": "a"}}, "write it like apps/v1"),
    ],
)
def test_the_api_server_refuses(plane, spec, saying):
    with pytest.raises(HttpError, match=saying):
        plane.api.apply(worker("bad", **spec), dry_run=True)


@on_versions("3.13", NEWEST)
@pytest.mark.slow
def test_a_job_that_neither_the_probe_nor_the_totals_have_seen_keeps_its_worker(make_world, rabbitmq):
    """The totals are kept at zero here, as they are for some seconds after a consumer takes a job."""
    with HttpProxy(rabbitmq.management_url) as proxy, without_totals(proxy):
        world = make_world(broker={"managementUrl": proxy.url})
        queues(world, "flowing", "still")
        queues(world, "classic", type="classic")
        names = ("flowing", "still", "classic")
        consumers = {name: world.amqp.consume(name) for name in names}
        fill(world, "classic", 1)
        held = consumers["classic"].next()

        def one_job(_):
            fill(world, "flowing", 1)
            consumers["flowing"].next().ack()

        # A job goes through between any two looks at the queue's log, however far apart they are.
        with proxy.before(one_job, path="/flowing/status") as looks:
            world.settle([workload(name, 1) for name in names], [worker(name, target=name) for name in names])
            wait_replicas(world, "still", 0)
            eventually(lambda: looks.hits >= 2)
            stays(lambda: [world.replicas(name) for name in names] == [1, 0, 1], 3)
        held.ack()
        for name in names:
            wait_replicas(world, name, 0)
        assert [events(world, name, "ScaledUp") for name in names] == [[], [], []]
