"""A real Chromium, and `warren dashboard` for it to visit."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

from tests.support.terminal import started

NO_CHROMIUM = "Chromium is missing. Install it, as with apt-get install chromium, or give its path in WARREN_CHROMIUM."


def chromium_path():
    return shutil.which(os.environ.get("WARREN_CHROMIUM") or "chromium")


@contextlib.contextmanager
def chromium():
    if not (path := chromium_path()):
        raise RuntimeError(NO_CHROMIUM)
    with sync_playwright() as playwright:
        # It can resolve no name, so neither it nor a page reaches anything but loopback.
        arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        with playwright.chromium.launch(executable_path=path, args=arguments) as browser:
            yield browser


@contextlib.contextmanager
def dashboard(world, *options, env=None):
    """The process, and the address that it prints."""
    with started(world, "dashboard", "--no-browser", *options, env=env) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:"), process.stderr.read()
        yield process, address
