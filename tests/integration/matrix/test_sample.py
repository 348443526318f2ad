"""One row of the edit matrix from each scene. `make matrix` plays them all."""

import random

import pytest

from tests.matrix.rows import ROWS
from tests.matrix.run import describe, run
from tests.matrix.scenes import SCENES
from tests.support.brokers import NEWEST, require, resolve

SEED = 1


def sample():
    """Each row draws its own lot, so a new row changes the sample only if it wins."""
    lots = sorted((row for row in ROWS if not row.slow), key=lambda row: random.Random(f"{row.name} {SEED}").random())
    return [next(row for row in lots if row.scene is scene) for scene in SCENES.values()]


@pytest.mark.slow
def test_edits_under_traffic_lose_no_message(tmp_path):
    version = resolve(NEWEST)
    require(version)
    failed = [describe(result) for result in run(sample(), version, logs=tmp_path, seed=SEED) if result.faults]
    assert not failed, "\n".join([*failed, f"The logs are in {tmp_path}."])
