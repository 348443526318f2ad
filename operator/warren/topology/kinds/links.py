"""What shovels and federation upstreams share: each is a runtime parameter with URIs, which RabbitMQ then connects to.

RabbitMQ repeats URIs in its errors, in several encodings. So its words are never passed on once a Secret is involved:
they are only searched for known causes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.links import LinkSpec, UriRef
from warren.api.resource import Problem, Resource
from warren.api.units import milliseconds
from warren.topology.kinds import uris
from warren.topology.kinds.amqp_tables import table_problems
from warren.topology.model.desired import DesiredObject, Obstacle
from warren.topology.model.objects import Key, Snapshot, canonical
from warren.topology.model.steps import Step, Write

SHOVEL, UPSTREAM = "shovel", "federation upstream"
NAMESAKE = "upstream of another vhost"
"""One whose exchange links drop their buffers at a restart, which a write of any upstream of its name causes."""
CLEANUP_MODE = "resource-cleanup-mode"

_CAUSES = {
    r"inequivalent": "its queue exists with other arguments. Restore those settings, or empty and delete that queue",
    r"auth_failure|login was refused": "the login was refused. Check the user and password in the URI",
    r"not_allowed|vhost .* not found": "the vhost is missing or closed to that user. Check the URI",
    r"access.refused": "access was refused. Check the login, and its permissions on the queue or exchange",
    r"not_found|missing_queue|does not exist": "a queue or exchange does not exist. Create it, or correct the name",
    r"set up topology": "it cannot use a queue or exchange. Check that both ends exist, and the login's permissions",
    r"connect to source": "it cannot connect to its source. Check that URI's address, login and vhost",
    r"connect to destination": "it cannot connect to its destination. Check that URI's address, login and vhost",
    r"nxdomain|unknown_host": "the host name is unknown. Check the URI",
    r"tls_alert|handshake": "the TLS handshake failed. Check the scheme and the certificates",
    r"econnrefused|timeout|timedout|unreach": "the other broker cannot be reached. Check the URI and the network",
}


def cause(words: object) -> str:
    """Why a link does not run, and the remedy, from what RabbitMQ says of it."""
    known = (meaning for pattern, meaning in _CAUSES.items() if re.search(pattern, str(words), re.IGNORECASE))
    return next(known, "RabbitMQ does not tell why. Check the URIs, that both ends exist, and RabbitMQ's log")


@dataclass(frozen=True)
class Link:
    vhost: str
    value: Json = field(repr=False)
    states: tuple[str | None, ...] | None = None
    """For each connection that RabbitMQ lists, why it is down, or None if it runs. None if it does not tell."""
    stopped: frozenset[str] = frozenset()
    """What those of its connections serve that have failed, and are not starting again yet."""
    starting: frozenset[str] = frozenset()
    """What those serve that are starting."""
    serving: frozenset[str] | None = None
    """What all of them serve. None if RabbitMQ does not tell."""

    def may_run(self, serves: str = "") -> bool:
        """RabbitMQ 3.13 does not list a shovel that is down."""
        return serves not in self.stopped and (bool(serves) or self.states != ())

    @property
    def keeps_buffer(self) -> bool:
        """Whether an upstream's links leave their queues there when they stop."""
        return self.value.get(CLEANUP_MODE) == "never"

    def changed_buffer_arguments(self, value: Json) -> list[str]:
        """The keys of an upstream that become arguments of its links' queues there, and differ in that value."""
        return [key for key in ("expires", "message-ttl", "queue-type") if self.value.get(key) != value.get(key)]


class LinkReport(NamedTuple):
    """What one node says of one connection. An upstream has a connection for each queue or exchange it `serves`."""

    name: str
    fault: str | None
    has_failed: bool
    serves: str = ""


def parse_links(rows: list[Json], reports: Iterable[LinkReport] | None) -> dict[str, Link]:
    """A node that a link has left may list it as down for good, so it runs if any node says so."""
    by_name: defaultdict[str, dict[str, LinkReport]] = defaultdict(dict)
    for report in sorted(reports or (), key=lambda each: (each.fault is not None, each.has_failed)):
        by_name[report.name].setdefault(report.serves, report)

    def link(row: Json) -> Link:
        told = by_name[row["name"]].values()
        states = None if reports is None else tuple(each.fault for each in told)
        stopped = frozenset(each.serves for each in told if each.has_failed)
        starting = frozenset(each.serves for each in told if each.fault and not each.has_failed)
        serving = None if reports is None else frozenset(by_name[row["name"]])
        return Link(row["vhost"], dict(row["value"]), states, stopped, starting, serving)

    return {row["name"]: link(row) for row in rows}


def _comparable(value: Json) -> str:
    """RabbitMQ takes a URI and a list of one alike. Writing one for the other would restart the link."""
    return canonical({k: [v] if k.endswith("uri") and isinstance(v, str) else v for k, v in value.items()})


