"""The depths of the queues in one vhost: one totals request and one AMQP connection serve all its Workers."""

import contextlib
import logging
import math
from collections.abc import Callable
from typing import NamedTuple

from warren import clock
from warren.api import versions
from warren.api.conditions import Reason, Verdict
from warren.broker.amqp import Amqp, Count
from warren.broker.depth import Listed, PolicyKeys, read_listed, read_names, read_policy_keys
from warren.broker.errors import BrokerError, NotFound, Refused
from warren.broker.probe import Probe
from warren.operations.brokers import Brokers, Connection
from warren.scaling.observation import Activity, Sample, VhostId
from warren.scaling.probe_intervals import TICK, Intervals, RoundRobin

log = logging.getLogger(__name__)

TOTALS_DEADLINE = 10.0
# Older totals count as unknown.
TOTALS_MAX_AGE = 10.0
# By this age, the totals have caught up with a probe.
PROBE_MAX_AGE = 6.0
NAMES_MAX_AGE = 5.0
ALL_NAMES_MAX_AGE = 60.0
REFUSAL_MAX_AGE = 30.0
POLICIES_MAX_AGE = 10.0
# A connection that recovers in fewer attempts is not reported.
FAILURES_TO_REPORT = 3
UNPROBED_PAUSE = 2.0
LONGEST_PAUSE = 4.0
_NOTHING = Count(0, 0)


class Listing(NamedTuple):
    """The queues of a vhost that have a backlog, so all but streams."""

    names: frozenset[str] = frozenset()
    current: bool = False
    problem: Verdict | None = None
    expiring: frozenset[str] = frozenset()


def stream_refusal(name: str) -> Verdict:
    return Verdict(
        Reason.INVALID,
        f"Queue {name!r} is a stream, which keeps messages after they are read and so has no backlog. "
        "Name it in streams instead.",
    )


