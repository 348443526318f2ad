"""An AMQP connection for asyncio: pika's callbacks as awaitables, with deadlines and our own errors."""

import asyncio
import contextlib
import copy
import ssl
import struct
from collections.abc import Callable, Iterator
from typing import Any, Self
from urllib.parse import urlsplit

import pika
from pika import exceptions
from pika.adapters.asyncio_connection import AsyncioConnection
from pika.channel import Channel as PikaChannel

from warren import __version__, clock
from warren.api.endpoint import Endpoint
from warren.broker import tokens
from warren.broker.errors import BrokerError, NotFound, Refused, Unauthorized, Unreachable
from warren.broker.grants import missing_grant
from warren.broker.tls import ssl_context, tls_failure
from warren.scaling.observation import Count as Count

CONNECT_SECONDS = 10.0
CALL_SECONDS = 10.0
# RabbitMQ waits this long for a quorum queue's counts, and then says that both are 0.
_COUNT_SECONDS = 0.25
_MOST_COUNTS = 3
CLOSE_SECONDS = 1.0
HEARTBEAT_SECONDS = 30
# The most that RabbitMQ can be set to take. pika closes the connection on a message above its own limit.
LARGEST_MESSAGE = 512 * 2**20
# A method frame's type, channel and size, and then its class and method. The counts end the frame.
_FRAME_START = struct.Struct(">BHII")
_DECLARE_OK = pika.spec.Queue.DeclareOk.INDEX
_COUNTS = struct.Struct(">IIx")
_FRAME_OVERHEAD = 8
# RabbitMQ hangs up on a login whose frame is over initial_frame_max: 4,096 bytes by default, and 8,192 from 4.1.
_LONG_TOKEN = 3500


class _Connection(AsyncioConnection):
    """pika has no public way to write frames of our own, nor to leave a peer that does not answer a close."""

    on_count: Callable[[int, int, int], None] | None = None

    def _on_data_available(self, data_in: bytes) -> None:
        """Decode the replies to passive declares here. pika takes ten times as long, and there are thousands."""
        offset = 0
        if self.on_count and not self._processing_frame_buffer:
            data_in = bytes(self._frame_buffer) + data_in
            self._frame_buffer.clear()
            while len(data_in) - offset >= _FRAME_START.size:
                kind, channel, size, method = _FRAME_START.unpack_from(data_in, offset)
                end = offset + size + _FRAME_OVERHEAD
                if kind != pika.spec.FRAME_METHOD or method != _DECLARE_OK or end > len(data_in):
                    break
                self.on_count(channel, *_COUNTS.unpack_from(data_in, end - _COUNTS.size))
                offset = end
            self.bytes_received += offset
        if offset < len(data_in):
            super()._on_data_available(data_in[offset:])

    def send(self, frames: bytes) -> None:
        self._adapter_emit_data(frames)

    def forget_callbacks(self, _: object) -> None:
        """They would keep a closed connection, with its TLS context and its users, in a reference cycle."""
        self.callbacks.clear()
        self.on_count = None

    def drop(self) -> None:
        if not self.is_closed:
            self._terminate_stream(exceptions.StreamLostError("dropped"))


class Channel:
    """`raw` is pika's channel; `closed` resolves to the error that tells why it closed."""

    def __init__(self, amqp: "Amqp", raw: PikaChannel) -> None:
        self._amqp = amqp
        self.raw = raw
        self.closed: asyncio.Future[BrokerError] = asyncio.get_running_loop().create_future()
        raw.add_on_close_callback(lambda _, reason: _resolve(self.closed, amqp.explain(reason)))

    async def call(self, start: Callable[[Callable[[Any], None]], object], deadline: float = CALL_SECONDS) -> Any:
        """Await one of pika's calls: `await channel.call(lambda done: channel.raw.basic_qos(callback=done))`."""
        reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        if not self.closed.done():
            start(lambda value: _resolve(reply, value))
        return await self._amqp.wait(reply, self.closed, deadline)

    def close(self) -> None:
        if self.raw.is_open or self.raw.is_opening:
            self.raw.close()


