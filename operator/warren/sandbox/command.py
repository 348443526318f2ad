"""The user's own programs: the command that a sandbox is started for, and the processes of Workers."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Self

from warren.sandbox import keeper

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 10.0
_POLL_SECONDS = 0.2
_CLOSE_SECONDS = 5.0


class Command:
    """It starts at once, in the current directory. Nothing that it starts outlives it, `close()` or this process.

    In the `foreground` it has Warren's standard streams and terminal. Otherwise all its output goes to standard error.
    """

    def __init__(self, arguments: Sequence[str], env: Mapping[str, str], *, foreground: bool) -> None:
        theirs, ours = os.pipe()
        self._pipe = os.fdopen(ours, "wb", buffering=0)
        group = os.getpgrp() if foreground else 0
        try:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(theirs), str(group), *arguments],
                env=env,
                stdin=None if foreground else subprocess.DEVNULL,
                stdout=None if foreground else 2,
                pass_fds=[theirs],
                process_group=0,
            )
        finally:
            os.close(theirs)

    def wait(self, seconds: float = 0) -> int | None:
        """Its exit code, or None if it still runs after that long."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._keeper.wait(seconds)
        return None

    def signal(self, number: int) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._pipe.write(bytes([number]))

    def close(self) -> None:
        self._pipe.close()
        self.wait(_CLOSE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _has_the_terminal() -> bool:
    for stream in range(3):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


def run_to_end(arguments: Sequence[str], env: Mapping[str, str], meanwhile: Callable[[], None]) -> int:
    """Returns the exit code. A signal is passed on. The command is killed after a grace period or another Ctrl-C."""
    received: list[int] = []
    deadline: float | None = None
    before = {number: signal.signal(number, lambda got, _: received.append(got)) for number in STOP_SIGNALS}
    try:
        with Command(arguments, env, foreground=True) as command:
            while (code := command.wait(_POLL_SECONDS)) is None:
                if received and deadline is None:
                    deadline = time.monotonic() + GRACE_SECONDS
                    if not (received[0] == signal.SIGINT and _has_the_terminal()):  # Ctrl-C has reached it already.
                        command.signal(received[0])
                if deadline and (time.monotonic() > deadline or received.count(signal.SIGINT) > 1):
                    return 128 + received[0]
                if not received:
                    meanwhile()
            return code
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
