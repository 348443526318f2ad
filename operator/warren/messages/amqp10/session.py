"""An AMQP 1.0 connection with its one session for messages: logging in, frames, and attaching links."""

import asyncio
import contextlib
import functools
import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from warren.api.endpoint import Endpoint
from warren.api.versions import RENEWS_TOKENS_OVER_AMQP_1_0
from warren.broker import tokens
from warren.broker.amqp import CLOSE_SECONDS
from warren.broker.errors import BrokerError, NotFound, Refused, Unauthorized, Unreachable
from warren.broker.tls import ssl_context
from warren.messages.amqp10 import codec
from warren.messages.amqp10.codec import NULL, uint

CALL_SECONDS = 60.0
_FRAME = struct.Struct(">IBBH")  # Size, where the body starts in words, whether it is SASL, channel.
_WINDOW = 2**31 - 1
# Without a limit, RabbitMQ sends a message as one frame, which would be copied again for each piece that arrives.
_LARGEST_FRAME = 2**17
_MOST_FIELDS = 14
_SOURCE, _TARGET = 0x28, 0x29
_PROPERTIES, _VALUE = 0x73, 0x77
_TOKEN_CHANNEL = 1
_ERRORS = {"amqp:unauthorized-access": Unauthorized, "amqp:not-found": NotFound, "amqp:resource-deleted": NotFound}


class Frame(IntEnum):
    OPEN = 0x10
    BEGIN = 0x11
    ATTACH = 0x12
    FLOW = 0x13
    TRANSFER = 0x14
    DISPOSITION = 0x15
    DETACH = 0x16
    END = 0x17
    CLOSE = 0x18
    SASL_MECHANISMS = 0x40
    SASL_INIT = 0x41
    SASL_OUTCOME = 0x44


class Crashed(Refused):
    """RabbitMQ ended the session with an error of its own."""


class Address(NamedTuple):
    """A vhost of a RabbitMQ that speaks AMQP 1.0 without a plugin."""

    endpoint: Endpoint
    vhost: str
    version: tuple[int, ...]


@dataclass
class Link:
    handle: int
    attached: bool = False
    delivery_count: int = 0
    credit: int = 0
    max_message_size: int = 0
    """0 if there is no limit."""


def _distance(ahead: int, behind: int) -> int:
    """Between two counters that wrap around."""
    return (ahead - behind + 2**31) % 2**32 - 2**31


