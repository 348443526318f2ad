"""Which login a User's Secret holds, and what becomes of the other one.

A User has two names on RabbitMQ, and uses them in turn. All that Warren must remember is in the Secret, and changes
in the same write as the password, so the operator may die at any step of a rotation:

1. The other login is made, with a password that only this pass knows. If the pass ends here, the next starts again.
2. The Secret changes to it, and records that the workloads have yet to be rolled.
3. They are rolled. The overlap counts from here.
4. The old login is deleted once the overlap is over and it has been seen twice with no connection.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from warren.api.base import GROUP
from warren.api.conditions import Reason, Verdict, timestamp
from warren.api.units import seconds
from warren.api.user import SECOND_LOGIN, Rotation
from warren.topology.kinds.accounts import Account

ANNOTATION = f"{GROUP}/logins"
# A client that reconnects has no connection for a moment, so one look proves nothing.
IDLE_SECONDS = 5.0
_MOST_PEERS_NAMED = 5


class Why(StrEnum):
    """Why a login is no longer the current one."""

    ROTATED = "rotated"
    UNKNOWN = "password-unknown"
    REVOKED = "revoked"


class OldLogin(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    why: Why
    since: float = Field(ge=0, lt=2**33)
    idle_since: float | None = None


class Record(BaseModel):
    """Stored in an annotation of the Secret. Times are seconds since 1970."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    issued_at: float = Field(ge=0, lt=2**33)
    request: str | None = None
    """A digest of the value of the rotate annotation that was last acted on."""
    hash_version: str | None = None
    """The resource version of the Secret from which the hash was last taken."""
    old: OldLogin | None = None
    roll: str | None = None
    """While workloads have yet to be rolled, the value that does it."""

    @classmethod
    def read(cls, annotations: Mapping[str, str]) -> Self | None:
        try:
            return cls.model_validate_json(annotations.get(ANNOTATION, ""))
        except ValidationError:
            return None

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def rolled(self, now: float) -> Self:
        return self.but(roll=None, old=self.old and OldLogin(why=self.old.why, since=now))


class Other(StrEnum):
    """What to do with the login that the Secret does not hold."""

    KEEP = "keep"
    PREPARE = "prepare"
    DELETE = "delete"


class Logins(BaseModel):
    """What one pass is to make of a User's logins. The engine carries it as the User's values from Secrets."""

    model_config = ConfigDict(frozen=True)

    username: str | None = None
    password: str | None = Field(None, repr=False)
    password_hash: str | None = Field(None, repr=False)
    """With neither this nor a password, the broker's is taken as right."""
    salt: str = ""
    other: Other = Other.KEEP
    next_password: str | None = Field(None, repr=False)
    is_new: bool = False
    """The login differs from the broker's because it was meant to, and not by drift."""
    must_roll: bool = False
    why: Why | None = None
    note: str | None = None

    def values(self) -> dict[str, str]:
        return {name: str(value) for name, value in self if value is not None}


class Stored(NamedTuple):
    """What a User's Secret holds."""

    username: str
    password: str | None
    record: Record | None


class Given(NamedTuple):
    """What a spec says of the password: the password, its hash, or with neither, that there is none."""

    password: str | None = None
    password_hash: str | None = None
    hash_version: str | None = None


