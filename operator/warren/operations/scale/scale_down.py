"""The requests that precede a lower count: marking the busy pods, and checking the queues before zero."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from warren.api.conditions import Event, EventReason
from warren.broker.channels import read_channels, sees_all_channels
from warren.broker.depth import read_activity, read_log_position, read_messages
from warren.broker.errors import BrokerError, Refused, Unreachable
from warren.broker.management import Management
from warren.kube.errors import KubeError
from warren.kube.pods import list_pods, set_deletion_cost
from warren.kube.workloads import Workload
from warren.operations.brokers import Connection
from warren.operations.scale.context import Context
from warren.scaling.busy_pods import busy_pods, deletion_costs
from warren.scaling.observation import QueueId, Sample

DEADLINE = 5.0
PATCHES_AT_ONCE = 4
# The ReplicaSet controller learns of the costs and of the new count through separate watches.
HEAD_START = 0.25
# The kinds that are known to stop the pods with the lowest deletion cost first.
HONOUR_COSTS = ("Deployment", "ReplicaSet", "ReplicationController", "Rollout", "CloneSet")


async def check_queues(
    context: Context, samples: Mapping[QueueId, Sample], warn: Callable[[Event], None]
) -> dict[QueueId, int | None]:
    """A queue that cannot be reached is left out. None means that RabbitMQ does not offer the figure."""
    found: dict[QueueId, int | None] = {}
    for queue, sample in samples.items():
        connection = context.brokers.get(queue.vhost.broker)
        if not isinstance(connection, Connection):
            break
        quorum = sample.type == "quorum"
        try:
            found[queue] = await _read(read_log_position if quorum else read_messages, connection.management, queue)
            if found[queue] is None:
                warn(_check_limited(queue, quorum))
                found[queue] = await _read(_read_counted, connection.management, queue) if quorum else None
        except Unreachable:
            found.pop(queue, None)
            break
    return found


async def _read(
    read: Callable[[Management, str, str, float], Awaitable[int | None]], management: Management, queue: QueueId
) -> int | None:
    try:
        return await read(management, queue.vhost.name, queue.name, DEADLINE)
    except Unreachable:
        raise
    except BrokerError:
        return None


async def _read_counted(management: Management, vhost: str, queue: str, deadline: float) -> int | None:
    """Like a log position, this grows with each message, but up to 5 s late."""
    counters = (await read_activity(management, vhost, queue, deadline)).counters
    return sum(counters) if counters else None


def _check_limited(queue: QueueId, quorum: bool) -> Event:
    remedy = "Upgrade to RabbitMQ 3.13.7 or later" if quorum else "Check any proxy before the management API"
    return Event(
        EventReason.ZERO_CHECK_LIMITED,
        f"RabbitMQ does not tell the present state of queue {queue.name!r}, so Warren goes to zero on figures that "
        f"are 5 s old, and may stop a pod that has just taken a message. {remedy}, or set minReplicas to 1.",
        warning=True,
    )


async def mark_busy_pods(
    context: Context, workload: Workload, selector: str | None, samples: Mapping[QueueId, Sample]
) -> int | str | None:
    """Returns how many pods are busy, or why they could not be marked, or None if the marks may have no effect."""
    if workload.kind == "StatefulSet":
        return "a StatefulSet always stops its highest ordinals."
    if not selector:
        return f"the scale subresource of {workload} gives no selector for its pods."
    try:
        async with asyncio.timeout(DEADLINE):
            found = await _set_costs(context, workload.namespace, selector, samples)
            return found if isinstance(found, str) or workload.kind in HONOUR_COSTS else None
    except TimeoutError:
        return "RabbitMQ or the API server took too long to answer."
    except KubeError as error:
        if error.status == 403:
            return "Warren may not list and patch pods. Set the chart's value rbac.patchPods=true."
        return f"the API server failed: {error}"
    except Refused as error:
        return f"RabbitMQ does not list its channels: {error}. Check that its statistics are enabled."
    except BrokerError as error:
        return str(error)


async def _set_costs(
    context: Context, namespace: str, selector: str, samples: Mapping[QueueId, Sample]
) -> int | str | None:
    all_pods = await list_pods(context.kube, namespace, selector)
    pods = [pod for pod in all_pods if pod.addresses]
    if len(pods) < 2 or not samples:
        return None
    connections = {queue.vhost: context.brokers.get(queue.vhost.broker) for queue in samples}
    apis = {vhost: each.management for vhost, each in connections.items() if isinstance(each, Connection)}
    if not apis:
        return "the Broker is not ready."
    channels = [channel for vhost, api in apis.items() for channel in await read_channels(api, vhost.name)]
    costs = deletion_costs({pod.name: pod.addresses for pod in pods}, channels)
    if costs is None:
        if not all([await sees_all_channels(api) for api in apis.values()]):
            return "the Broker's user cannot see other users' channels. Give it the monitoring tag."
        return "no channel on RabbitMQ comes from a pod's address. A proxy, a sidecar or NAT may be in between."
    if changed := [pod.name for pod in pods if pod.cost != str(costs[pod.name])]:
        for first in range(0, len(changed), PATCHES_AT_ONCE):
            batch = changed[first : first + PATCHES_AT_ONCE]
            await asyncio.gather(*(set_deletion_cost(context.kube, namespace, pod, costs[pod]) for pod in batch))
        await asyncio.sleep(HEAD_START)
    # Kubernetes stops unready pods first whatever they cost, and compares costs only within one ReplicaSet.
    if any(pod.is_unready and costs[pod.name] for pod in pods) or len({pod.template for pod in all_pods}) > 1:
        return None
    return busy_pods(costs, sum(sample.totals.unacknowledged for sample in samples.values() if sample.totals))
