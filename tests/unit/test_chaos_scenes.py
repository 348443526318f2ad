"""`make chaos` declares at once all that a scene's edits name, so those must agree."""

import pytest

from tests.matrix.scenes import SCENES
from tools.chaos.scenes import PLAYED, edits_of


@pytest.mark.parametrize("name", [name for names in PLAYED.values() for name in names])
def test_a_scene_has_edits_that_agree_on_the_resources_beside_them(name):
    edits, beside = edits_of(SCENES[name]), {}
    assert edits
    for edit in edits:
        for key, spec in edit.beside.items():
            assert beside.setdefault(key, spec) == spec, f"{edit.name} needs another {key}"
