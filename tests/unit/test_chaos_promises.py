"""The judges of `make chaos` can say no."""

import logging

import pytest

from tools.chaos import promises

STEADY = {"MiB": 90, "tasks": 25, "sockets": 22}


@pytest.mark.parametrize("unit", STEADY)
@pytest.mark.parametrize(
    ("growth", "flat"),
    [
        pytest.param(lambda minute: min(minute, 5), True, id="warming up"),
        pytest.param(lambda minute: 50 * (minute == 28), True, id="a spike"),
        pytest.param(lambda minute: minute / 2, False, id="a leak of one in two minutes"),
    ],
)
def test_flatness(unit, growth, flat):
    samples = [{**STEADY, unit: STEADY[unit] + growth(minute)} for minute in range(30)]
    assert all(verdict for _, verdict in promises.courses(samples)) == flat


def test_a_log_is_faulted_for_a_traceback_or_a_password(caplog):
    logging.getLogger("operator").warning("logging in")
    assert list(promises.faults_in_log(caplog.text, ["hunter2"])) == []
    try:
        raise ValueError("hunter2")
    except ValueError:
        logging.getLogger("operator").exception("failed")
    assert list(promises.faults_in_log(caplog.text, ["hunter2"])) == ["1 tracebacks", "a password"]
