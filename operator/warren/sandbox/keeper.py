"""Runs one of the user's commands, and kills all that it started when it ends, or when Warren does.

This file runs as a script. A process group would not do: a command shares the terminal's group with Warren, and a
test may start a daemon in a session of its own. So the keeper adopts every orphan below it, as init would.

Its arguments are a pipe, the process group for the command (0 for a new one), and the command. Each byte on the pipe
is a signal to pass on, and the end of the pipe kills everything. It exits with the command's code, as a shell would.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def _kill_descendants() -> None:
    """The children of a killed child become ours, and go in the next round."""
    while children := _children():
        for child in children:
            with contextlib.suppress(PermissionError):  # It runs as another user, as after sudo.
                os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def _wait(command: int, pipe: int) -> int:
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == command:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if not ended and select.select([pipe], [], [], _POLL_SECONDS)[0]:
            if not (number := os.read(pipe, 1)):
                return 128 + signal.SIGKILL
            os.kill(command, number[0])


def _keep(pipe: int, group: int, command: list[str]) -> int:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A CI runner may signal every process of a job. Warren then decides when the command has had its time.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        child = subprocess.Popen(command, process_group=group)
    except OSError as error:
        sys.stderr.write(f"error: Cannot run {command[0]!r}: {error.strerror}. Check its name, and the PATH.\n")
        return 127 if isinstance(error, FileNotFoundError) else 126
    try:
        return _wait(child.pid, pipe)
    finally:
        _kill_descendants()


if __name__ == "__main__":
    sys.exit(_keep(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
