"""Sorting dead letters and unroutable messages: `dlq summary`, the ways to select, and `exchange/NAME`."""

import asyncio
from datetime import UTC, datetime, timedelta

from tests.support import eventually, on_versions, resource
from tests.support.terminal import bury, started, take_all, texts, warren, warren_json
from warren.kube.client import Kube
from warren.messages.selection import Selection
from warren.operations.connection import GivenUrls
from warren.operations.session import Session
from warren.operations.transfer.jobs import Settings, drop_of
from warren.operations.transfer.letters import find_dead_letters
from warren.operations.transfer.looking import Listing, prepare_look

BOUND = [{"exchange": "amq.topic", "routingKeys": ["#"]}]


@on_versions("3.13", "4.3")
def test_a_summary_groups_dead_letters_and_the_same_options_select_a_group(world):
    world.settle(resource("Queue", "jobs", bindings=BOUND))
    for key, bodies in {"order.paid": "abc", "order.sent.late": "ad", "mail": "a"}.items():
        world.amqp.publish_many(key, bodies, exchange="amq.topic", expiration="0")
    bury(world, ["a, long ago"])
    eventually(lambda: world.amqp.ready("jobs.dlq") == 7)
    groups = warren_json(world, "dlq", "summary", "jobs", "--since", "1h")["groups"]
    assert [(each["value"], each["count"]) for each in groups] == [
        ("order.paid", 3),
        ("order.sent.late", 2),
        ("mail", 1),
    ]
    assert "2026-01-02T03:04:05Z  rejected" in warren(world, "dlq", "summary", "jobs", "--by", "reason").stdout
    warren(world, "dlq", "replay", "jobs", "--routing-key", "order.*", "--body-contains", "a")
    warren(world, "dlq", "drop", "jobs", "--until", "2026-01-02T05:04:06+02:00", "--yes")
    assert [(each.text, each.method.routing_key) for each in world.amqp.drain("jobs")] == [("a", "order.paid")]
    assert sorted(texts(world.amqp.drain("jobs.dlq"))) == list("aabcd")


@on_versions("4.3")
def test_a_dead_letter_that_went_through_retries_has_the_time_of_its_last_death(world):
    world.settle(resource("Queue", "jobs", retry={"delays": ["100ms"]}))
    world.amqp.publish("jobs", "job")
    consumer = world.amqp.consume("jobs")
    consumer.next().reject(requeue=False)
    retried = consumer.next()
    later = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    eventually(lambda: datetime.now(UTC) > later)
    retried.reject(requeue=False)
    eventually(lambda: world.amqp.ready("jobs.dlq") == 1)
    shown = warren(world, "dlq", "show", "jobs", "--since", later.isoformat()).stdout
    died, *deaths = [datetime.fromisoformat(word) for word in shown.split() if word.endswith("Z")]
    assert died == deaths[0] >= later > deaths[1]


def test_unroutable_messages_go_through_their_exchange_again_and_those_that_match_nothing_stay(world):
    world.settle(*(resource("Exchange", name, type="topic", unroutableQueue="lost") for name in ("orders", "mail")))
    for exchange, key in (("orders", "order.paid"), ("orders", "misspelt"), ("mail", "order.paid")):
        world.amqp.publish(key, f"{exchange} {key}", exchange=exchange)
    assert "2 unroutable messages of 'orders'" in warren(world, "dlq", "list", "exchange/orders").stdout
    world.settle(resource("Queue", "jobs", bindings=[{"exchange": "orders", "routingKeys": ["order.#"]}]))
    assert warren_json(world, "dlq", "replay", "exchange/orders", "--dry-run")["messages"] == 1
    assert "1 message that still match" in warren(world, "dlq", "replay", "exchange/orders").stderr
    (arrived,) = world.amqp.drain("jobs")
    assert (arrived.text, arrived.method.exchange) == ("orders order.paid", "orders")
    left = world.amqp.drain("lost")
    assert sorted(texts(left)) == ["mail order.paid", "orders misspelt"]
    assert not any("x-warren-run" in message.headers for message in left)


def test_a_fingerprint_selects_exactly_one_message_even_among_twins(world, monkeypatch):
    world.settle(resource("Queue", "jobs"))
    bury(world, ["same"], tenant="a")
    bury(world, ["same", "same"], tenant="b")
    monkeypatch.setenv("KUBECONFIG", world.plane.env["KUBECONFIG"])

    async def drop_the_last():
        async with await Kube.connect(None) as kube:
            session, listing = Session(kube, world.namespace, GivenUrls()), Listing(None)
            async with session.stack:
                await (await prepare_look(await find_dead_letters(session, "jobs", Selection()))).run(listing.add)
                one = Selection(exactly=[listing.entries()[-1]["fingerprint"]])
                job = drop_of(await find_dead_letters(session, "jobs", one), Settings())
                return (await job.count()).progress.done, (await job.run()).progress.done

    assert asyncio.run(drop_the_last()) == (1, 1)
    assert sorted(message.headers["tenant"] for message in world.amqp.drain("jobs.dlq")) == ["a", "b"]


def test_a_summary_that_is_killed_loses_no_message_and_alters_no_body(world):
    world.settle(resource("Queue", "jobs"))
    bodies = [str(number) for number in range(4000)]
    bury(world, bodies)
    with started(world, "dlq", "summary", "jobs") as process:
        eventually(lambda: world.amqp.ready("jobs.dlq") < 3900 or process.poll() is not None, interval=0.01)
    eventually(lambda: world.amqp.ready("jobs.dlq") == 4000)
    assert sorted(texts(take_all(world, "jobs.dlq"))) == sorted(bodies)