class Session(asyncio.Protocol):
    """Made by `open`. After a failure every wait raises it, and RabbitMQ requeues what was not settled."""

    _transport: asyncio.Transport

    def __init__(self, address: Address, on_failure: Callable[[BrokerError], None]) -> None:
        self.address = address
        self.failure: BrokerError | None = None
        self._on_failure = on_failure
        self._buffer = b""
        self._changed = asyncio.Event()
        self._seen: set[int | str] = set()
        self._links: dict[int, Link] = {}
        self._heartbeat: asyncio.TimerHandle | None = None
        self._renewing: asyncio.Task[None] | None = None
        self._next_incoming = self._next_outgoing = 0
        self._max_frame = 512
        self._window = 0
        """How many more transfer frames RabbitMQ takes."""

    async def open(self, purpose: str) -> Self:
        endpoint, url = self.address.endpoint, urlsplit(self.address.endpoint.amqp_url or "")
        secure = url.scheme == "amqps"
        token = await tokens.current(endpoint.oauth2) if endpoint.oauth2 else None
        connecting = asyncio.get_running_loop().create_connection(
            lambda: self,
            url.hostname or "",
            url.port or (5671 if secure else 5672),
            ssl=ssl_context(endpoint) if secure else None,
            server_hostname=(endpoint.server_name or url.hostname) if secure else None,
        )
        try:
            self._transport, _ = await asyncio.wait_for(connecting, CALL_SECONDS)
        except OSError:
            raise Unreachable(
                f"Cannot reach {endpoint.amqp_url} over AMQP 1.0. Check that RabbitMQ is running."
            ) from None
        try:
            self._transport.write(b"AMQP\3\1\0\0")
            await self.until(lambda: Frame.SASL_MECHANISMS in self._seen)
            login = f"\0{endpoint.username}\0{token.value if token else endpoint.password}".encode()
            self._write(Frame.SASL_INIT, codec.symbol("PLAIN"), codec.binary(login))
            await self.until(lambda: Frame.SASL_OUTCOME in self._seen)
            self._transport.write(b"AMQP\0\1\0\0")
            hostname = codec.string(f"vhost:{self.address.vhost}")
            self._write(Frame.OPEN, codec.string(purpose), hostname, uint(_LARGEST_FRAME))
            await self.until(lambda: Frame.OPEN in self._seen)
            self._write(Frame.BEGIN, NULL, uint(0), uint(_WINDOW), uint(_WINDOW))
            await self.until(lambda: Frame.BEGIN in self._seen)
        except BaseException:
            self._transport.abort()
            raise
        if endpoint.oauth2 and token and RENEWS_TOKENS_OVER_AMQP_1_0.include(self.address.version):
            self._renewing = tokens.keep_renewing(endpoint.oauth2, token, self._update_token)
        return self

    def _update_token(self, token: str) -> None:
        """RabbitMQ's `PUT /auth/tokens`, in a short session of its own, so that no count of the messages' changes.

        The replies need no reading: RabbitMQ closes the connection if it does not take the token.
        """
        write = functools.partial(self._write, channel=_TOKEN_CHANNEL)
        name, node, settled = codec.string("token"), codec.list_of([codec.string("/management")]), codec.ubyte(1)
        ends = codec.described(_SOURCE, node), codec.described(_TARGET, node)
        paired = codec.map_of({codec.symbol("paired"): codec.TRUE})
        request = [codec.string("token"), NULL, *map(codec.string, ("/auth/tokens", "PUT", "$me"))]
        body = codec.described(_PROPERTIES, codec.list_of(request)) + codec.described(
            _VALUE, codec.binary(token.encode())
        )
        write(Frame.BEGIN, NULL, uint(0), uint(_WINDOW), uint(_WINDOW))
        for handle, role in enumerate((codec.FALSE, codec.TRUE)):
            write(
                Frame.ATTACH, name, uint(handle), role, settled, NULL, *ends, NULL, NULL, uint(0), *[NULL] * 3, paired
            )
        write(Frame.FLOW, NULL, uint(_WINDOW), uint(0), uint(_WINDOW), uint(1), uint(0), uint(1))
        write(Frame.TRANSFER, uint(0), uint(0), codec.binary(b"0"), uint(0), codec.TRUE, payload=body)
        write(Frame.END)

    async def close(self) -> None:
        self._on_failure = lambda _: None
        self._write(Frame.CLOSE)
        with contextlib.suppress(BrokerError):
            await self.until(lambda: False, CLOSE_SECONDS)
        self.abort()

    def abort(self) -> None:
        self._on_failure = lambda _: None
        self._transport.abort()

    async def until(self, condition: Callable[[], object], seconds: float | None = CALL_SECONDS) -> None:
        """Wait for the condition, as long as RabbitMQ is never silent for `seconds`."""
        while not self.failure and not condition():
            self._changed.clear()
            try:
                await asyncio.wait_for(self._changed.wait(), seconds)
            except TimeoutError:
                where = self.address.endpoint.amqp_url
                self._fail(Unreachable(f"{where} did not answer in time. Check RabbitMQ and the network."))
        if self.failure:
            raise self.failure

    async def _attach(self, address: str, *, receiving: bool, properties: bytes = NULL) -> Link:
        link = Link(next(handle for handle in range(len(self._links) + 1) if handle not in self._links))
        self._links[link.handle] = link
        source = codec.described(_SOURCE, codec.list_of([codec.string(address)] if receiving else []))
        target = codec.described(_TARGET, codec.list_of([] if receiving else [codec.string(address)]))
        name, role, unsettled = codec.string(f"warren-{link.handle}"), codec.encode(receiving), codec.ubyte(0)
        fields = name, uint(link.handle), role, unsettled, NULL, source, target, NULL, NULL, uint(0)
        self._write(Frame.ATTACH, *fields, *[NULL] * 3, properties)
        await self.until(lambda: link.attached)
        return link

    async def _detach(self, *links: Link) -> None:
        for link in links:
            self._write(Frame.DETACH, uint(link.handle), codec.TRUE)
            link.attached = False
        await self.until(lambda: not any(link.handle in self._links for link in links))

    def _write_flow(self, link: Link, *, drain: bool) -> None:
        session = uint(self._next_incoming), uint(_WINDOW), uint(self._next_outgoing), uint(_WINDOW)
        state = uint(link.handle), uint(link.delivery_count), uint(link.credit)
        self._write(Frame.FLOW, *session, *state, NULL, codec.encode(drain))

    def _write(self, frame: Frame, *fields: bytes, payload: bytes = b"", channel: int = 0) -> None:
        body = codec.described(frame, codec.list_of(fields)) + payload
        if not self._transport.is_closing():
            self._transport.write(_FRAME.pack(_FRAME.size + len(body), 2, frame is Frame.SASL_INIT, channel) + body)

    def _beat(self, seconds: float) -> None:
        self._transport.write(_FRAME.pack(_FRAME.size, 2, 0, 0))
        self._heartbeat = asyncio.get_running_loop().call_later(seconds, self._beat, seconds)

    def _fail(self, error: BrokerError) -> None:
        if not self.failure:
            self.failure = error
            self._on_failure(error)
        self._changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        if self._renewing:
            self._renewing.cancel()
        where = self.address.endpoint.amqp_url
        self._fail(Unreachable(f"The connection to {where} broke off. Check that RabbitMQ is running."))

    def data_received(self, data: bytes) -> None:
        data, start = self._buffer + data, 0
        try:
            while len(data) - start >= _FRAME.size:
                size, words, _, channel = _FRAME.unpack_from(data, start)
                if data.startswith(b"AMQP", start):
                    size = _FRAME.size
                elif size < _FRAME.size:
                    raise ValueError
                elif start + size > len(data):
                    break
                elif channel != _TOKEN_CHANNEL and (body := data[start + 4 * words : start + size]):
                    end = codec.end_of(body, 0)
                    frame, fields = codec.undescribed(body[:end])
                    self._on_frame(frame, codec.fields(fields, _MOST_FIELDS), body[end:])
                start += size
        except codec.MALFORMED:
            self._fail(Unreachable(f"{self.address.endpoint.amqp_url} does not speak AMQP 1.0. Check amqpUrl."))
            self._transport.abort()
        self._buffer = data[start:]
        self._changed.set()

    def _on_frame(self, frame: int | str, fields: list[bytes], payload: bytes) -> None:
        self._seen.add(frame)
        number = codec.scalar
        match frame:
            case Frame.TRANSFER:
                self._next_incoming += 1
                self._on_transfer(fields, payload)
            case Frame.DISPOSITION:
                self._on_disposition(fields)
            case Frame.FLOW:
                self._window = _distance((number(fields[0]) or 0) + number(fields[1]), self._next_outgoing)
                if link := self._links.get(number(fields[4])):
                    link.credit = _distance(number(fields[5]) + number(fields[6]), link.delivery_count)
                    self._on_flow(link, number(fields[5]), number(fields[6]))
            case Frame.SASL_OUTCOME if number(fields[0]):
                self._fail(Unauthorized(f"{self.address.endpoint.amqp_url} refused the login over AMQP 1.0."))
            case Frame.OPEN:
                self._max_frame = number(fields[2]) or _WINDOW
                if idle_milliseconds := number(fields[4]):
                    self._beat(idle_milliseconds / 2000)
            case Frame.BEGIN:
                self._next_incoming, self._window = number(fields[1]), number(fields[2])
            case Frame.ATTACH:  # RabbitMQ answers with the handle that it was given. A refusal has no terminus.
                link = self._links[number(fields[1])]
                link.attached = fields[6 if number(fields[2]) else 5] != NULL
                link.delivery_count, link.max_message_size = number(fields[9]) or 0, number(fields[10]) or 0
            case Frame.DETACH:
                if self._links.pop(number(fields[0])).attached or fields[2] != NULL:
                    self._fail(_error(fields[2]))
            case Frame.END | Frame.CLOSE:
                self._fail(_error(fields[0]))

    def _on_transfer(self, fields: list[bytes], payload: bytes) -> None:
        """For a receiver."""

    def _on_flow(self, link: Link, delivery_count: int, credit: int) -> None:
        """For a receiver."""

    def _on_disposition(self, fields: list[bytes]) -> None:
        """For a sender."""


def _error(encoded: bytes) -> BrokerError:
    if encoded == NULL:
        return Unreachable("RabbitMQ closed the connection. Check its log.")
    condition, description = map(codec.text, codec.fields(codec.undescribed(encoded)[1], 2)[:2])
    if condition == "amqp:internal-error":  # Its description may quote a message.
        return Crashed("RabbitMQ failed to serve a message over AMQP 1.0. Check its log.")
    return _ERRORS.get(condition, Refused)(description or condition)
