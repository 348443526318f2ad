import gc
import itertools
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile("warren", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("warren")


def _older_version(item):
    version = item.callspec.params.get("rabbitmq_version") if hasattr(item, "callspec") else None
    return version if version in ("3.13", "4.2") else ""


def pytest_collection_modifyitems(items):
    """Tests of one older RabbitMQ run next to each other, so that fewer test processes have to start it.

    Each process is first dealt an equal stretch of the list. The slow tests begin those stretches, so that the run
    does not end with one of them alone.
    """
    items.sort(key=_older_version)
    slow = [item for item in items if item.get_closest_marker("slow")]
    others = (item for item in items if item not in slow)
    processes, dealt = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), []
    for number in range(processes):
        size = (len(items) - len(dealt)) // (processes - number)
        first = slow[number::processes]
        dealt += [*first, *itertools.islice(others, max(0, size - len(first)))]
    items[:] = dealt


def pytest_collection_finish():
    """The collector need not walk all that is imported, again and again."""
    gc.freeze()
