"""Running a plan's steps on RabbitMQ."""

import asyncio
import contextlib
from collections.abc import Awaitable, Sequence
from itertools import takewhile
from typing import assert_never

from warren import clock
from warren.api.base import Json
from warren.api.names import byte_length
from warren.broker import idle
from warren.broker.errors import Refused, Unreachable, WriteFailed
from warren.broker.management import Management
from warren.topology.model.objects import Binding, Entity, Policy
from warren.topology.model.progress import Progress
from warren.topology.model.steps import (
    Bind,
    Declare,
    Delete,
    DeleteIfIdle,
    DeletePolicy,
    PutPolicy,
    Step,
    Unbind,
    Write,
    summary,
)
from warren.topology.policies.patterns import MAX_PATTERN_BYTES

# A declare mostly waits for the disk. Eight at once keep two cores busy, and more gain little.
CONNECTIONS = 8
STEPS_PER_CONNECTION = 8
GRACE_SECONDS = 3.0


def _path(vhost: str, binding: Binding) -> tuple[str, ...]:
    return "bindings", vhost, "e", binding.source, binding.destination.kind[0], binding.destination.name


def _addressable(binding: Binding, properties_key: str) -> str:
    """RabbitMQ would read these routing keys as a path step or an Erlang atom. It decodes the key once more."""
    key = properties_key.partition("~")[0]
    if key in (".", "..", "null", "undefined") and key == binding.routing_key:
        return f"%{ord(properties_key[0]):02X}{properties_key[1:]}"
    return properties_key


async def _to_its_end(call: Awaitable[None]) -> None:
    """Gives the call a moment more when the caller is cancelled: hanging up would leave a quorum queue half made."""
    task = asyncio.ensure_future(call)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(task, GRACE_SECONDS)
        raise


async def _declare(management: Management, vhost: str, entity: Entity) -> None:
    lifetime = {"durable": entity.durable, "auto_delete": entity.auto_delete}
    if entity.key.kind == "queue":
        body = {"arguments": {**entity.arguments, "x-queue-type": entity.type}}
        await _to_its_end(management.put("queues", vhost, entity.key.name, body={**lifetime, **body}))
    else:
        fields = {"type": entity.type, "internal": entity.internal, "arguments": entity.arguments}
        await management.put("exchanges", vhost, entity.key.name, body={**lifetime, **fields})


async def _delete_if_idle(management: Management, vhost: str, step: DeleteIfIdle) -> None:
    for binding, properties_key in step.inflow:
        await _run(management, vhost, Unbind(binding, properties_key))
    await asyncio.sleep(idle.lag(management))
    names = {key.name for key in step.keys}
    if await idle.idle_queues(management, vhost, names) != names:
        raise Refused("a message or a consumer came at the last moment")
    for key in step.keys:
        await _run(management, vhost, Delete(key))


async def _put(management: Management, path: tuple[str, ...], body: Json) -> None:
    try:
        await management.put(*path, body=body)
    except Refused as error:
        # RabbitMQ says only that a permission's pattern is invalid, and quotes all of it.
        for right in ("configure", "write", "read") if "invalid_regexp" in str(error) else ():
            if (size := byte_length(str(body.get(right)))) > MAX_PATTERN_BYTES:
                raise Refused(
                    f"the {right} pattern has {size:,} bytes, and RabbitMQ's limit is {MAX_PATTERN_BYTES:,}. "
                    f"List fewer names, or cover them with a shorter pattern in permissions.{right}."
                ) from None
        raise


async def _run(management: Management, vhost: str, step: Step) -> None:
    match step:
        case Declare(entity):
            await _declare(management, vhost, entity)
        case Delete(key, if_unused):
            await management.delete(f"{key.kind}s", vhost, key.name, query={"if-unused": "true"} if if_unused else None)
        case DeleteIfIdle():
            await _delete_if_idle(management, vhost, step)
        case Bind(binding):
            route = {"routing_key": binding.routing_key, "arguments": binding.arguments}
            await management.post(*_path(vhost, binding), body=route)
        case Unbind(binding, properties_key, rebind):
            for each, listed_as in (*rebind, (binding, properties_key)):
                await management.delete(*_path(vhost, each), _addressable(each, listed_as))
            for each, _ in rebind:
                await _run(management, vhost, Bind(each))
        case PutPolicy(policy):
            await management.put("policies", vhost, policy.name, body=policy.body)
        case DeletePolicy(name):
            await management.delete("policies", vhost, name)
        case Write(path=path, body=body, pause=pause):
            await (management.delete(*path) if body is None else _put(management, path, body))
            await asyncio.sleep(pause)
        case _:
            assert_never(step)


async def run_steps(
    management: Management,
    vhost: str,
    steps: Sequence[Step],
    progress: Progress,
    unchanged: Policy | None,
    until: float,
) -> None:
    """Run the steps of one stage, and note in `progress` what RabbitMQ took or refused. Any other error ends them all.

    Policies, users and the like are written one at a time. Other steps spread over more connections, each of which
    may reach another node, and so first writes the policy `unchanged` to make that node catch up. No step
    begins after the time `until`, on the monotonic clock.
    """
    remaining = takewhile(lambda _: clock.monotonic() < until, filter(progress.allows, steps))

    async def drain(client: Management) -> None:
        for step in remaining:
            if isinstance(step, Bind):
                progress.in_doubt.add(step.binding)
            try:
                await _run(client, vhost, step)
                progress.succeed(step)
            except Refused as error:
                verdict = error.verdict(summary(step))
                progress.fail(step, step.refusal(verdict) if isinstance(step, Write) and step.refusal else verdict)

    async def drain_on_new_connection() -> None:
        async with management.pinned() as client:
            if unchanged:
                await catch_up(client, vhost, PutPolicy(unchanged))
            await drain(client)

    if any(isinstance(s, PutPolicy | DeletePolicy | Write) or (isinstance(s, Unbind) and s.rebind) for s in steps):
        connections = 1
    elif any(isinstance(step, DeleteIfIdle) for step in steps):
        connections = len(steps)  # Each waits a while, so they go side by side even when they are few.
    else:
        connections = len(steps) // STEPS_PER_CONNECTION
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(drain(management))
            for _ in range(min(connections, CONNECTIONS) - 1):
                tasks.create_task(drain_on_new_connection())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def has_binding(management: Management, vhost: str, binding: Binding) -> bool:
    try:
        rows = await management.rows(*_path(vhost, binding))
    except Refused:
        return False
    wanted = (binding.routing_key, binding.arguments)
    return any((row.get("routing_key"), row.get("arguments") or {}) == wanted for row in rows)


async def catch_up(management: Management, vhost: str, unchanged: Step) -> bool:
    """A node that has just stalled serves old policies until it has taken part in a write, even one that is no change.

    False if RabbitMQ refuses the write, as it does a policy with keys that an upgrade has since retired.
    """
    try:
        await _run(management, vhost, unchanged)
    except WriteFailed as error:
        raise Unreachable(f"This RabbitMQ node cannot take a write, so it may be behind: {error}") from None
    except Refused:
        return False
    return True
