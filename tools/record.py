"""`make record COMMIT=...` writes that release's folder in tests/compatibility/released anew, by running it."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.compatibility import outputs, state
from tests.compatibility.release import RECORDED_ON, RELEASES, servers
from tests.tools import ROOT, run


def record(release):
    def write(name, value):
        (release.records / f"{name}.json").write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")

    def warren(args, env):
        return subprocess.run([python, "-m", "warren", *args], env=env, capture_output=True, text=True, input="")

    python = release.install()
    release.records.mkdir(exist_ok=True)
    write("interface", json.loads(run(python, "-m", "tests.compatibility.interface", release.checkout, cwd=ROOT)))
    shutil.copy(release.checkout / "charts/warren/values.yaml", release.records)
    with (
        servers(RECORDED_ON, release.crds()) as stack,
        release.operator(stack.world) as stack.world.operator,
        tempfile.TemporaryDirectory() as directory,
    ):
        state.make(stack, release)
        write("state", state.record(stack, release))
        write("outputs", outputs.describe(stack.world, release, warren, Path(directory)))


if __name__ == "__main__":
    by_commit = {release.commit: release for release in RELEASES}
    if len(sys.argv) != 2 or sys.argv[1] not in by_commit:
        sys.exit(f"Give COMMIT as one of {', '.join(by_commit)}. A new one goes into tests/compatibility/release.py.")
    record(by_commit[sys.argv[1]])
