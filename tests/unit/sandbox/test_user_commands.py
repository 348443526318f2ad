"""A user's command keeps its exit code and its signals, and nothing that it starts is left."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import eventually
from tests.support.processes import is_alive

RUN = """
import os, sys
from warren.sandbox import command
command.GRACE_SECONDS = float(sys.argv.pop(1))
sys.exit(command.run_to_end(sys.argv[1:], os.environ, lambda: None))
"""
DAEMON = "setsid env -i sh -c 'sleep 600 & echo $!'"


def run(*command, grace=1):
    arguments = [sys.executable, "-c", RUN, str(grace), *command]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(arguments, text=True, start_new_session=True, **streams)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        pytest.param("read code; exit $code", 7, id="its own code, and it reads standard input"),
        pytest.param("kill -9 $$", 137, id="a signal counts as in a shell"),
    ],
)
def test_the_exit_code_is_passed_on_and_a_daemon_is_ended(script, code):
    with run("sh", "-c", f"{DAEMON}; {script}") as process:
        daemon, _ = process.communicate("7\n")
    assert process.returncode == code and not is_alive(int(daemon))


def test_a_program_that_does_not_exist_is_named():
    with run("no-such-program") as process:
        assert "Cannot run 'no-such-program'" in process.communicate()[1] and process.returncode == 127


@pytest.mark.parametrize(
    ("trap", "send", "number", "code"),
    [
        pytest.param("exit 3", os.kill, signal.SIGTERM, 3, id="a signal is passed on"),
        pytest.param("", os.kill, signal.SIGTERM, 143, id="one that is ignored is followed by a kill"),
        pytest.param("", os.kill, signal.SIGKILL, -9, id="Warren is killed"),
        pytest.param("", os.killpg, signal.SIGKILL, -9, id="its process group is killed"),
    ],
)
def test_a_signal_leaves_no_process(trap, send, number, code):
    grace = 60 if trap else 1  # Only a command that ignores the signal uses it up.
    with run("sh", "-c", f"trap '{trap}' TERM; echo $$; {DAEMON}; sleep 600 & wait", grace=grace) as process:
        started = [int(process.stdout.readline()) for _ in range(2)]
        send(process.pid, number)
        assert process.wait(60) == code
    eventually(lambda: not any(map(is_alive, started)))
