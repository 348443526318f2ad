import pytest

from tools import release
from tools.manifests import template
from warren import __version__


def test_the_files_of_a_release_have_one_version_and_name_its_image(tmp_path):
    release.build(__version__, "registry.example.com/warren", tmp_path)
    chart, plain = tmp_path / f"warren-{__version__}.tgz", tmp_path / "warren.yaml"
    assert set(tmp_path.iterdir()) == {chart, plain, tmp_path / f"warren-{__version__}-py3-none-any.whl"}
    for manifests in (template(chart=chart), plain.read_text()):
        assert f'image: "registry.example.com/warren:{__version__}"' in manifests


def test_a_tag_of_another_version_builds_nothing(tmp_path):
    with pytest.raises(SystemExit, match=r"Cannot release 99\.0\.0: .*appVersion in Chart\.yaml says"):
        release.build("99.0.0", "warren", tmp_path)
    assert not list(tmp_path.iterdir())
