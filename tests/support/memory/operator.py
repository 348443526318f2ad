"""The whole operator, Kopf included, as `warren run` starts it, but in this process and on virtual time."""

import asyncio
import logging
import re
import signal
import traceback

from tests.support.memory.http import ServedEndpoint
from tests.support.memory.timeline import Loop
from tests.support.waiting import eventually
from warren.runtime import app, logs
from warren.sandbox.ports import LOOPBACK


class Operator:
    """Like the sandbox's Operator. `options` are the fields of `app.Options`."""

    def __init__(self, network, context, **options):
        self._network = network
        port = network.free_port()
        self._options = app.Options(context=context, listen=(LOOPBACK, port), **options)
        self.endpoint = ServedEndpoint(f"http://{LOOPBACK}:{port}", network=network)
        self.process = self
        self._lines, self._loops, self._main = [], [], None
        self._is_killed = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self._main is not None and not self._main.done()

    @property
    def error(self):
        """What it ended with, or None after an orderly end."""
        return self._main.exception()

    def start(self):
        if not self.running:
            self._is_killed = False
            self._main = self._start_loop(app.run(self._options, self._start_loop))
            self._main.add_done_callback(self._log_end)
            eventually(lambda: self._loops[0].signal_handlers or not self.running, interval=0.001)

    def stop(self):
        if self.running:
            self._loops[0].call_soon(self._loops[0].signal_handlers[signal.SIGTERM])
            eventually(lambda: not self.running, interval=0.01)
            assert self.error is None
        self.kill()

    def kill(self):
        """What it still does on its way out reaches no server and no log."""
        self._is_killed = True
        self.thaw()
        for loop in self._loops:
            self._network.isolate(loop)
            loop.set_exception_handler(lambda *_: None)
            loop.call_soon(loop.main.cancel)
        eventually(lambda: all(loop.main.done() for loop in self._loops), interval=0.01)
        while self._loops:
            self._loops.pop().close()

    def freeze(self):
        for loop in self._loops:
            loop.frozen = True

    def thaw(self):
        for loop in self._loops:
            loop.frozen = False

    def output(self):
        return "".join(self._lines)

    def metrics(self):
        """All operators of the test process share their metrics, so counters do not start from zero."""
        return self.endpoint.request("GET", "/metrics")

    def metric(self, name):
        return float(re.search(rf"^{re.escape(name)} (.+)$", self.metrics(), re.MULTILINE)[1])

    def log(self, line):
        if not self._is_killed:
            self._lines.append(f"{line}\n")

    def _log_end(self, main):
        if not main.cancelled() and (error := main.exception()):
            self.log("".join(traceback.format_exception(error)))

    def _start_loop(self, main):
        loop = Loop(self._network.timeline, self._network, self)
        self._loops.append(loop)
        loop.main = loop.start(main)
        return loop.main


class LogByOperator(logging.Handler):
    """Gives each record to the operator in whose loop it was made, with the virtual time."""

    def __init__(self):
        super().__init__()
        self.addFilter(logs.is_news)
        self.setFormatter(logs.TextFormatter())

    def emit(self, record):
        loop = asyncio._get_running_loop()
        if isinstance(loop, Loop) and loop.process:
            record.created = loop.timeline.wall()
            loop.process.log(self.format(record))
