"""Builds the files of a release: `python -m tools.release VERSION IMAGE DIRECTORY`. `make dist` runs it."""

import shutil
import sys
import tempfile
from pathlib import Path

import yaml

import warren
from tests.tools import CHART, ROOT, helm, run
from tools.manifests import plain


def build(version, image, directory):
    """The wheel, the chart and the plain manifests. The last two name `image`, with the version as its tag."""
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    stated = {
        "operator/warren/__init__.py": warren.__version__,
        "version in Chart.yaml": chart["version"],
        "appVersion in Chart.yaml": chart["appVersion"],
    }
    if wrong := [f"{place} says {found}" for place, found in stated.items() if found != version]:
        sys.exit(f"Cannot release {version}: {', '.join(wrong)}. Change that, run `make manifests`, and tag again.")
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={directory}", cwd=ROOT)
    with tempfile.TemporaryDirectory() as temporary:
        copy = shutil.copytree(CHART, Path(temporary, "warren"))
        values = copy / "values.yaml"
        # As text, so that `helm show values` still has the comments.
        values.write_text(values.read_text().replace("  repository: warren\n", f"  repository: {image}\n", 1))
        run(helm(), "package", copy, f"--destination={directory}")
        (directory / "warren.yaml").write_text(plain(chart=copy))


if __name__ == "__main__":
    build(sys.argv[1], sys.argv[2], Path(sys.argv[3]).absolute())
