"""`python -m tests.fuzz.parsers TARGET SEED CASES` feeds one parser, under a cap on memory and on each case's CPU time.

A parser may answer or refuse. Any other exception ends the run with the case's number, and a case that takes too long
ends it with a stack trace.
"""

import asyncio
import contextlib
import faulthandler
import io
import json
import resource
import signal
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from types import SimpleNamespace
from unittest import mock

import yaml

from tests.fuzz.generate import WORDS, any_json, mutated_bytes, mutated_json
from tests.support.topology import claims_of, parsed
from warren import bounded_json
from warren.api import units
from warren.api.endpoint import Endpoint
from warren.broker import depth, identity, snapshot
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.cli.main import main
from warren.messages import headers
from warren.messages.selection import Selection
from warren.topology.kinds import accounts
from warren.topology.kinds.user import USERS
from warren.topology.kinds.vhost import VHOSTS
from warren.topology.model.objects import Entity, Key, Policy
from warren.topology.policies import matching, patterns
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import SharedPolicies

MAX_MEMORY = 2**30
MAX_CPU_SECONDS = 10

ROOT = Path(__file__).parents[2]
MANIFESTS = sorted(ROOT.glob("examples/*.yaml"))
EXPORTS = sorted(ROOT.glob("tests/topologies/*"))
BROKER = json.loads((ROOT / "tests/compatibility/released/24fe912/state.json").read_text())["rabbitmq"]
RIGHTS = {"user": "app", "vhost": "team", "configure": "", "write": ".*", "read": ".*"}
ACCOUNTS = {
    "users": [{"name": "app", "tags": ["a", "b"], "password_hash": "c2FsdA==", "hashing_algorithm": accounts.HASHING}],
    "permissions": [RIGHTS, {**RIGHTS, "vhost": "other"}],
    "topic-permissions": [{**RIGHTS, "exchange": "a"}, {**RIGHTS, "exchange": "b"}],
    "user-limits": [{"user": "app", "value": {"max-channels": 3}}],
    "vhosts": [{"name": "team", "description": "", "tags": ["a", "b"], "default_queue_type": "quorum"}],
    "vhost-limits": [{"vhost": "team", "value": {"max-queues": 3}}],
}


