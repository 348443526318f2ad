"""`warren run` as a child process, just as a pod would run it."""

import sys
from collections.abc import Mapping
from pathlib import Path

from warren.sandbox.ports import LOOPBACK, free_port
from warren.sandbox.process import Service, clean_environment
from warren.sandbox.web import Endpoint

_IMPORT_AND_WAIT = """
import os, sys, time, warren.cli.main, warren.runtime.app
gate = sys.argv.pop(1)
while not os.path.exists(gate):
    time.sleep(0.02)
warren.cli.main.main()
"""


class Operator(Service):
    """`args` go to `warren run`. `log` is the path of its output, which continues across restarts.

    With `early` it imports its code at once, which takes seconds, and goes on at `start()`.
    """

    def __init__(self, kubeconfig: Path, *args: str, env: Mapping[str, str] | None = None, early: bool = False) -> None:
        super().__init__("operator")
        self._gate = self.directory / "started"
        warren = ["-c", _IMPORT_AND_WAIT, str(self._gate)] if early else ["-m", "warren"]
        address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{address}"
        self.endpoint = Endpoint(self.url, timeout=10)
        # A killed operator cannot remove the files that its Kubernetes client makes of a kubeconfig.
        own = {"KUBECONFIG": str(kubeconfig), "TMPDIR": str(self.directory), "PYTHONUNBUFFERED": "1"}
        self.process = self._process(
            "operator",
            [sys.executable, *warren, "run", "--listen", address, *args],
            clean_environment() | own | dict(env or {}),
        )
        self.log = self.process.log
        if early:
            self.process.start()

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return self.process.running

    def start(self) -> None:
        self._gate.touch()
        self.process.start()
        self.process.wait_until(lambda: self.endpoint.answers("/readyz"))

    def stop(self) -> None:
        self.process.stop()

    def kill(self) -> None:
        self.process.kill()

    def metrics(self) -> str:
        return str(self.endpoint.request("GET", "/metrics"))
