"""The faults, and their seeded schedule.

Each fault is a generator: it breaks something, yields while that lasts, and repairs it. Faults of different
groups overlap. Those of one group do not, so a majority of the broker's nodes is always up.
"""

import contextlib
import math
import signal
import time
from dataclasses import dataclass
from functools import partial

from tools.chaos.run import insist
from warren.sandbox import SandboxError

_FAILED_BOOTS = 3


@dataclass(frozen=True)
class Kind:
    group: str
    weight: int
    longest: float


KINDS = {
    "kill_node": Kind("node", 3, 6),
    "freeze_node": Kind("node", 3, 15),
    "partition_node_silently": Kind("node", 2, 15),
    "partition_node_with_resets": Kind("node", 2, 12),
    "raise_memory_alarm": Kind("node", 1, 8),
    "kill_leader": Kind("operator", 2, 10),
    "freeze_leader": Kind("operator", 2, 25),
    "partition_leader_from_apiserver": Kind("operator", 1, 25),
    "kill_apiserver": Kind("apiserver", 1, 4),
    "freeze_apiserver": Kind("apiserver", 1, 20),
    "drop_watches_silently": Kind("apiserver", 1, 2),
    "slow_management_replies": Kind("management", 2, 10),
    "hang_management_writes": Kind("management", 1, 20),
    "cut_management_replies": Kind("management", 2, 10),
    "answer_5xx": Kind("management", 2, 10),
    "partition_operators_from_broker": Kind("management", 1, 20),
    "rotate_password": Kind("password", 2, 10),
}


class Faults:
    def __init__(self, run, *, plane, cluster, operators, tenants, management, amqp):
        self._run, self._plane, self._cluster = run, plane, cluster
        self._operators, self._tenants = operators, tenants
        self._management, self._amqp = management, amqp

    def play(self, count, seconds):
        """Start `count` faults, evenly spread over `seconds`, and return when the last is repaired."""
        random, began = self._run.random("faults"), time.monotonic()
        cards, deck = [name for name, kind in KINDS.items() for _ in range(kind.weight)], []
        schedules = {}
        for number in range(1, count + 1):
            # A shuffled deck, so that a short run too meets many kinds.
            deck = deck or random.sample(cards, len(cards))
            name = deck.pop()
            due, length = began + number * seconds / count, random.uniform(1, KINDS[name].longest)
            schedules.setdefault(KINDS[name].group, []).append((due, partial(self._inflict, number, name, length)))
            if number == math.ceil(count / 3):
                schedules.setdefault("operator", []).append((due, self._upgrade))
        for thread in [self._run.spawn(self._follow, schedule) for schedule in schedules.values()]:
            thread.join()

    def _follow(self, schedule):
        for due, action in schedule:
            time.sleep(max(0, due - time.monotonic()))
            action()

    def _upgrade(self):
        self._run.log("upgrading the replicas from the released commit")
        self._operators.upgrade()
        for tenant in self._tenants:
            insist(tenant.use_new_features)
        self._run.upgraded.set()

    def _inflict(self, number, name, seconds):
        with contextlib.contextmanager(getattr(self, name))(self._run.random(f"fault {number}")) as victim:
            self._run.log(f"fault {number}: {name.replace('_', ' ')} for {seconds:.0f} s {victim or ''}")
            time.sleep(seconds)
        self._run.count("faults")

    def kill_node(self, random):
        node = random.choice(self._cluster.nodes)
        node.kill()
        yield node.node
        # RabbitMQ 4.3 now and then crashes while it boots. Kubernetes would start it again.
        for _ in range(_FAILED_BOOTS):
            try:
                return node.start()
            except SandboxError:
                self._run.log(f"{node.node} failed to boot")
                self._run.count("failed boots of a node")
                node.kill()
        return node.start()

    def freeze_node(self, random):
        node = random.choice(self._cluster.nodes)
        yield from _freeze(node.server, node.node)

    def partition_node_silently(self, random):
        node = random.choice(self._cluster.nodes)
        yield from _partition(self._cluster.links_of(node), "hang", node.node)

    def partition_node_with_resets(self, random):
        node = random.choice(self._cluster.nodes)
        yield from _partition(self._cluster.links_of(node), "refuse", node.node)

    def raise_memory_alarm(self, random):
        node = random.choice(self._cluster.nodes)
        node.ctl("set_vm_memory_high_watermark", "0.0001")
        yield node.node
        node.ctl("set_vm_memory_high_watermark", "0.6")

    def kill_leader(self, _):
        leader = self._operators.leader()
        self._operators.held_down.add(leader)
        leader.kill()
        yield
        self._operators.held_down.discard(leader)

    def freeze_leader(self, _):
        yield from _freeze(self._operators.leader().process)

    def partition_leader_from_apiserver(self, _):
        yield from _partition([self._operators.apiserver_links[self._operators.leader()]], "hang")

    def kill_apiserver(self, _):
        self._plane.stop_apiserver()
        yield
        self._plane.start_apiserver()

    def freeze_apiserver(self, _):
        yield from _freeze(self._plane.apiserver)

    def drop_watches_silently(self, _):
        for link in self._operators.apiserver_links.values():
            link.drop_silently()
        yield

    def slow_management_replies(self, random):
        with self._management.delay(random.uniform(0.5, 5)):
            yield

    def hang_management_writes(self, _):
        with self._management.hang(method="PUT|POST|DELETE"):
            yield

    def cut_management_replies(self, random):
        method = random.choice(["GET", "PUT|POST|DELETE"])
        with self._management.cut(method=method):
            yield method

    def answer_5xx(self, random):
        status, path = random.choice([500, 502, 503]), random.choice(["", "/queues", "/policies", "/bindings"])
        with self._management.reply(status, path=path):
            yield f"{status} {path}"

    def partition_operators_from_broker(self, _):
        with self._management.hang():
            yield from _partition([self._amqp], "hang")

    def rotate_password(self, random):
        for tenant in self._tenants:
            insist(lambda tenant=tenant: tenant.change_password(random.choice(self._cluster.nodes)))
        self._amqp.cut()
        yield
        for tenant in self._tenants:
            insist(tenant.publish_password)


def _freeze(process, name=None):
    process.signal(signal.SIGSTOP)
    yield name
    process.signal(signal.SIGCONT)


def _partition(links, manner, name=None):
    for link in links:
        getattr(link, manner)()
    yield name
    for link in links:
        link.heal()
