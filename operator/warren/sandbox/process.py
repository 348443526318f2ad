"""Child processes. Those that keep running log to a file and never outlive their parent."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from warren.sandbox import reaper
from warren.sandbox.errors import SandboxError

BROKER_OVERRIDES = ("WARREN_MANAGEMENT_URL", "WARREN_AMQP_URL", "WARREN_LOGIN")

# Settings that would point a child at somebody's real cluster or broker, or route loopback through a proxy.
_UNSAFE_VARIABLES = (
    "KUBE",
    "HELM_",
    "ETCD",
    "RABBITMQ_",
    "ERL_",
    *BROKER_OVERRIDES,
    "NOTIFY_SOCKET",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
)


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(_UNSAFE_VARIABLES)}


def run(
    program: str | Path,
    *args: str | Path,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    input: str | None = None,
    error: type[SandboxError] = SandboxError,
) -> str:
    """Run a short-lived program and return its output. A failure raises `error` with what it said."""
    done = subprocess.run(
        [program, *args], input=input or "", env=env, cwd=cwd, capture_output=True, text=True, check=False
    )
    if done.returncode:
        command = " ".join(map(str, (Path(program).name, *args)))
        raise error(f"{command} failed: {done.stderr.strip() or done.stdout}")
    return done.stdout


class Process:
    """A program in a process group of its own, so Ctrl-C reaches only us and a signal reaches all of it.

    It can be started again after it ended; the log then continues.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.log = log
        self.env = clean_environment() if env is None else dict(env)
        self._child: subprocess.Popen[bytes] | None = None
        self._held = False

    @property
    def pid(self) -> int:
        assert self._child is not None, f"{self.name} was never started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def exit_code(self) -> int | None:
        return None if self._child is None else self._child.poll()

    def start(self) -> None:
        if self.running:
            return
        self.kill()
        try:
            with self.log.open("ab") as log:
                self._child = subprocess.Popen(
                    self.command,
                    env=self.env,
                    cwd=self.log.parent,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        except OSError as error:
            raise SandboxError(f"Cannot run {self.name}: {error}") from error
        reaper.hold(self.pid)
        self._held = True

    def check(self) -> None:
        if not self.running:
            raise SandboxError(f"{self.name} exited with code {self.exit_code}:\n{self.tail()}")

    def wait_until(self, ready: Callable[[], object], timeout: float = 180) -> None:
        """Poll until `ready()`, failing with the end of the log if the program exits or takes too long."""
        deadline = time.monotonic() + timeout
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise SandboxError(f"{self.name} was not ready after {timeout:g} s:\n{self.tail()}")
            time.sleep(0.1)

    def signal(self, number: int) -> None:
        if self._held:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def stop(self, grace: float = 30) -> None:
        """SIGTERM, and SIGKILL for whatever is left after `grace` seconds."""
        try:
            if self._child is not None and self.running:
                self._child.terminate()
                self.signal(signal.SIGCONT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._child.wait(grace)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._child is not None and self._held:
            self.signal(signal.SIGKILL)
            self._child.wait()
            self._held = False
            reaper.release(self.pid)

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def tail(self, lines: int = 30) -> str:
        return "\n".join(self.output().splitlines()[-lines:])

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Service(ABC):
    """Some processes and their private directory, all gone after `close()` or a failed start."""

    def __init__(self, label: str) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix=f"warren-{label}-"))
        reaper.hold(str(self.directory))
        self._processes: list[Process] = []

    def _process(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Process:
        process = Process(name, command, log=self.directory / f"{name}.log", env=env)
        self._processes.append(process)
        return process

    @abstractmethod
    def start(self) -> None:
        """Start whatever is not running, and return when it serves."""

    def close(self) -> None:
        # The data is deleted too, so a graceful shutdown would only cost time.
        for process in reversed(self._processes):
            process.kill()
        shutil.rmtree(self.directory, ignore_errors=True)
        reaper.release(str(self.directory))

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
