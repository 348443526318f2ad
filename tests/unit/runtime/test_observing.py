"""Health, logs, and how long a backlog has stood."""

import json
import logging

import pytest

from warren.diagnosis.history import History, Sample
from warren.runtime.cache import Cache
from warren.runtime.health import STUCK_SECONDS, Health
from warren.runtime.logs import JsonFormatter, TextFormatter


@pytest.mark.parametrize(
    ("backlogs", "seconds"),
    [
        pytest.param([0, 0, 0], 0, id="an empty queue has no backlog"),
        pytest.param([0, 0, 5], 0, id="it begins with the first message"),
        pytest.param([5, 5, 5], 20, id="a steady backlog stands"),
        pytest.param([5, 6, 9], 20, id="so does a growing one"),
        pytest.param([5, 9, 8, 8], 10, id="any shrinking starts it afresh"),
    ],
)
def test_standing(backlogs, seconds):
    samples = (Sample(10.0 * step, backlog, 0) for step, backlog in enumerate(backlogs))
    assert History().after(samples, has_consumers=False).standing_seconds == seconds


@pytest.mark.parametrize(
    ("story", "stuck"),
    [
        pytest.param("list list list list", False, id="silence with no news"),
        pytest.param("watched list list list", False, id="the watch brought the news"),
        pytest.param("found list watched list list", False, id="a list was quicker than the watch"),
        pytest.param("found list", False, id="no list succeeds, so the API server is down"),
        pytest.param("found list list list", True, id="only lists bring news"),
        pytest.param("found list gone list list", False, id="there is nothing left to tell of"),
    ],
)
def test_a_stuck_watch(story, stuck):
    cache = Cache(None, ())
    health = Health(cache)
    body = {"kind": "Queue", "metadata": {"namespace": "a", "name": "b", "uid": "c", "resourceVersion": "1"}}
    steps = {
        "watched": lambda: health.hearing(cache.put)(body),
        "found": lambda: cache.put(body),
        "gone": lambda: cache.remove(body),
        "list": health.listed,
    }
    for step in story.split():
        steps[step]()
    assert bool(health.problem(0)) is stuck


def test_a_stuck_loop():
    health = Health(Cache(None, ()))
    assert health.problem(STUCK_SECONDS - 1) is None
    assert "no progress" in health.problem(STUCK_SECONDS + 1)


def test_a_name_cannot_forge_a_log_line():
    name = "přijato\n\x1b[2J"
    error = ValueError("boom")
    record = logging.LogRecord("warren", logging.ERROR, "", 0, "queue %s", (name,), (ValueError, error, None))
    record.created = 0
    assert TextFormatter().format(record).splitlines() == [
        "1970-01-01T00:00:00.000Z ERROR warren: queue přijato\\n\\x1b[2J",
        "ValueError: boom",
    ]
    [line] = JsonFormatter().format(record).splitlines()
    assert json.loads(line) == {
        "time": "1970-01-01T00:00:00.000Z",
        "level": "error",
        "logger": "warren",
        "message": f"queue {name}",
        "exception": "ValueError: boom",
    }
