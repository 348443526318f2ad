"""Photographs every page of the shop's dashboard, in both themes and at two widths."""

import itertools
import time
from pathlib import Path

from playwright.sync_api import Page

from tests.support.browser import chromium

HISTORY_SECONDS = 75
SIZES = {"wide": {"width": 1360, "height": 900}, "narrow": {"width": 400, "height": 800}}
LETTERS = "dead-letters/queue/default/payments"
# Each page's address, what shows once it has loaded, and what to click then.
PAGES = {
    "overview": ("", "table", None),
    "topology": ("topology", ".node", None),
    "route": ("topology?exchange=orders&key=order.placed&focus=queue:payments", ".node.lit", None),
    "queue": ("queues/default/invoices", "canvas", None),
    "failing-queue": ("queues/default/payments", "canvas", None),
    "dead-letters": ("dead-letters", "table", None),
    "groups": (LETTERS, "text=what was read at", None),
    "message": (f"{LETTERS}?group=payment.card.charge", ".messages a", (".messages a", "pre")),
    "binary": (f"{LETTERS}?group=payment.sepa", ".messages a", (".messages a", "pre")),
    "question": (f"{LETTERS}?group=payment.refund", ".messages a", ("text=Drop group", ".button.danger")),
    "no-match": ("?search=nothing", ".empty", None),
}


def _take(page: Page, address: str, name: str, path: Path) -> None:
    view, loaded, click = PAGES[name]
    page.goto("about:blank")
    page.goto(f"{address}#/{view}")
    page.wait_for_selector(loaded)
    if click:
        page.locator(click[0]).first.click()
        page.wait_for_selector(click[1])
    page.screenshot(path=path, full_page=not view.startswith(LETTERS))


def photograph(address: str, folder: Path) -> None:
    time.sleep(HISTORY_SECONDS)  # For the charts to fill.
    with chromium() as browser:
        for theme, size in itertools.product(("light", "dark"), SIZES):
            page = browser.new_page(viewport=SIZES[size], color_scheme=theme)
            for name in PAGES:
                _take(page, address, name, folder / f"{name}-{theme}-{size}.png")
            page.close()
    print(f"The screenshots are in {folder}.")
