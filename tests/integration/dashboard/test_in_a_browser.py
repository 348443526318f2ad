"""`warren dashboard` in Chromium, judged by what the broker holds afterwards. `make browser` adds the long ones."""

import json
import os
import re
import signal
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support import NEWEST, eventually, resource, start_rabbitmq
from tests.support.terminal import bury, death, take_all, texts

LETTERS = "dead-letters/queue/{namespace}/jobs"
MARKUP = "<img src=x onerror=alert(1)>&amp;"

long = pytest.mark.skipif(not os.environ.get("WARREN_BROWSER_LONG"), reason="Run by `make browser`.")


def click(page, name):
    """A button of the dialog on top, or else of the page."""
    page.get_by_role("button", name=name, exact=True).last.click()


def act(page, button, question, result):
    click(page, button)
    click(page, question)
    expect(page.locator("dialog.question .lead")).to_contain_text(result)
    page.keyboard.press("Escape")


def rows(page):
    return page.locator(".messages tbody tr")


def holds(world, queue, count):
    eventually(lambda: world.amqp.ready(queue) == count and not world.amqp.consumers(queue))


def test_a_group_a_twin_and_a_mended_message_are_each_touched_alone(world, visit):
    world.settle(resource("Queue", "jobs"))
    original = '{"id":12345678901234567890,\r\n"ok":false}'
    bury(world, ["late", "later"], reason="expired")
    bury(world, ["twin", "twin", "twin"])
    world.amqp.publish("jobs.dlq", original, headers=death("jobs") | {"tenant": "acme"}, message_id="broken")
    page = visit(world, f"{LETTERS}?by=reason").page

    page.get_by_role("link", name="expired").click()
    expect(rows(page)).to_have_count(2)
    act(page, "Replay group…", "Replay 2 messages", "Replayed 2 messages")
    assert texts(world.amqp.drain("jobs")) == ["late", "later"]

    page.go_back()
    expect(rows(page)).to_have_count(4)
    rows(page).filter(has_text="twin").nth(1).get_by_role("checkbox").check()
    act(page, "Drop 1 selected…", "Drop 1 message", "Dropped 1 message")
    expect(rows(page)).to_have_count(3)

    page.get_by_role("link", name="broken").click()
    expect(page.locator("pre.body")).to_contain_text('"id": 12345678901234567890')
    click(page, "Mend")
    editor = page.get_by_label("Body", exact=True)
    editor.fill(editor.input_value().replace("false", "true"))
    act(page, "Send it back…", "Replay 1 message", "Replayed 1 message")
    (mended,) = world.amqp.drain("jobs")
    assert mended.text == original.replace("false", "true")
    assert (mended.properties.message_id, mended.headers["tenant"]) == ("broken", "acme")
    expect(rows(page)).to_have_count(2)
    holds(world, "jobs.dlq", 2)
    assert texts(world.amqp.drain("jobs.dlq")) == ["twin", "twin"]


def test_markup_stays_text_on_every_page_and_a_traced_message_lights_its_real_way(world, visit):
    world.settle(
        resource("Exchange", "orders", type="topic", unroutableQueue="lost"),
        resource("Queue", "jobs", name=MARKUP, bindings=[{"exchange": "orders", "routingKeys": ["<b>.*"]}]),
        resource("Queue", "other", bindings=[{"exchange": "orders", "routingKeys": ["mail"]}]),
    )
    properties = {"headers": {MARKUP: MARKUP}, "message_id": MARKUP, "expiration": "0"}
    world.amqp.publish("<b>.paid", json.dumps({MARKUP: MARKUP}), exchange="orders", **properties)
    holds(world, f"{MARKUP}.dlq", 1)
    page = visit(world, "").page

    def shows_as_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_attached()
        assert page.locator("main img, main b b").count() == 0

    shows_as_text("td")
    page.get_by_role("link", name="jobs", exact=True).click()
    shows_as_text(".title")
    expect(page.get_by_role("region", name="Settings in effect")).to_contain_text("delivery-limit")
    expect(page.locator("canvas")).to_have_count(4)
    page.get_by_role("link", name="Show in topology").click()
    shows_as_text(".focus")
    expect(page.locator(".drawing")).not_to_contain_text("warren.")
    for key, reached in {"<b>.paid": MARKUP, "misspelt": "lost"}.items():
        page.get_by_label("Routing key").fill(key)
        expect(page.locator(".node.lit:not(.exchange) > g > title")).to_have_text([reached])
        expect(page.locator(".edge.lit")).to_have_count(1)
        world.amqp.publish(key, "traced", exchange="orders")
        assert texts(world.amqp.drain(reached)) == ["traced"]
    page.get_by_role("link", name="Dead letters of jobs").click()
    rows(page).get_by_role("link").click()
    for part in ("pre.body", "dialog dt", "dialog dd", "dialog h2"):
        shows_as_text(part)