class Amqp:
    """Made by `connect`. It does not reconnect: once `closed` is done, make another."""

    def __init__(self, endpoint: Endpoint, vhost: str, purpose: str, password: str) -> None:
        loop = asyncio.get_running_loop()
        self.endpoint = endpoint
        self._vhost = vhost
        self._token_length = len(password) if endpoint.oauth2 else 0
        self._opened: asyncio.Future[None] = loop.create_future()
        self.closed: asyncio.Future[BrokerError] = loop.create_future()
        self._connection = _Connection(
            _parameters(endpoint, vhost, purpose, password),
            on_open_callback=lambda _: _resolve(self._opened, None),
            on_open_error_callback=lambda _, reason: _resolve(self.closed, self.explain(reason)),
            on_close_callback=lambda _, reason: _resolve(self.closed, self.explain(reason)),
            custom_ioloop=loop,
        )
        self.closed.add_done_callback(self._connection.forget_callbacks)

    @classmethod
    async def connect(cls, endpoint: Endpoint, vhost: str, purpose: str = "warren") -> Self:
        """`purpose` is the connection's name on RabbitMQ's management page."""
        client = endpoint.oauth2
        token = await tokens.current(client) if client else None
        amqp = cls(endpoint, vhost, purpose, token.value if token else endpoint.password)
        try:
            # pika's own deadline is the shorter one, and tells more.
            await amqp.wait(amqp._opened, amqp.closed, CONNECT_SECONDS + 5)
        except BaseException:
            amqp._connection.drop()
            raise
        if client and token:
            renewing = tokens.keep_renewing(client, token, amqp._update_token)
            amqp.closed.add_done_callback(lambda _: renewing.cancel())
        return amqp

    def _update_token(self, token: str) -> None:
        if self._connection.is_open:
            self._connection.update_secret(token, "the token is about to expire")

    async def close(self) -> None:
        try:
            if self._connection.is_open:
                self._connection.close()
                await asyncio.wait([self.closed], timeout=CLOSE_SECONDS)
        finally:
            self._connection.drop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def channel(self, deadline: float = CALL_SECONDS) -> Channel:
        if not self._connection.is_open:
            raise cause_of(self.closed) if self.closed.done() else self.explain(None)
        opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            channel = Channel(self, self._connection.channel(on_open_callback=lambda _: _resolve(opened, None)))
        except exceptions.NoFreeChannels:
            raise Refused("RabbitMQ allows no more channels on this connection. Raise its channel_max.") from None
        try:
            await self.wait(opened, channel.closed, deadline)
        except BaseException:
            channel.close()
            raise
        return channel

    async def count(self, queue: str, deadline: float = CALL_SECONDS) -> Count | None:
        """Ready messages and consumers at this moment, or None if the queue is missing."""
        for _ in range(_MOST_COUNTS):
            asked = clock.monotonic()
            count = await self._count_once(queue, deadline)
            if count != Count(0, 0) or clock.monotonic() - asked < _COUNT_SECONDS:
                break
        return count

    async def _count_once(self, queue: str, deadline: float) -> Count | None:
        channel = await self.channel(deadline)
        try:
            reply = await channel.call(lambda done: channel.raw.queue_declare(queue, True, callback=done), deadline)
        except NotFound as error:
            # RabbitMQ has the same code for a queue that exists on a node that is down.
            if "no queue" in str(error)[:30]:
                return None
            raise Unreachable(str(error)) from None
        finally:
            channel.close()
        return Count(reply.method.message_count, reply.method.consumer_count)

    def send(self, frames: bytes) -> None:
        """Write frames that are already encoded, without waiting for the replies to earlier ones."""
        self._connection.send(frames)

    def on_count(self, listener: Callable[[int, int, int], None]) -> None:
        """Pass most replies to declares straight to `listener`, as channel number, ready messages and consumers."""
        self._connection.on_count = listener

    async def wait(self, reply: asyncio.Future[Any], closed: asyncio.Future[BrokerError], deadline: float) -> Any:
        await asyncio.wait([reply, closed], timeout=deadline, return_when=asyncio.FIRST_COMPLETED)
        if reply.done():
            return reply.result()
        if closed.done():
            raise cause_of(closed)
        raise Unreachable(f"{self.endpoint.amqp_url} did not answer in time. Check RabbitMQ and the network.")

    def explain(self, reason: BaseException | None) -> BrokerError:
        where, user, causes = self.endpoint.amqp_url, self.endpoint.user_resource, list(_causes(reason))
        if isinstance(reason, exceptions.ChannelClosedByBroker):
            words = reason.reply_text + missing_grant(reason.reply_text, user)
            return {403: Unauthorized, 404: NotFound}.get(reason.reply_code, Refused)(words)
        for cause in causes:
            if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError):
                return tls_failure(where, cause)
        closing = next((cause for cause in causes if isinstance(cause, exceptions.ConnectionClosedByBroker)), None)
        code = None if self._opened.done() or closing is None else closing.reply_code
        if code == 403 or any(isinstance(cause, exceptions.AuthenticationError) for cause in causes):
            remedy = f"Check the user and password in the Broker's Secret.{self.endpoint.stray_white_space}"
            if self.endpoint.oauth2:
                remedy = "Check that RabbitMQ's auth_backends has oauth2, and that its log shows no fault in the token."
            return Unauthorized(f"{where} refused the login. {f'See the status of {user}.' if user else remedy}")
        if code == 530 and user:
            return Unauthorized(
                f"{where} refused a connection to vhost {self._vhost!r}. Check that {user} has it as its vhost or in "
                "otherVhosts, and that no connection limit is reached."
            )
        if code == 530:
            rights = "token has scopes for" if self.endpoint.oauth2 else "user has permissions on"
            return Unauthorized(
                f"{where} refused a connection to vhost {self._vhost!r}. Check that it exists, that the Broker's "
                f"{rights} it, and that no connection limit is reached."
            )
        if closing:
            return Unreachable(f"{where} closed the connection: {closing.reply_text}. Check RabbitMQ's log.")
        if self._opened.done():
            return Unreachable(f"The connection to {where} broke off. Check that RabbitMQ is running.")
        at_login = any(isinstance(cause, exceptions.ProbableAuthenticationError) for cause in causes)
        if at_login and self._token_length > _LONG_TOKEN:
            return Unreachable(
                f"{where} hung up at the login, probably because the token has {self._token_length:,} bytes. "
                "Raise RabbitMQ's initial_frame_max, or have the issuer put fewer scopes and claims into the token."
            )
        hint = ", and whether it asks for tls.clientCertSecretRef" if str(where).startswith("amqps:") else ""
        return Unreachable(f"Cannot reach {where} over AMQP. Check amqpUrl, that RabbitMQ is running{hint}.")


