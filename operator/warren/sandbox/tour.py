"""The steps of `warren demo`.

The narration says what is about to happen. Every figure, name and verdict under it is read from the API
server, the broker or a worker's log, and a step that does not have its expected outcome ends the demo with an error.
"""

import json
import logging
import shlex
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import pika
from pika.exceptions import ChannelClosedByBroker
from rich.console import Console
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text

from warren.sandbox.kubeapi import Object, documents
from warren.sandbox.process import clean_environment, run
from warren.sandbox.stack import Stack
from warren.sandbox.workers import LocalWorkers, Report, example

_STYLES = {"finished": "green", "failed": "red"}


class Tour:
    def __init__(self, stack: Stack, workers: LocalWorkers, console: Console) -> None:
        self._stack, self._workers, self._console = stack, workers, console
        self._kube, self._broker = stack.plane.api, stack.rabbitmq.api
        self._began = time.monotonic()
        self._replicas = 0
        self._shown: set[Report] = set()

    def play(self) -> None:
        logging.getLogger("pika").setLevel(logging.CRITICAL)
        steps = {
            "Declare a queue and its workers": self._declare,
            "Six jobs wake two workers": self._scale_up,
            "A worker dies in the middle of a job": self._crash,
            "A job that always fails": self._fail,
            "Change the delivery limit of the live queue": self._edit,
            "Back to zero": self._scale_to_zero,
        }
        for number, (title, step) in enumerate(steps.items(), 1):
            self._console.print()
            self._console.rule(f"[bold]{number}. {title}", align="left")
            step()
        self._console.print()
        self._say("That was the tour. `warren sandbox` gives you the same set-up to play with.")

    def _declare(self) -> None:
        manifest = example("work-queue.yaml").read_text()
        bare = "\n".join(line for line in manifest.splitlines() if not line.startswith("#"))
        self._console.print(Padding(Syntax(bare, "yaml", theme="ansi_dark"), (0, 2), expand=False))
        self._kubectl("apply", "-f", "-", input=manifest)
        for each in documents(manifest):
            self._await_ready(each["kind"], each["metadata"]["name"])
        for queue in self._broker.get("queues", "/", disable_stats="true"):
            self._show(f"RabbitMQ has {queue['name']}, created with {json.dumps(queue['arguments'])}")
        self._show(f"The policy of emails: {json.dumps(self._policy())}")
        self._show(f"Deployment mailer asks for {self._workers.sync()} replicas")

    def _scale_up(self) -> None:
        self._say(
            "The sandbox has no kubelet, so this demo runs the example worker as local processes, as many as "
            "the Deployment asks for."
        )
        self._publish("job", {"seconds": 2}, count=6)
        self._show_depth("emails")
        self._watch(lambda: len(self._workers.reports("finished", "job")) == 6, "six finished jobs")
        shares = Counter(report.worker for report in self._workers.reports("finished", "job"))
        self._show("Jobs done: " + ", ".join(f"{count} by {worker}" for worker, count in sorted(shares.items())))

    def _crash(self) -> None:
        self._say("A worker acknowledges a job only when it is done, so a crash loses nothing.")
        self._publish("report", {"seconds": 7})
        self._watch(lambda: self._workers.reports("started", "report"), "a worker to take the job")
        worker = self._workers.all[self._workers.reports("started", "report")[0].worker]
        self._command(f"kill -9 {worker.pid}  # {worker.name}")
        worker.kill()
        self._watch(lambda: self._workers.reports("finished", "report"), "another worker to finish the job")

    def _fail(self) -> None:
        self._say("The worker rejects it each time. RabbitMQ retries it up to the limit, then dead-letters it.")
        self._publish("poison", {"fail": True})
        self._watch(lambda: self._declare_passively("emails.dlq").message_count, "a dead letter")
        attempts = [report.time for report in self._workers.reports("started", "poison")]
        gaps = ", ".join(f"{(later - earlier).total_seconds():.1f}" for earlier, later in pairwise(attempts))
        self._show(f"Tried {len(attempts)} times, {gaps} s apart")
        look = {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}
        (letter,) = self._broker.post("queues", "/", "emails.dlq", "get", **look)
        properties = letter["properties"]
        self._show(
            f"In emails.dlq: {properties['message_id']} {letter['payload']}, "
            f"reason {properties['headers']['x-first-death-reason']}"
        )

    def _edit(self) -> None:
        self._say("The usual way is to declare the queue again with another argument:")
        self._redeclare({"x-queue-type": "quorum", "x-delivery-limit": 5})
        self._say("The Queue resource sets the limit by policy, so the same change just works:")
        before = self._policy()["delivery-limit"]
        self._kubectl("patch", "queue", "emails", "--type=merge", "-p", '{"spec":{"deliveryLimit":5}}')
        self._await_ready("Queue", "emails")
        self._show(f"The delivery limit in effect went from {before} to {self._policy()['delivery-limit']}")
        self._show_depth("emails")
        self._say("An application that declares the queue with its type alone notices nothing:")
        self._redeclare({"x-queue-type": "quorum"})

    def _scale_to_zero(self) -> None:
        delay = self._kube.get("Worker", "mailer")["spec"]["scaleDownDelay"]
        self._say(f"Once nothing has been waiting or in progress for {delay}, Warren stops the workers.")
        self._watch(lambda: not self._replicas and not self._workers.running, "the workers to stop")
        self._show_depth("emails")
        self._show_depth("emails.dlq")
        self._watch(lambda: self._kube.get("Queue", "emails")["status"].get("deadLetters"), "the count in status")
        self._kubectl("get", "queues,workers")

    def _watch(self, done: Callable[[], object], what: str) -> None:
        """Run workers as a kubelet would, and show what the workers log, until `done()`."""

        def step() -> object:
            replicas = self._workers.sync()
            if replicas != self._replicas:
                self._show(f"Warren scaled Deployment mailer from {self._replicas} to {replicas}", "bold")
                self._replicas = replicas
            finished = done()
            for report in self._workers.reports():
                if report not in self._shown:
                    self._shown.add(report)
                    line = f"{report.worker}: {report.event} {report.job} {report.detail}"
                    self._show(line.rstrip(), _STYLES.get(report.event, ""))
            return finished

        self._stack.wait_until(step, what)

    def _await_ready(self, kind: str, name: str) -> None:
        ready = self._stack.wait_ready(kind, name, or_reason="Unsupported")
        trouble = "" if ready["status"] == "True" else f" ({ready['reason']}: {ready['message']})"
        self._show(f"{kind} {name}: Ready={ready['status']}{trouble}")

    def _policy(self) -> Object:
        name = self._broker.get("queues", "/", "emails", disable_stats="true")["policy"]
        return dict(self._broker.get("policies", "/", name)["definition"])

    def _publish(self, name: str, job: Object, count: int = 1) -> None:
        args = ["--key", "emails", "--id", name, *(["--count", str(count)] if count > 1 else [])]
        self._command(f"producer.py {' '.join(args)} '{json.dumps(job)}'")
        env = clean_environment() | {"AMQP_URL": self._stack.rabbitmq.uri()}
        run(sys.executable, example("producer.py"), *args, json.dumps(job), env=env)

    def _connect(self) -> pika.Connection:
        return pika.Connection(pika.URLParameters(self._stack.rabbitmq.uri()), timeout=60)

    def _declare_passively(self, queue: str) -> pika.spec.Queue.DeclareOk:
        with self._connect() as connection:
            reply: pika.spec.Queue.DeclareOk = connection.channel().queue_declare(queue, passive=True).method
            return reply

    def _show_depth(self, queue: str) -> None:
        depth = self._declare_passively(queue)
        self._show(f"{queue}: {depth.message_count} waiting, {depth.consumer_count} consuming")

    def _redeclare(self, arguments: Object) -> None:
        self._command(f'channel.queue_declare("emails", durable=True, arguments={json.dumps(arguments)})')
        with self._connect() as connection:
            try:
                reply = connection.channel().queue_declare("emails", durable=True, arguments=arguments)
            except ChannelClosedByBroker as refusal:
                self._show(f"{refusal.reply_code} {refusal.reply_text}", "red")
            else:
                self._show(reply.method.NAME, "green")

    def _kubectl(self, *args: str, input: str | None = None) -> None:
        self._command(shlex.join(["kubectl", *args]))
        for line in self._stack.plane.kubectl(*args, input=input).splitlines():
            self._console.print(Text(f"  {line}"), soft_wrap=True)

    def _say(self, narration: str) -> None:
        self._console.print(Text(narration))

    def _command(self, command: str) -> None:
        self._console.print(Text(f"$ {command}", "cyan"), soft_wrap=True)

    def _show(self, fact: str, style: str = "") -> None:
        clock = f"{time.monotonic() - self._began:6.1f} s  "
        self._console.print(Text.assemble((clock, "dim"), (fact, style)), soft_wrap=True)