@long
def test_a_body_of_10_mb_is_shown_in_part_and_downloaded_and_replayed_whole(world, visit):
    world.settle(resource("Queue", "jobs"))
    body = json.dumps({"text": "é" * 5_000_000}, ensure_ascii=False).encode()
    bury(world, [body, b"\x00\xff"])
    page = visit(world, LETTERS).page
    page.get_by_role("link", name="not text").click()
    expect(page.locator("pre.body")).to_contain_text("00 ff")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="10 MB").click()
    expect(page.get_by_text("Only its beginning is shown")).to_be_visible()
    expect(page.get_by_role("button", name="Mend")).to_be_disabled()
    with page.expect_download() as download:
        click(page, "Download the body")
    assert download.value.path().read_bytes() == body
    page.keyboard.press("Escape")
    act(page, "Replay…", "Replay 1 message", "Replayed 1 message")
    assert [each.body for each in world.amqp.drain("jobs")] == [body]
    holds(world, "jobs.dlq", 1)


@long
def test_a_mended_message_that_its_queue_refuses_stays_as_it_was(world, visit):
    world.settle(resource("Queue", "jobs", type="classic", maxLength=1, overflow="reject-publish"))
    world.amqp.publish("jobs", "fills it")
    bury(world, ["broken"])
    page = visit(world, LETTERS).page
    rows(page).get_by_role("link").click()
    click(page, "Mend")
    page.get_by_label("Body", exact=True).fill("mended")
    act(page, "Send it back…", "Replay 1 message", "Replayed 0 messages")
    expect(page.get_by_label("Body", exact=True)).to_have_value("mended")
    holds(world, "jobs.dlq", 1)
    assert (texts(world.amqp.drain("jobs")), texts(world.amqp.drain("jobs.dlq"))) == (["fills it"], ["broken"])


@long
def test_unroutable_messages_are_replayed_once_a_binding_matches(world, visit):
    world.settle(resource("Exchange", "orders", type="topic", unroutableQueue="lost"))
    for key in ("order.paid", "misspelt"):
        world.amqp.publish(key, key, exchange="orders")
    page = visit(world, "").page
    page.get_by_role("link", name="See the messages").click()
    expect(rows(page)).to_have_count(2)
    world.settle(resource("Queue", "jobs", bindings=[{"exchange": "orders", "routingKeys": ["order.#"]}]))
    act(page, "Replay all…", "Replay 1 message", "Replayed 1 message")
    expect(rows(page)).to_have_count(1)
    holds(world, "lost", 1)
    assert (texts(world.amqp.drain("jobs")), texts(world.amqp.drain("lost"))) == (["order.paid"], ["misspelt"])


@long
def test_a_drop_leaves_what_came_while_its_question_was_open(world, visit):
    world.settle(resource("Queue", "jobs"))
    bury(world, ["old", "old"])
    page = visit(world, LETTERS).page
    click(page, "Drop all…")
    expect(page.get_by_role("button", name="Drop 2 messages")).to_be_visible()
    bury(world, ["new"])
    click(page, "Drop 2 messages")
    expect(page.get_by_text("Dropped 2 messages").last).to_be_visible()
    assert texts(world.amqp.drain("jobs.dlq")) == ["new"]