@dataclass(frozen=True)
class DesiredLink(DesiredObject):
    """Its `secret_refs` are labelled with the keys of the parameter that they fill."""

    name: str
    vhost: str
    value: Json
    """Without the URIs that come from Secrets."""
    of_tenant: bool

    noun: ClassVar[str]
    component: ClassVar[str]
    plugin: ClassVar[str]

    @property
    def key(self) -> Key:
        return Key(self.noun, self.name)

    def secret_fault(self, secrets: Mapping[str, str]) -> Verdict | None:
        for label, text in secrets.items():
            name, key = (self.secret_refs or {})[label]
            source = f"key {key!r} of Secret {name!r}"
            if fault := uris.malformed(text):
                return Verdict(Reason.INVALID, f"The {source} {fault}.")
            if self.of_tenant and (fault := uris.forbidden_to_tenants(text)):
                return Verdict(Reason.NOT_ALLOWED, f"Outside the Broker's namespace, the {source} {fault}.")
        return None

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        """An unknown URI is taken as right."""
        found: Link | None = snapshot.objects.get(self.key)
        value = dict(self.value)
        for label in self.secret_refs or ():
            given = uris.split(secrets[label]) if label in secrets else found and found.value.get(label)
            value[label] = given[0] if isinstance(given, list) and len(given) == 1 else given
        if found is None or _comparable(found.value) != _comparable(value):
            yield self._write(f"{'update and restart' if found else 'create'} {self.key}", value)

    def _write(self, what: str, value: Json) -> Write:
        return Write(self.key, what, self._path, {"value": value}, Link(self.vhost, value), refusal=self._refusal)

    def is_on_broker_as(self, value: Json, snapshot: Snapshot, secrets: Mapping[str, str]) -> bool:
        """Whether the broker has this link, with that value in place of its own."""
        return not any(DesiredLink.writes(replace(self, value=value), snapshot, secrets))

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        return Write(self.key, f"delete {self.key}", self._path, refusal=self._refusal)

    def faults(self, snapshot: Snapshot) -> Iterator[Verdict]:
        found: Link | None = snapshot.objects.get(self.key)
        if found is None or found.states is None:
            return
        down = sorted(filter(None, found.states))
        if down or (not found.states and self.should_run(snapshot)):
            yield Verdict(Reason.LINK_DOWN, f"The {self.key} is not running: {down[0] if down else cause('')}.")

    def should_run(self, snapshot: Snapshot) -> bool:
        return True

    @property
    def _path(self) -> tuple[str, ...]:
        return "parameters", self.component, self.vhost, self.name

    def _refusal(self, verdict: Verdict) -> Verdict:
        words = verdict.message
        if f"component {self.component} not found" in words:
            remedy = f"Enable it on every node, together with {self.plugin}_management."
            return Verdict(Reason.UNSUPPORTED, f"A {self.noun} needs the plugin {self.plugin}. {remedy}")
        if not self.secret_refs:
            return verdict
        if verdict.reason is not Reason.REJECTED:
            return Verdict(verdict.reason, f"RabbitMQ failed to write {self.key}. Warren tries again; check its log.")
        named = [
            key for key in (*self.value, *self.secret_refs) if re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", words)
        ]
        suspects = "a URI" if "valid URI" in words else ", ".join(named) or "the URIs and extra"
        withheld = "Its reason may hold a password, and is in its own log"
        return Verdict(Reason.REJECTED, f"RabbitMQ refused to write {self.key}. {withheld}. Check {suspects}.")


def is_tenant(resource: Resource[Any]) -> bool:
    return resource.broker is not None and resource.broker.namespace != resource.namespace


def secret_refs(refs: Mapping[str, UriRef | None]) -> dict[str, tuple[str, str]] | None:
    return {label: (ref.name, ref.key) for label, ref in refs.items() if ref} or None


def parameter(spec: LinkSpec, keys: Json) -> Json:
    """The parameter's value, from the keys that are particular to the kind. None leaves a key out."""
    delay = spec.reconnect_delay and -(-milliseconds(spec.reconnect_delay) // 1000)
    given = {"ack-mode": spec.ack_mode, "reconnect-delay": delay, **keys}
    return {**(spec.extra or {}), **{key: value for key, value in given.items() if value is not None}}


def extra_problems(spec: LinkSpec, fields: Mapping[str, str]) -> Iterator[Problem]:
    """`fields` names the field of each key that is particular to the kind."""
    fields = {"ack-mode": "ackMode", "reconnect-delay": "reconnectDelay", "prefetch-count": "prefetch", **fields}
    yield from table_problems(("spec", "extra"), spec.extra or {})
    for key in spec.extra or ():
        if key.lower().endswith("uri"):
            yield Problem(("spec", "extra", key), "a URI holds a password: put it into a Secret, and use uriSecretRef")
        elif key in fields:
            yield Problem(("spec", "extra", key), f"has a field of its own: use {fields[key]}")
