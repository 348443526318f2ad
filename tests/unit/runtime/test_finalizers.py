import math

import pytest

from warren.runtime.controllers.topology.finalizers import Times

NEVER = -math.inf


def given_up_after(is_ready, pass_failed_at, tried_at):
    times = Times("uid", 0)
    for now in range(999):
        times = times.having_seen(is_ready(now), pass_failed_at(now), now)
        if now >= times.deadline(tried_at(now), now):
            return now
    return None


@pytest.mark.parametrize(
    ("is_ready", "pass_failed_at", "seconds"),
    [
        pytest.param(lambda now: False, lambda now: NEVER, 75, id="a Broker that is down"),
        pytest.param(lambda now: now < 25, lambda now: 20, 75, id="or is found to be down"),
        pytest.param(lambda now: True, lambda now: NEVER, 75, id="a wait that no fault causes"),
        pytest.param(lambda now: now % 40 < 10, lambda now: NEVER, 600, id="a Broker that comes and goes"),
        pytest.param(lambda now: True, lambda now: now, 600, id="passes that fail on a Ready Broker"),
        pytest.param(lambda now: True, lambda now: min(now, 100), 175, id="a full try after the last failure"),
    ],
)
def test_how_long_a_deletion_is_tried(is_ready, pass_failed_at, seconds):
    assert given_up_after(is_ready, pass_failed_at, tried_at=lambda now: now) == seconds


@pytest.mark.parametrize(
    ("is_ready", "failed_at", "tried_at", "seconds"),
    [
        pytest.param(True, NEVER, lambda now: -5, 600, id="a pass that never ends"),
        pytest.param(True, NEVER, lambda now: -5 if now < 120 else 110, 120, id="a slow pass, and the next"),
        pytest.param(True, 10, lambda now: 5 if now < 120 else 110, 120, id="a slow pass after a failed one"),
        pytest.param(False, NEVER, lambda now: -5, 75, id="but not on a Broker that is down"),
    ],
)
def test_a_deletion_gets_one_whole_pass(is_ready, failed_at, tried_at, seconds):
    assert given_up_after(lambda now: is_ready, lambda now: failed_at, tried_at) == seconds
