import contextlib
import os
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser import NO_CHROMIUM, chromium, chromium_path, dashboard
from tests.support.waiting import TIMEOUT

expect.set_options(timeout=TIMEOUT * 1000)


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright keeps an event loop running in this thread."""
    if not (chromium_path() or os.environ.get("WARREN_REQUIRE_BROWSER")):
        pytest.skip(NO_CHROMIUM)
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """`visit(world, view, *options)` starts a dashboard and opens a view. No page may fail, or ask another site."""
    complaints = []
    with contextlib.ExitStack() as stack:

        def start(world, view, *options, env=None):
            process, address = stack.enter_context(dashboard(world, *options, env=env))
            context = stack.enter_context(browser.new_context(viewport={"width": 1280, "height": 900}))
            context.set_default_timeout(TIMEOUT * 1000)
            root = address.partition("?")[0]
            context.on("weberror", lambda error: complaints.append(error.error))
            context.on("dialog", lambda dialog: complaints.append(dialog.message))
            context.on("console", lambda line: "Content Security" in line.text and complaints.append(line.text))
            context.on("request", lambda request: request.url.startswith(root) or complaints.append(request.url))

            def open_tab(view):
                page = context.new_page()
                page.goto(f"{address}#/{view.format(namespace=world.namespace)}")
                return page

            return SimpleNamespace(page=open_tab(view), open_tab=open_tab, process=process, address=address)

        yield start
    assert not complaints
