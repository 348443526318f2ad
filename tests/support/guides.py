"""Types each command of a guide into one shell, beside a real `warren sandbox`, and compares what it prints."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import eventually
from tests.support.commands import environment
from warren.sandbox import Process

DOCS = Path(__file__).parents[2] / "docs"
FILE = re.compile(r"^```yaml\n# (\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ (?P<command>.*\n(?:> .*\n)*)(?P<output>(?:(?!\$ |```).*\n)*)", re.MULTILINE)
# A reader takes a few seconds between commands. Those that change nothing are repeated instead.
ONLY_LOOKS = re.compile(r".*kubectl wait|kubectl get|warren status|warren dlq list|cat worker|tail ")


def steady(output):
    """Without what differs from run to run: times, ages, and the padding around them."""
    output = re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z|(?<= )(\d+m)?\d+s$", "TIME", output, flags=re.MULTILINE)
    return [line.split() for line in output.strip().splitlines()]


def follow(guide, tmp_path):
    """A YAML block that starts with a comment of one word is saved under that name."""
    page = next(DOCS.rglob(guide)).read_text()
    steps = [(step["command"].replace("\n> ", "\n"), step["output"]) for step in STEP.finditer(page)]
    assert len(steps) == page.count("\n$ ") > 10
    env, printed, folder = environment(tmp_path), tmp_path / "printed", tmp_path / "empty"
    folder.mkdir()
    for name, text in FILE.findall(page):
        (folder / name).write_text(text)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        Process("sandbox", [sys.executable, "-m", "warren", "sandbox"], log=tmp_path / "log", env=env) as sandbox,
        subprocess.Popen(["bash"], env=env, cwd=folder, start_new_session=True, **pipes) as shell,
    ):

        def prints(command, expected):
            shell.stdin.write(f"{{ {command}}} > {printed} 2>&1 < /dev/null; echo $?\n")
            exit_code = shell.stdout.readline().strip()
            assert (exit_code, steady(printed.read_text())) == ("0", steady(expected)), command + printed.read_text()
            return True

        try:
            sandbox.wait_until(lambda: "Ctrl-C" in sandbox.output())
            prints(re.search(r"source .+\n", sandbox.output())[0], "")
            for step in steps:
                if ONLY_LOOKS.match(step[0]):
                    eventually(lambda step=step: prints(*step), interval=1)
                else:
                    prints(*step)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
