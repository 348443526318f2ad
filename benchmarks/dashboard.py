"""`warren dashboard` on a large vhost, in Chromium: how soon each page is usable, peak memory, and the cost of tabs.

The command reaches the management API through a proxy, which counts its requests.
"""

import argparse
import re
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.summary import PATIENCE, fill, holds
from tests.support import HttpProxy, World, resource
from tests.support.browser import chromium, dashboard
from warren.sandbox import ControlPlane, Operator, RabbitMQ

MOST_SECONDS = 2
MOST_MIB = 200
LETTERS = "dead-letters/queue/{namespace}/jobs"
# Each page's address, and what shows once it is usable.
PAGES = {
    "overview": ("", "tbody tr"),
    "topology": ("topology", ".node"),
    "a queue": ("queues/{namespace}/jobs", "canvas"),
    "all dead letters": ("dead-letters", "tbody tr"),
    "a queue's dead letters": (LETTERS, ".messages tbody tr"),
}


def declare(world: World, count: int) -> None:
    def queue(name: str, key: str) -> dict:
        return resource("Queue", name, bindings=[{"exchange": "amq.topic", "routingKeys": [key]}])

    others = (queue(f"queue-{number}", f"other.{number}") for number in range(count - 1))
    world.settle(queue("jobs", "kind.*"), *others, timeout=PATIENCE)


def open_tab(browser: Browser, address: str, world: World, name: str) -> tuple[Page, float]:
    (view, usable), page = PAGES[name], browser.new_page()
    page.set_default_timeout(PATIENCE * 1000)
    start = time.monotonic()
    page.goto(f"{address}#/{view.format(namespace=world.namespace)}")
    page.wait_for_selector(usable)
    return page, time.monotonic() - start


def requests_a_reading(proxy: HttpProxy, world: World, readings: int = 4) -> float:
    """Each reading lists the vhost's exchanges once, so whole readings can be counted however long they take."""
    before = len(proxy.requests)

    def starts() -> list[int]:
        found = [index for index, each in enumerate(proxy.requests[before:]) if "/exchanges/" in each.path]
        return found if len(found) > readings else []

    marks = world.eventually(starts, PATIENCE)
    return (marks[readings] - marks[0]) / readings


def measure(world: World, browser: Browser, messages: int) -> list[str]:
    """Returns the targets that were missed."""
    missed = []
    with HttpProxy(world.rabbitmq.management_url) as proxy:
        start = time.monotonic()
        with dashboard(world, "--management-url", proxy.url) as (process, address):
            tabs = [open_tab(browser, address, world, "overview")[0]]
            print(f"From the command's start to its first overview: {time.monotonic() - start:.1f} s", flush=True)
            with_one = requests_a_reading(proxy, world)
            tabs.pop().close()
            for name in PAGES:
                page, seconds = open_tab(browser, address, world, name)
                tabs.append(page)
                print(f"Usable in {seconds:.2f} s: {name}", flush=True)
                missed += [f"{name} took {seconds:.1f} s"] if seconds > MOST_SECONDS else []
            start = time.monotonic()
            tabs[-1].wait_for_selector("progress[value], :text('what was read at')")
            tabs[-1].wait_for_selector("text=what was read at")
            tabs[-1].wait_for_selector(f".groups b:text-is('{messages:,}')")
            print(f"All {messages:,} were grouped {time.monotonic() - start:.1f} s later.", flush=True)
            with_five = requests_a_reading(proxy, world)
            print(f"Requests to RabbitMQ for each reading: {with_one:g} with one tab, {with_five:g} with five")
            missed += ["five tabs cost more than one"] if with_five > with_one else []
            peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1024
            print(f"Peak memory: {peak:.0f} MiB")
    return missed + ([f"it took {peak:.0f} MiB"] if peak > MOST_MIB else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=100_000)
    options = parser.parse_args()
    with (
        RabbitMQ("4.3") as rabbitmq,
        ControlPlane() as plane,
        Operator(plane.operator_kubeconfig) as operator,
        World(plane, rabbitmq, operator, broker={"resyncInterval": "30s"}) as world,
    ):
        declare(world, options.queues)
        fill(world, options.messages, 256)
        with chromium() as browser:
            missed = measure(world, browser, options.messages)
        holds(world, options.messages)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