@dataclass(frozen=True)
class Situation:
    name: str
    now: float
    fresh_password: str = field(repr=False)
    account: Account = field(default_factory=dict)
    peers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Who is connected with each login. It matters only while there are two."""
    stored: Stored | None = field(default=None, repr=False)
    had_secret: bool = False
    """Whether Warren has written the Secret for this very resource, and not for one that it was restored from."""
    given: Given | None = field(default=None, repr=False)
    rotation: Rotation = field(default_factory=Rotation)
    request: str | None = None
    prepared: str | None = field(default=None, repr=False)
    """The password of the other login, once this pass has seen that one in effect."""
    is_successor: bool = False
    """During a rename the older resource decides, and this one follows."""

    def other(self, login: str) -> str:
        return self.name + SECOND_LOGIN if login == self.name else self.name


class _Choice(NamedTuple):
    username: str
    password: str | None
    why: Why = Why.ROTATED


def _current(s: Situation) -> _Choice | Verdict:
    names = s.name, s.other(s.name)
    if s.given:
        return _Choice(s.name, s.given.password)
    if s.stored and s.stored.password:
        username = s.stored.username if s.stored.username in names else s.name
        found = s.account.get(username)
        if s.had_secret or not (found and found.password_hash) or found.accepts(s.stored.password):
            return _Choice(username, s.stored.password)
    if s.is_successor:
        return Verdict(Reason.WAITING, "The User that this one follows has no Secret with the password yet.")
    if s.stored is None and s.had_secret:
        return _Choice(s.name, s.fresh_password, Why.REVOKED)
    # Clients may have a password that Warren does not know, so the new one goes to a login that they cannot be using.
    unused = [name for name in names if not (name in s.account and s.account[name].password_hash)]
    idle = [name for name in reversed(names) if not s.peers.get(name)]
    if free := unused or idle:
        return _Choice(free[0], s.fresh_password, Why.UNKNOWN)
    return Verdict(
        Reason.WAITING,
        f"Clients are connected as {names[0]!r} and as {names[1]!r}, and Warren knows neither password. "
        "Restore this User's Secret, or close the connections of one of the two, which then gets a new password.",
    )


def decide(s: Situation) -> tuple[Logins, Record] | Verdict:
    choice = _current(s)
    if isinstance(choice, Verdict):
        return choice
    username, password, why = choice
    request = s.request and hashlib.sha256(s.request.encode()).hexdigest()[:16]
    record = (s.stored and s.stored.record) or Record(issued_at=s.now, request=request)
    hash_version = s.given and s.given.hash_version
    is_new = not s.stored or s.stored[:2] != (username, password) or record.hash_version != hash_version
    if is_new:
        record = record.but(issued_at=s.now, request=request, hash_version=hash_version, old=None)
    elif s.given:
        record = record.but(request=request)
    other = s.other(username)
    if other not in s.account:
        record = record.but(old=None)

    is_scheduled = s.rotation.every is not None and s.now >= record.issued_at + seconds(s.rotation.every)
    is_due = not (s.given or s.is_successor) and (is_scheduled or request not in (None, record.request))
    rotates = is_due and not (record.old or record.roll or s.peers.get(other))
    if rotates and s.prepared:
        username, password, other, rotates, is_due = other, s.prepared, username, False, False
        record = record.but(issued_at=s.now, request=request)
    if other in s.account and not rotates:
        record = record.but(old=_watched(s, record.old or OldLogin(why=why, since=s.now), other, bool(record.roll)))

    old = record.old
    is_over = old and (old.why is Why.REVOKED or (old.idle_since and s.now >= old.idle_since + IDLE_SECONDS))
    logins = Logins(
        username=username,
        password=password,
        password_hash=s.given and s.given.password_hash,
        other=Other.PREPARE if rotates else Other.DELETE if is_over else Other.KEEP,
        next_password=s.fresh_password if rotates else None,
        is_new=is_new,
        why=old and old.why,
        note=old and _note(s, old, other, is_due),
    )
    return logins, record


def _watched(s: Situation, old: OldLogin, name: str, must_roll: bool) -> OldLogin:
    is_idle = not must_roll and s.now >= old.since + seconds(s.rotation.overlap) and not s.peers.get(name)
    return old.model_copy(update={"idle_since": (old.idle_since or s.now) if is_idle else None})


def _note(s: Situation, old: OldLogin, name: str, is_due: bool) -> str:
    until, peers = old.since + seconds(s.rotation.overlap), sorted(set(s.peers.get(name, ())))
    note = f"The old login {name!r} stays until "
    note += f"{timestamp(until)}, and then until it has no connection." if s.now < until else "it has no connection."
    if peers:
        more = f" and {len(peers) - _MOST_PEERS_NAMED} more" if len(peers) > _MOST_PEERS_NAMED else ""
        note += f" It is still used by {', '.join(peers[:_MOST_PEERS_NAMED])}{more}."
    return note + (" The next rotation waits for that." if is_due else "")
