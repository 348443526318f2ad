"""`make record` writes `released/` anew, by running the released commit."""

import json
import shutil
import tempfile
from pathlib import Path

from tests.compatibility import outputs, release, state
from tests.tools import ROOT, run


def write(name, value):
    (release.RECORDS / f"{name}.json").write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def main():
    python = release.install()
    write("interface", json.loads(run(python, "-m", "tests.compatibility.interface", release.CHECKOUT, cwd=ROOT)))
    shutil.copy(release.CHECKOUT / "charts/warren/values.yaml", release.RECORDS)
    with (
        release.cluster(release.RECORDED_ON, release.crds()) as (world, proxy),
        release.operator(world) as operator,
        tempfile.TemporaryDirectory() as directory,
    ):
        state.make(world, proxy)
        write("state", state.record(world, proxy))
        write("outputs", outputs.describe(world, operator, python, Path(directory)))


if __name__ == "__main__":
    main()
