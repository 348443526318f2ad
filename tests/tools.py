"""Programs that only the tests need, fetched on first use into the sandbox's cache."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from warren.sandbox import programs

ROOT = Path(__file__).parent.parent
CHART = ROOT / "charts/warren"


def kubectl():
    return programs.kubernetes() / "kubectl"


def helm():
    return programs.kubernetes() / "helm"


def prometheus():
    """The folder with prometheus and promtool, which conda-forge's package lacks."""
    if not shutil.which("apt-get"):
        pytest.skip("Prometheus comes from a Debian package, and this machine has no apt-get.")
    return debs("prometheus-debian", "prometheus", self_contained=True) / "usr/bin"


def lua():
    return programs.conda("lua", "lua") / "bin/lua"


def argocd():
    """The folder with argocd, which is all of Argo CD's servers too, and redis-server."""
    return programs.conda("argocd-3.4", "argocd-cli=3.4", "redis-server") / "bin"


def actionlint():
    return programs.conda("actionlint", "actionlint") / "bin/actionlint"


def run(*command, **options):
    """The command's output, or an AssertionError with all that it said."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}"
    return done.stdout


def debs(name, *packages, self_contained=False):
    """The cache's folder `name`, with these Debian packages unpacked in it."""
    folder = programs.cache_directory() / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unpack_debs(packages, Path(scratch, "root"), self_contained=self_contained)
            with contextlib.suppress(OSError):  # Another test process was quicker.
                Path(scratch, "root").rename(folder)
    return folder


def unpack_debs(packages, into, *, self_contained):
    """Unpack packages and what they depend on: all of it, or just what this machine lacks. Needs no root."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for folder in ("lists/partial", "cache/archives/partial"):
            (work / folder).mkdir(parents=True)
        settings = {"Dir::State::lists": work / "lists", "Dir::Cache": work / "cache", "Debug::NoLocking": 1}
        if self_contained:
            settings["Dir::State::status"] = "/dev/null"
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        for deb in sorted((work / "cache/archives").glob("*.deb")):
            run("dpkg-deb", "--extract", deb, into)
