"""The demo where RabbitMQ 4.3 cannot be had. test_installed_package.py plays it on 4.3, from a wheel."""

import subprocess
import sys

import pytest

from tests.support.brokers import require
from tests.support.commands import environment, without_debian


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_without_4_3_the_demo_runs_on_4_2_and_says_what_is_missing(tmp_path):
    require("4.2")
    env = environment(tmp_path) | without_debian(tmp_path)
    demo = subprocess.run([sys.executable, "-m", "warren", "demo"], env=env, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for words in (
        "RabbitMQ 4.3 cannot be fetched",
        "Using RabbitMQ 4.2, which has no delayed retries",
        "Queue emails: Ready=False (Unsupported",
        "Tried 4 times",
        "reason delivery_limit",
        "from 3 to 5",
    ):
        assert words in demo.stdout
    assert not list((tmp_path / "tmp").iterdir())
