"""Warren as a user gets it: from a wheel or a git URL, in an environment of its own, far from the checkout."""

import re
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.brokers import require
from tests.support.commands import environment
from warren.sandbox import Process, free_port
from warren.sandbox.web import Endpoint

ROOT = Path(__file__).parents[3]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, into):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", into, source)
    return next(into.glob("warren-*.whl"))


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist() if not entry.filename.endswith("RECORD")}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_git_url_gives_the_same_wheel_as_the_checkout(tmp_path):
    # A repository of the working tree, so that uncommitted work is tested too.
    source = tmp_path / "source"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "All")
    from_git = contents(build(f"git+{source.as_uri()}", tmp_path / "git"))
    assert "warren/sandbox/examples/worker.py" in from_git
    assert {"warren/dashboard/static/app.js", "warren/dashboard/static/licenses.txt"} <= set(from_git)
    assert from_git == contents(build(ROOT, tmp_path / "checkout"))


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_the_wheel_runs_the_operator_and_with_its_extra_the_demo(plane, tmp_path):
    wheel = build(ROOT, tmp_path)
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv/bin"
    install = [sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-compile"]
    # Only the modules that are used get compiled, and only once.
    cached = {"PYTHONDONTWRITEBYTECODE": ""}
    outside = {"env": environment(tmp_path) | cached, "cwd": tmp_path}

    run(*install, wheel)
    assert "sandbox" in run(scripts / "kubectl-warren", "--help", **outside)
    address = f"127.0.0.1:{free_port()}"
    command = [scripts / "warren", "run", "--namespace", "kube-public", "--listen", address]
    with Process("warren run", command, log=tmp_path / "log", env=plane.env | cached) as operator:
        operator.wait_until(lambda: Endpoint(f"http://{address}").answers("/readyz"))
    refusal = subprocess.run([scripts / "warren", "demo"], capture_output=True, text=True, **outside)
    assert refusal.returncode == 1
    assert "[sandbox]" in refusal.stderr and "Traceback" not in refusal.stderr

    require("4.3")
    run(*install, f"{wheel}[sandbox]")
    tour = run(scripts / "warren", "demo", **outside)
    story = [
        "Queue emails: Ready=True",
        "Deployment mailer asks for 0 replicas",
        "no kubelet",
        "emails: 6 waiting, 0 consuming",
        r"scaled Deployment mailer from \d to 2",
        r"Jobs done: \d by mailer-1, \d by mailer-2",
        "started report redelivered=True x-delivery-count=1",
        "Tried 4 times",
        'In emails.dlq: poison {"fail": true}, reason delivery_limit',
        "406 PRECONDITION_FAILED",
        "from 3 to 5",
        "Queue.DeclareOk",
        "emails: 0 waiting, 0 consuming",
    ]
    rest = tour
    for line in story:
        found = re.search(line, rest)
        assert found, f"{line!r} is missing or out of order in:\n{tour}"
        rest = rest[found.end() :]
    assert not list((tmp_path / "tmp").iterdir())