class QueueStats:
    """`changed` is called with the name of each followed queue whose readings have changed."""

    def __init__(self, vhost: VhostId, brokers: Brokers, changed: Callable[[str], None]) -> None:
        self.vhost = vhost
        self._brokers = brokers
        self._changed = changed
        self.at_zero: set[str] = set()
        """The followed queues that have a Worker at zero."""
        self.running: set[str] = set()
        self.unprobed: set[str] = set()
        """The followed queues for which the totals must do."""
        self.searched = False
        """Whether a pattern needs the names of all queues."""
        self._names: frozenset[str] | None = None
        self._expiring = frozenset[str]()
        self._policy_keys: tuple[PolicyKeys, float] = {}, -math.inf
        self._listed: dict[str, Listed | None] = {}
        self._leaderless: dict[str, bool] = {}
        self._read_at = self._names_read_at = 0.0
        self._failure: Verdict | None = None
        self._connected = False
        self._probe: Probe | None = None
        self._probe_failures = 0
        self._probe_error = ""
        self._counts: dict[str, tuple[Count, float]] = {}
        self._refused: dict[str, tuple[str, float]] = {}
        self._round_robins = RoundRobin(), RoundRobin()

    @property
    def followed(self) -> set[str]:
        return self.at_zero | self.running | self.unprobed

    @property
    def probing(self) -> bool:
        return self._probe is not None

    @property
    def is_idle(self) -> bool:
        """Whether all Workers are at zero, and the probe would be the first to tell of anything that concerns them."""
        if self.running or self.unprobed or self.searched or self._failure or self._refused or not self.probing:
            return False
        return all(self._is_empty_and_unused(name) for name in self.at_zero)

    def _is_empty_and_unused(self, name: str) -> bool:
        listed, (count, _) = self._listed.get(name), self._counts.get(name, (None, 0.0))
        return bool(listed and listed.totals and not listed.totals.messages and count == _NOTHING)

    def listing(self, now: float) -> Listing:
        connection = self._brokers.get(self.vhost.broker)
        problem = self._failure if isinstance(connection, Connection) else connection
        current = self._names is not None and self._connected and not problem and now - self._read_at <= TOTALS_MAX_AGE
        return Listing(self._names or frozenset(), current, problem, self._expiring)

    def sample(self, name: str, now: float, activity: Activity | None) -> Sample:
        count, answered_at = self._counts.get(name, (None, now))
        probe_only = Sample(probed=count, probe_age=now - answered_at)
        connection = self._brokers.get(self.vhost.broker)
        if not isinstance(connection, Connection):
            return probe_only._replace(problem=connection)
        if not self._connected:
            return probe_only
        if self._failure or name not in self._listed:
            return probe_only._replace(problem=self._failure)
        listed = self._listed[name]
        if listed is None or listed.totals is None or now - self._read_at > TOTALS_MAX_AGE:
            return probe_only._replace(problem=self._why_unknown(name, listed))
        probe_error = self._probe_error if self._probe_failures >= FAILURES_TO_REPORT else None
        probe_error = self._refused[name][0] if name in self._refused else probe_error
        return probe_only._replace(
            totals=listed.totals,
            type=listed.type,
            read_at=self._read_at,
            probe_error=probe_error,
            single_active_consumer=listed.single_active_consumer,
            policy_timeout=listed.consumer_timeout,
            activity=activity,
            federated=listed.federated,
        )

    def _why_unknown(self, name: str, listed: Listed | None) -> Verdict:
        if listed is None and not self._leaderless.get(name):
            return Verdict(
                Reason.WAITING, f"Queue {name!r} does not exist in {self.vhost} yet. If it has a Queue, that says why."
            )
        if listed is None or not listed.in_service:
            state = f"is {listed.state}" if listed else "has no leader"
            return depth_unknown(f"Queue {name!r} {state}", "Check RabbitMQ's nodes.")
        if listed.type == "stream":
            return stream_refusal(name)
        if listed.totals is None:
            return depth_unknown(f"RabbitMQ lists queue {name!r} without message counts", "Check it and any proxy.")
        return depth_unknown("RabbitMQ's management API is slow to answer", "Check its load.")

    async def read_totals(self) -> None:
        connection = self._brokers.get(self.vhost.broker)
        started, before = clock.monotonic(), (self._listed, self._failure)
        if isinstance(connection, Connection):
            try:
                self._listed, self._failure = await self._list(connection), None
            except NotFound:
                message = f"The {self.vhost} does not exist, or its user has no permissions there. Add what is missing."
                self._listed, self._failure = {}, Verdict(Reason.WAITING, message)
            except BrokerError as error:
                self._brokers.recheck(self.vhost.broker, error)
                self._failure = depth_unknown(f"The queues in {self.vhost} cannot be listed", str(error))
        all_changed = (
            not self._connected or self._failure != before[1] or clock.monotonic() - self._read_at > TOTALS_MAX_AGE
        )
        self._connected, self._read_at = isinstance(connection, Connection), started
        self._counts = {name: seen for name, seen in self._counts.items() if started - seen[1] < PROBE_MAX_AGE}
        self._refused = {name: seen for name, seen in self._refused.items() if name in self._listed}
        for name in self.followed:
            if self._connected and (all_changed or name not in before[0] or before[0][name] != self._listed.get(name)):
                self._changed(name)

    async def _list(self, connection: Connection) -> dict[str, Listed | None]:
        # Taken before the request, because the reply may predate a queue that is followed from now on.
        followed = self.followed
        keys = await self._read_policy_keys(connection)
        listed = await read_listed(connection.management, self.vhost.name, TOTALS_DEADLINE, keys)
        absent = (followed | (self._names or set())) - listed.keys()
        age = clock.monotonic() - self._names_read_at
        if (
            absent - self._leaderless.keys()
            or (absent and age > NAMES_MAX_AGE)
            or (self.searched and (self._names is None or age > ALL_NAMES_MAX_AGE))
        ):
            names = await read_names(connection.management, self.vhost.name, TOTALS_DEADLINE)
            absent |= names - listed.keys() if self.searched else set()
            self._leaderless, self._names_read_at = {name: name in names for name in absent}, clock.monotonic()
        self._leaderless = {name: self._leaderless[name] for name in absent}
        if not self.searched:
            self._names = None
            return {name: listed.get(name) for name in followed}
        found = {name for name, queue in listed.items() if queue.type != "stream"}
        found.update(name for name, exists in self._leaderless.items() if exists)
        if frozenset(found) != self._names:
            self._names = frozenset(found)
        self._expiring = frozenset(name for name, queue in listed.items() if queue.expires)
        return {name: listed.get(name) for name in followed | found}

    async def _read_policy_keys(self, connection: Connection) -> PolicyKeys:
        if clock.monotonic() - self._policy_keys[1] <= POLICIES_MAX_AGE:
            return self._policy_keys[0]
        in_effect = versions.LISTS_POLICY_IN_EFFECT.include(connection.identity.version)
        unread = [each for each in self._listed.values() if each and (each.type == "classic" or not in_effect)]
        # An operator policy can make a queue expire too, which matters to patterns.
        if not any(each.has_policy or self.searched for each in unread):
            return {}
        self._policy_keys = self._policy_keys[0], clock.monotonic()
        with contextlib.suppress(Refused):  # A user that may only monitor still has its Workers scaled.
            keys = await read_policy_keys(connection.management, self.vhost.name, TOTALS_DEADLINE)
            self._policy_keys = keys, clock.monotonic()
        return self._policy_keys[0]

    async def probe(self, intervals: Intervals) -> float | None:
        """Probe the queues whose turn it is. Returns the seconds to pause for, or None to go on at the next tick."""
        connection = self._brokers.get(self.vhost.broker)
        # An open connection outlives a failure of the management API, so that Workers still wake.
        if self._probe and (
            self._brokers.spec(self.vhost.broker) is None
            or (isinstance(connection, Connection) and connection.endpoint != self._probe.amqp.endpoint)
        ):
            await self.close()
        now = clock.monotonic()
        at_zero, running = (
            {name for name in names if self._can_probe(name, now)} for names in (self.at_zero, self.running)
        )
        try:
            if self._probe is None:
                if not isinstance(connection, Connection) or not connection.endpoint.amqp_url:
                    self._probe_failures = 0
                    return UNPROBED_PAUSE
                if not at_zero and not running:
                    return None
                self._probe = Probe(
                    await Amqp.connect(connection.endpoint, self.vhost.name, "warren probe"), self._on_count
                )
            due = self._round_robins[0].due(at_zero, intervals.at_zero) + self._round_robins[1].due(
                running, intervals.running
            )
            await self._probe.ask(due)
        except BrokerError as error:
            await self.close()
            self._brokers.recheck(self.vhost.broker, error)
            self._probe_failures, self._probe_error = self._probe_failures + 1, str(error)
            log.debug("Cannot probe %s: %s", self.vhost, error)
            return min(LONGEST_PAUSE, TICK * 2.0 ** min(self._probe_failures - 1, 10))
        self._probe_failures = 0
        return None

    def _can_probe(self, name: str, now: float) -> bool:
        """Asking for a queue that is missing costs a channel, and for one that is down a long wait."""
        listed = self._listed.get(name)
        refused_lately = name in self._refused and now - self._refused[name][1] < REFUSAL_MAX_AGE
        return listed is not None and listed.in_service and listed.type != "stream" and not refused_lately

    def _on_count(self, name: str, answer: Count | Refused) -> None:
        before, _ = self._counts.pop(name, (None, 0.0))
        if isinstance(answer, Count):
            self._counts[name] = (answer, clock.monotonic())
            self._refused.pop(name, None)
        elif isinstance(answer, NotFound):
            self._listed = {other: listed for other, listed in self._listed.items() if other != name}
            self._names = self._names and self._names - {name}
        else:
            self._refused[name] = (f"RabbitMQ refuses a passive declare: {answer}.", clock.monotonic())
        if answer is not before and answer != before:
            self._changed(name)

    async def close(self) -> None:
        probe, self._probe = self._probe, None
        if probe:
            await probe.amqp.close()


def depth_unknown(cause: str, remedy: str) -> Verdict:
    return Verdict(Reason.DEPTH_UNKNOWN, f"{cause}, so the count will not be lowered. {remedy}")