@long
@pytest.mark.parametrize("end", ["stop", "close the tab", "interrupt", "kill"])
def test_a_replay_that_is_cut_short_loses_nothing(world, visit, end):
    world.settle(resource("Queue", "jobs"))
    bodies = [str(number) for number in range(12_000)]
    bury(world, bodies)
    opened = visit(world, LETTERS)
    click(opened.page, "Replay all…")
    click(opened.page, "Replay 12,000 messages")
    eventually(lambda: world.amqp.ready("jobs"), interval=0.01)
    if end == "stop":
        opened.page.locator("dialog").get_by_role("button", name="Stop").click()
        expect(opened.page.locator("dialog .lead")).to_contain_text("Then it was stopped")
    elif end == "close the tab":
        opened.page.close()
        expect(opened.open_tab("").get_by_text("Replayed 12,000 messages")).to_be_visible()
    else:
        opened.process.send_signal(signal.SIGINT if end == "interrupt" else signal.SIGKILL)
        assert opened.process.wait(60) == (0 if end == "interrupt" else -signal.SIGKILL)
        expect(opened.page.get_by_text("These numbers are from")).to_be_visible()
    eventually(lambda: world.amqp.ready("jobs") + world.amqp.ready("jobs.dlq") >= len(bodies))
    eventually(lambda: not world.amqp.consumers("jobs.dlq"))
    found = Counter(texts(take_all(world, "jobs") + take_all(world, "jobs.dlq")))
    assert found.keys() == set(bodies) and (end == "kill" or found.total() == len(bodies))


@long
def test_numbers_become_unknown_while_the_broker_is_away_and_return_with_it(make_world, visit):
    with start_rabbitmq(NEWEST) as rabbitmq:
        world = make_world(rabbitmq)
        world.settle(resource("Queue", "jobs"))
        world.amqp.publish_many("jobs", "abc")
        bury(world, ["dead"])
        opened = visit(world, "")
        ready = opened.page.locator(".stat strong").first
        expect(ready).to_have_text("3")
        rabbitmq.stop()
        expect(opened.page.get_by_text("Some things could not be read")).to_be_visible()
        expect(ready).to_have_text("–")  # noqa: RUF001
        letters = opened.open_tab(LETTERS)
        expect(letters.get_by_text("The messages could not be read")).to_be_visible()
        rabbitmq.start()
        expect(ready).to_have_text("3")
        expect(opened.page.get_by_text("Live", exact=True)).to_be_visible()
        click(letters, "Read again")
        expect(rows(letters)).to_have_count(1)
        world.close()


@long
def test_a_tenant_looks_and_downloads_with_its_own_login_which_no_page_gets(world, visit):
    world.settle(resource("Queue", "jobs"), resource("User", "team", tags=["management"], consume=["jobs", "jobs.dlq"]))
    bury(world, ["a", "b"])
    opened = visit(world, "", "--login", "team", "--read-only")
    page, replies = opened.page, []
    page.on("response", lambda reply: reply.status == 200 and "/file" not in reply.url and replies.append(reply))
    page.get_by_role("link", name="2", exact=True).click()
    expect(rows(page)).to_have_count(2)
    expect(page.get_by_role("button", name=re.compile("Replay|Drop"))).to_have_count(0)
    click(page, "Download all…")
    with page.expect_download() as download:
        click(page, "Download 2 messages")
    assert [json.loads(line)["body"] for line in download.value.path().read_text().splitlines()] == ["a", "b"]
    sent = "".join(reply.text() for reply in list(replies))
    assert "jobs.dlq" in sent
    assert world.secret("team-rabbitmq")["password"] not in sent and world.rabbitmq.password not in sent
    holds(world, "jobs.dlq", 2)


@long
def test_search_order_and_the_keyboard_are_in_the_address(world, visit):
    world.settle(*(resource("Queue", name) for name in ("mail-eu", "mail-us", "jobs")))
    world.amqp.publish_many("mail-us", "ab")
    page = visit(world, "").page
    names = page.locator("tbody .name a")
    expect(names).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("mail")
    click(page, "Ready")
    page.reload()
    expect(names).to_have_text(["mail-us", "mail-eu"])
    names.first.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("mail-us")
    page.go_back()
    expect(names).to_have_text(["mail-us", "mail-eu"])


@long
def test_a_queues_page_tells_of_scaling_and_rollouts(world, visit):
    def worker(image):
        template = {"spec": {"containers": [{"name": "main", "image": image}]}}
        return resource("Worker", "runner", queueRefs=[{"name": "jobs"}], template=template)

    world.settle(resource("Queue", "jobs"), worker("runner:1"))
    events = visit(world, "queues/{namespace}/jobs").page.get_by_role("region", name="Events")
    world.amqp.publish("jobs", "job")
    expect(events).to_contain_text("from 0 to 1")
    world.apply(worker("runner:2"))
    expect(events).to_contain_text("revision 2, with runner:2")
