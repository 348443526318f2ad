"""The guide for a team with a vhost of its own, on a real sandbox."""

import pytest

from tests.support.guides import follow


@pytest.mark.slow
def test_each_command_prints_what_the_guide_shows(tmp_path):
    follow("teams.md", tmp_path)
