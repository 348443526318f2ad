"""Each fault is a generator: it breaks something in a world of its own, yields, mends it, and yields again."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tests.support import TcpProxy, World, eventually, resource
from tests.support.amqp import Message
from tests.support.scaling import annotate, fill, following, template, worker
from tests.support.terminal import bury
from tools.drill.jobs import Jobs

Play = Callable[[World], Iterator[None]]


class Fault(NamedTuple):
    play: Play
    alert: str
    says: str
    """What the first lines of `warren status` must contain."""
    alone: bool
    """Whether it harms the other worlds too."""


FAULTS: dict[str, Fault] = {}


def fault(alert: str, says: str, *, alone: bool = False) -> Callable[[Play], Play]:
    def register(play: Play) -> Play:
        FAULTS[play.__name__] = Fault(play, alert, says, alone)
        return play

    return register


def _drop_dead_letters(world: World) -> None:
    world.api.delete("queues", world.vhost, "jobs.dlq", "contents")


def _follow(world: World, jobs: Jobs, name: str = "jobs") -> None:
    """No pods run here, so a consumer stands for each replica."""
    jobs.consumers = lambda: world.replicas(name)


@fault("WarrenMessagesFailing", "MessagesFailing")
def every_job_fails_through_its_retries(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs", retry={"delays": ["1s", "2s"]}))
    with Jobs(world, arrive=1) as jobs:
        jobs.settle = lambda message: message.reject(requeue=False)
        yield
        jobs.settle = Message.ack
        time.sleep(5)
        _drop_dead_letters(world)
        yield


@fault("WarrenMessagesFailing", "MessagesFailing")
def two_thirds_fail(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"))
    with Jobs(world, arrive=1) as jobs:
        turns = itertools.cycle((Message.reject, Message.reject, Message.ack))
        jobs.settle = lambda message: next(turns)(message)
        yield
        jobs.settle = Message.ack
        time.sleep(5)
        _drop_dead_letters(world)
        yield


@fault("WarrenMessagesFailing", "RedeliveryLoop")
def a_message_is_requeued_for_ever(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs", type="classic"))
    with Jobs(world) as jobs:
        jobs.settle = Message.nack
        fill(world, "jobs", 1)
        yield
        jobs.settle = Message.ack
        yield


@fault("WarrenDeadLetters", "3 dead letters")
def dead_letters_stay(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"))
    bury(world, "abc")
    yield
    _drop_dead_letters(world)
    yield


@fault("WarrenBacklogStuck", "ConsumerHung")
def a_consumer_hangs(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"), worker("jobs", maxReplicas=1))
    with Jobs(world, finish=0) as jobs:
        fill(world, "jobs", 30)
        yield
        jobs.finish = 4
        yield


@fault("WarrenBacklogStuck", "NoConsumer")
def nobody_consumes(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"))
    fill(world, "jobs", 30)
    yield
    with Jobs(world):
        yield


@fault("WarrenBacklogStuck", "Worker app: ConsumerHung")
def a_worker_that_follows_by_name_hangs(world: World) -> Iterator[None]:
    world.amqp.declare("jobs", {"x-queue-type": "quorum"})
    world.settle(following("app", {"name": "jobs"}, maxReplicas=1))
    with Jobs(world, finish=0) as jobs:
        fill(world, "jobs", 30)
        yield
        jobs.finish = 4
        yield


@fault("WarrenFallingBehind", "FallingBehind")
def the_backlog_grows(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"))
    with Jobs(world, arrive=2, finish=1) as jobs:
        yield
        jobs.arrive, jobs.finish = 0, 4
        yield


@fault("WarrenWorkerAtCeiling", "WorkerAtMaximum")
def a_worker_stays_at_its_maximum(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"), worker("jobs", maxReplicas=1))
    fill(world, "jobs", 200)
    with Jobs(world, arrive=1, finish=1) as jobs:
        yield
        jobs.arrive, jobs.finish = 0, 4
        yield


@fault("WarrenQueueFull", "QueueFull")
def a_queue_is_full(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs", type="classic", maxLength=3))
    fill(world, "jobs", 3)
    yield
    with Jobs(world):
        yield


@fault("WarrenPodsNotStarting", "PodsNotStarting")
def pods_do_not_start(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"), worker("jobs", maxReplicas=2))
    fill(world, "jobs", 30)
    yield
    with Jobs(world) as jobs:
        _follow(world, jobs)
        yield


@fault("WarrenResourceNotReady", "ordres")
def an_exchange_is_misspelt(world: World) -> Iterator[None]:
    world.settle(resource("Exchange", "orders", type="fanout"))
    world.apply(resource("Queue", "jobs", bindings=[{"exchange": "ordres"}]))
    yield
    world.settle(resource("Queue", "jobs", bindings=[{"exchange": "orders"}]))
    yield


@fault("WarrenResourceNotReady", "jbos")
def a_queue_is_misspelt(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"))
    world.apply(worker("app", "jbos"))
    yield
    world.settle(worker("app", "jobs"))
    yield


@fault("WarrenResourceNotReady", "LinkDown")
def a_link_is_down(world: World) -> Iterator[None]:
    with TcpProxy(world.rabbitmq.amqp_url) as network:
        network.refuse()
        world.put_secret("far", uri=world.uri().replace(world.rabbitmq.amqp_url.rpartition(":")[2], str(network.port)))
        world.settle(resource("Queue", "jobs"), resource("Queue", "far"))
        far = {"queue": "far", "uriSecretRef": {"name": "far"}}
        world.apply(resource("Shovel", "out", source={"queue": "jobs"}, destination=far))
        fill(world, "jobs", 3)
        yield
        network.heal()
        with Jobs(world, "far"):
            yield


@fault("WarrenUnroutableMessages", "UnroutableMessages")
def messages_match_no_binding(world: World) -> Iterator[None]:
    world.settle(resource("Exchange", "orders", type="topic", unroutableQueue="lost"))
    world.amqp.publish_many("order.craeted", [b"job"] * 500, exchange="orders")
    yield
    world.api.delete("queues", world.vhost, "lost", "contents")
    yield


@fault("WarrenRetainedQueueFilling", "RetainedQueueFilling")
def a_retained_queue_fills(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs"))
    world.delete("Queue", "jobs")
    world.wait_gone("Queue", "jobs")
    with Jobs(world, arrive=1) as jobs:
        jobs.consumers = lambda: 0
        yield
        world.settle(resource("Queue", "jobs"))
        jobs.consumers = lambda: 2
        yield


@fault("WarrenResourceStalled", "Mismatch")
def a_queue_has_another_type(world: World) -> Iterator[None]:
    world.amqp.declare("jobs", {"x-queue-type": "classic"})
    world.apply(resource("Queue", "jobs"))
    yield
    world.api.delete("queues", world.vhost, "jobs")
    yield


@fault("WarrenResourceAtRisk", "QueueExpires")
def a_queue_can_expire(world: World) -> Iterator[None]:
    world.settle(resource("Queue", "jobs", extraPolicy={"expires": 3_600_000}))
    yield
    world.settle(resource("Queue", "jobs"))
    yield


@fault("WarrenBrokerUnreachable", "Broker default: Unreachable")
def the_broker_cannot_be_reached(world: World) -> Iterator[None]:
    with TcpProxy(world.rabbitmq.management_url) as network:
        world.settle(world.broker(managementUrl=network.url), resource("Queue", "jobs"), worker("jobs"))
        network.refuse()
        yield
        network.heal()
        yield


@fault("WarrenBrokerAlarm", "BrokerAlarm", alone=True)
def the_disk_is_full(world: World) -> Iterator[None]:
    shovel = resource("Shovel", "out", source={"queue": "jobs"}, destination={"queue": "far"})
    world.settle(resource("Queue", "jobs"), resource("Queue", "far"), shovel)
    world.rabbitmq.ctl("set_disk_free_limit", "100000GB")
    try:
        yield
    finally:
        world.rabbitmq.ctl("set_disk_free_limit", "50MB")
    yield


@fault("WarrenNoLeader", "The operator has not seen", alone=True)
def the_operator_is_gone(world: World) -> Iterator[None]:
    world.operator.stop()
    try:
        world.apply(resource("Queue", "jobs"))
        yield
    finally:
        world.operator.start()
    yield


def healthy(world: World) -> Iterator[None]:
    """Yields every few seconds, through bursts, a rollout, a pause and a new password."""

    def lasting(seconds: float) -> Iterator[None]:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            yield

    world.put_secret("password", password="the first")
    world.settle(
        resource("Exchange", "orders", type="topic", unroutableQueue="lost"),
        resource("Queue", "jobs", retry={"delays": ["1s"]}, bindings=[{"exchange": "orders", "routingKeys": ["#"]}]),
        resource("Queue", "later", messageTTL="1h", deadLetter={"exchange": "orders"}),
        resource("SuperStream", "events"),
        resource("User", "app", consume=["jobs"], passwordSecretRef={"name": "password"}),
        worker("jobs", maxReplicas=3, messagesPerReplica=20),
    )
    fill(world, "later", 50)
    fill(world, "events-0", 50)
    with Jobs(world, arrive=1, finish=2) as jobs:
        jobs.prefetch = 20
        _follow(world, jobs)
        for _ in range(2):
            fill(world, "jobs", 300)
            yield from lasting(30)
        fill(world, "jobs", 300)
        world.apply(worker("jobs", maxReplicas=3, messagesPerReplica=20, template=template(image="worker:2")))
        world.wait_ready("Worker", "jobs")
        jobs.restarts = 3
        yield from lasting(30)
        world.put_secret("password", password="the second")
        eventually(lambda: world.secret("app-rabbitmq")["password"] == "the second")
        annotate(world, "jobs", "paused-replicas", "0")
        yield from lasting(100)
        annotate(world, "jobs", "paused-replicas", None)
        yield from lasting(45)