def files(random):
    command, samples = random.choice([("validate", MANIFESTS), ("graph", MANIFESTS), ("import", EXPORTS)])
    data = random.choice(samples).read_bytes()
    if random.random() < 0.4:
        data = mutated_bytes(random, data)
    else:
        documents = list(yaml.safe_load_all(data))
        index = random.randrange(len(documents))
        documents[index] = mutated_json(random, documents[index])
        data = "\n---\n".join(map(json.dumps, documents)).encode()
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        with (
            mock.patch.object(sys, "argv", ["warren", command, file.name]),
            contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            try:
                main()
            except SystemExit as end:
                if end.code not in (0, 1):
                    raise


def durations(random):
    pieces = [*"0123456789.-dhmsDYMkGi ", "ms", "٣", "9" * 5000, "\n"]
    text = "".join(random.choices(pieces, k=random.randrange(8)))
    with contextlib.suppress(ValueError):
        assert units.size_in_bytes(text) >= 0
    units.age_in_seconds(text)
    try:
        total = units.milliseconds(text)
    except ValueError:
        return
    assert total >= 0


def foreign_patterns(random):
    pieces = [*"ab.^$|()()*+?[]\\", "(?:", "(?!", "(?<=", "(?i)", "(?R)", r"\1", "{1000}", "{2,}", "(a|aa)+", "(*UTF)"]
    pattern = "".join(random.choices(pieces, k=random.randrange(12)))
    patterns.listed(pattern)
    matcher = matching.Matcher({"p": Policy("p", pattern, "all", 0, {})})
    for name in (random.choice(WORDS), "a" * 254 + "b", "ab"):
        found = matcher.matching(Entity(Key("queue", name), "quorum"))
        with contextlib.suppress(matching.Undecided):
            assert found or not matching.matches(pattern, name)


def death_headers(random):
    record = {"queue": "a", "reason": "rejected", "count": 2, "time": datetime.now(UTC), "routing-keys": ["k"]}
    good = {"x-death": [record], "x-last-death-queue": "a", "x-acquired-count": 1, "x-delivery-count": 3, "CC": ["c"]}
    table = mutated_json(random, good)
    table = table if isinstance(table, dict) else {headers.REPLAYS: table, "x-last-death-reason": b"\xff"}
    death = headers.death_of(table, random.choice([None, 3]))
    assert isinstance(death.reason, str) and death.replays >= 0
    selection = Selection(["rejected"], [("CC", "c")], "a")
    message = SimpleNamespace(
        exchange="x", routing_key="k", headers=table, body=b"", died=None, fields={}, text=lambda _: None
    )
    selection.matches(message), selection.is_from_source(table), headers.id_of(message), headers.deaths_of(message)
    headers.Republisher("run", "me", random.choice(list(headers.Purpose)), random.random() < 0.5).edit(message)


class Replying(Management):
    """Decodes replies as Management does, but makes them up and opens no connection."""

    def __init__(self, random):
        self.endpoint, self._random = Endpoint("http://broker.invalid", None, "", ""), random

    async def _request(self, method, path, deadline, **_):
        random, counts = self._random, {"messages": 3, "messages_ready": 1, "messages_unacknowledged": 1}
        queues = [{**each, **counts, "state": "running", "members": ["a"]} for each in BROKER["queues"]]
        reply = {
            **BROKER,
            "queues": queues,
            "bindings": [{**each, "properties_key": "~"} for each in BROKER["bindings"]],
            "operator-policies": BROKER["policies"][:1],
            "overview": {"rabbitmq_version": "4.2.5", "listeners": [{"node": "a"}]},
            "whoami": {"tags": ["monitoring"]},
            "consumers": [{"queue": {"name": "emails"}}],
            **ACCOUNTS,
        }.get(path[0], [])
        data = json.dumps(mutated_json(random, reply) if random.random() < 0.3 else reply).encode()
        if random.random() < 0.05:
            return self._interpret(method, random.choice([200, 400, 404, 503]), mutated_bytes(random, data))
        return self._interpret(method, 200, data)


def broker_replies(random):
    async def read(management):
        with contextlib.suppress(BrokerError):
            await identity.identify(management)
            await depth.read_totals(management, "/")
            await snapshot.read_consumers(management, "/")
            found = await snapshot.read_structure(management, "/")
            effects = Effects(found)
            SharedPolicies(found, "released")
            for entity in found.entities.values():
                effects.foreign(entity), effects.now(entity, "delivery-limit"), effects.now(entity, "max-age")

    asyncio.run(read(Replying(random)))
    with contextlib.suppress(ValueError):
        bounded_json.loads(mutated_bytes(random, json.dumps(any_json(random)).encode()))


def account_replies(random):
    with contextlib.suppress(BrokerError):
        found = asyncio.run(snapshot.read_snapshot(Replying(random), None, [USERS, VHOSTS]))
        user = parsed("User", "app", name="app", limits={"maxChannels": 5})
        vhost = parsed("Vhost", "team", tags=["c"], limits={"maxQueues": 5})
        for desired in claims_of([user, vhost]).staying:
            (wanted,) = desired.objects
            wanted.objection(found), wanted.status(found), list(wanted.writes(found, {"password": "p"}))


TARGETS = {
    target.__name__: target
    for target in (files, durations, foreign_patterns, death_headers, broker_replies, account_replies)
}

if __name__ == "__main__":
    target, seed, cases = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    faulthandler.register(signal.SIGVTALRM, chain=True)
    for case in range(int(cases)):
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
        try:
            TARGETS[target](Random(f"{seed}/{case}"))
        except Exception as error:
            error.add_note(f"Repeat it with {target}(Random('{seed}/{case}')).")
            raise
    print(f"{target}: {cases} cases")
