"""Each command of a guide prints what the guide shows, beside a real `warren sandbox`."""

import os

import pytest

from tests.support.guides import follow

IN_THE_DRILL = pytest.mark.skipif(not os.environ.get("WARREN_DRILL"), reason="make drill follows this guide")


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["tutorial", "teams", pytest.param("failing-jobs", marks=IN_THE_DRILL)])
def test_each_command_prints_what_the_guide_shows(tmp_path, guide):
    follow(f"{guide}.md", tmp_path)
