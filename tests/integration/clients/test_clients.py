"""Each real client library, with the program that `warren new` prints and the sender that its page shows.

`make clients` installs the libraries, and names their folder in WARREN_CLIENTS. Without it, only pika runs.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import eventually, forked, on_versions
from tests.support.terminal import warren
from warren.cli.commands.new.clients import CLIENTS
from warren.sandbox import Process
from warren.sandbox.process import clean_environment

INSTALLED = os.environ.get("WARREN_CLIENTS")
PAGES = Path(__file__).parents[3] / "docs/guides/clients"
ATTEMPTS = 4

# A job fails for as long as the file `fail` exists, and runs for as long as the file `hold` does.
JOBS_PY = """
import os, time

def note(event, job):
    with open("events", "a") as events:
        print(event, job["to"], file=events)

def handle(job):
    note("started", job)
    while os.path.exists("hold"):
        time.sleep(0.05)
    if os.path.exists("fail"):
        raise RuntimeError("told to fail")
    note("finished", job)
"""
JOBS_MJS = """
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

export async function handle(job) {
  appendFileSync("events", `started ${job.to}\\n`);
  while (existsSync("hold")) await setTimeout(50);
  if (existsSync("fail")) throw new Error("told to fail");
  appendFileSync("events", `finished ${job.to}\\n`);
}
"""


class Application:
    def __init__(self, world, client, folder):
        self.world, self.client, self.folder = world, client, folder
        printed = forked.run(["new", "emails", "--for", client.name], clean_environment()).stdout
        # The waits are the only thing that is changed.
        printed = printed.replace("[10s, 1m, 10m]", "[200ms, 200ms, 200ms]").replace("10_000", "100")
        world.settle(printed)
        program = [line[4:] for line in printed.split("\n---\n")[0].splitlines() if re.match("#(   |$)", line)]
        files = {client.file: "\n".join(program), "jobs.py": JOBS_PY, "jobs.mjs": JOBS_MJS, "events": ""}
        for name, text in files.items():
            (folder / name).write_text(text)
        (container,) = list(yaml.safe_load_all(printed))[-1]["spec"]["template"]["spec"]["containers"]
        secret = container["env"][0]["valueFrom"]["secretKeyRef"]
        tools = Path(INSTALLED, "bin") if INSTALLED else Path(sys.executable).parent
        self.env = clean_environment() | {
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            container["env"][0]["name"]: world.secret(secret["name"])[secret["key"]],
        }
        if not client.file.endswith(".py"):
            self._build()
        self.worker = Process("worker", container["command"], log=folder / "worker.log", env=self.env)

    def _build(self):
        for name in ("node_modules", "package.json"):
            (self.folder / name).symlink_to(Path(INSTALLED, name))
        if self.client.file.endswith(".ts"):
            options = "--experimentalDecorators --allowJs --noCheck --module nodenext --target es2022 --outDir dist"
            self._run("node_modules/.bin/tsc", *options.split(), self.client.file)

    def _run(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr

    def send(self, to, edit=lambda code: code):
        page = (PAGES / f"{self.client.name}.md").read_text()
        language, code = re.search(r"## Send a job\n.*?```(\w+)\n(.*?)```", page, re.DOTALL).groups()
        program, file = ("python", "send.py") if language == "python" else ("node", "send.mjs")
        (self.folder / file).write_text(edit(code).replace('"ada"', json.dumps(to)))
        self._run(program, file)

    def count(self, event):
        return (self.folder / "events").read_text().splitlines().count(event)

    def wait(self, condition):
        __tracebackhide__ = True
        eventually(condition, explain=self.worker.output)

    @contextlib.contextmanager
    def told_to(self, what):
        (self.folder / what).touch()
        yield
        (self.folder / what).unlink()


@pytest.fixture(params=CLIENTS if INSTALLED else ["pika"])
def application(request, world, tmp_path):
    logged = len(world.rabbitmq.server.output())
    application = Application(world, CLIENTS[request.param], tmp_path)
    application.worker.start()
    yield application
    application.worker.kill()
    refusals = re.findall(".*(?:access_refused|precondition_failed).*", world.rabbitmq.server.output()[logged:])
    earlier_world = rf"\b(?!{world.id})t[0-9a-f]{{8}}\b"
    assert not [line for line in refusals if not re.search(earlier_world, line)]


@on_versions(*() if INSTALLED else ["4.3"])
def test_a_client_does_a_job_retries_one_that_fails_and_stops_cleanly(application, world):
    application.send("good")
    application.wait(lambda: application.count("finished good"))

    dead_letters = world.status("Queue", "emails")["deadLetterQueue"]
    with application.told_to("fail"):
        application.send("bad")
        application.wait(lambda: world.amqp.ready(dead_letters) == 1)
        assert application.count("started bad") == ATTEMPTS
    warren(world, "dlq", "replay", "emails", "--yes", *["--force"] if application.client.name == "dramatiq" else [])
    application.wait(lambda: application.count("finished bad"))

    if application.client.name == "celery":
        application.send(
            "later", lambda code: code.replace(".delay(", ".s(").replace("})", "}).apply_async(countdown=1)")
        )
        application.wait(lambda: application.count("finished later"))

    def unacknowledged():
        totals = world.api.get("queues", world.vhost, "emails", disable_stats="true", enable_queue_totals="true")
        return totals.get("messages_unacknowledged")

    with application.told_to("hold"):
        application.send("slow")
        application.wait(lambda: application.count("started slow") and unacknowledged() == 1)
        os.kill(application.worker.pid, signal.SIGTERM)  # As the kubelet does: only the first process gets it.
        world.stays(lambda: application.worker.running, 1)
    application.wait(lambda: not application.worker.running)
    assert application.count("finished slow") == 1
    assert (world.amqp.ready("emails"), world.amqp.ready(dead_letters)) == (0, 0)