def cause_of(closed: asyncio.Future[BrokerError]) -> BrokerError:
    """A copy to raise. The error itself would be in a reference cycle with the frames of its traceback."""
    return copy.copy(closed.result())


def _resolve(future: asyncio.Future[Any], value: object) -> None:
    with contextlib.suppress(asyncio.InvalidStateError):
        future.set_result(value)


def _causes(error: BaseException | None, depth: int = 8) -> Iterator[BaseException]:
    """An error and those inside it, in each of the ways in which pika wraps them."""
    if error is not None and depth:
        yield error
        wrapped = (error.__cause__, getattr(error, "exception", None), *getattr(error, "exceptions", ()), *error.args)
        for inner in wrapped:
            if isinstance(inner, BaseException):
                yield from _causes(inner, depth - 1)


def _parameters(endpoint: Endpoint, vhost: str, purpose: str, password: str) -> pika.ConnectionParameters:
    try:
        url = urlsplit(endpoint.amqp_url or "")
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    if not host:
        raise Unreachable("The Broker has no usable amqpUrl. Set one, such as amqp://rabbitmq:5672.")
    secure = url.scheme == "amqps"
    return pika.ConnectionParameters(
        host=host,
        port=port or (5671 if secure else 5672),
        virtual_host=vhost,
        credentials=pika.PlainCredentials(endpoint.username, password),
        ssl_options=pika.SSLOptions(ssl_context(endpoint), endpoint.server_name or host) if secure else None,
        heartbeat=HEARTBEAT_SECONDS,
        max_inbound_message_body_size=LARGEST_MESSAGE,
        socket_timeout=CONNECT_SECONDS / 2,
        stack_timeout=CONNECT_SECONDS,
        client_properties={"connection_name": purpose, "product": "Warren", "version": __version__},
    )
