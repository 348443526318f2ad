"""Resources and a minute of readings, for the pure diagnosis."""

from tests.support.topology import parsed
from warren.api.conditions import timestamp
from warren.api.resource import Ref
from warren.cli.commands.status.one_queue import queue_lines
from warren.diagnosis.facts import Depth, Facts, FirstSeen, Layout, VhostReading
from warren.diagnosis.history import History, Sample
from warren.diagnosis.model import diagnose
from warren.diagnosis.report import QueueDiagnosis
from warren.scaling.observation import Counters, VhostId
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Entity, Key, Snapshot

NOW = 1_800_000_000.0
LONG_AGO, JUST_NOW = timestamp(NOW - 3600), timestamp(NOW - 10)
BROKER = Ref("Broker", "ns", "default")


def made(kind, name, /, *, reason="Ready", status=None, conditions=(), annotations=None, **spec):
    """A resource whose present version the operator has seen."""
    ready = {"type": "Ready", "status": str(reason == "Ready"), "reason": reason, "message": f"It is {reason}."}
    status = {"observedGeneration": 1, "conditions": [ready, *conditions], **(status or {})}
    return parsed(kind, name, status=status, metadata={"annotations": annotations}, **spec)


def broker(**fields):
    return made("Broker", "default", managementUrl="http://mq:15672", credentialsSecretRef={"name": "s"}, **fields)


def worker(desired=1, *, scaled=JUST_NOW, ready=None, last=None, **fields):
    counts = {"desiredReplicas": desired, "replicas": desired, "readyReplicas": desired if ready is None else ready}
    last = {"time": scaled, "fromReplicas": 0, "toReplicas": desired, "reason": "Backlog", **(last or {})}
    follows = {} if "queues" in fields else {"queueRefs": [{"name": "q"}]}
    spec = {"scaleTargetRef": {"name": "d"}, "maxReplicas": 4, **follows, **fields}
    return made("Worker", "w", status={**counts, "lastScale": last}, **spec)


def traffic(ready=0, held=0, *, arrive=0, finish=0, reject=0, requeue=0, seconds=70):
    """A sample every 5 s until now, of a queue that starts with that depth. Rates are messages a second."""

    def sample(time):
        delivered = held + (finish + reject + requeue) * time
        counters = Counters(ready + held + arrive * time, delivered, finish * time, requeue * time)
        return Sample(NOW - seconds + time, ready + (arrive - finish - reject) * time, held, counters)

    return [sample(time) for time in range(0, seconds + 1, 5)]


def queue(name="q", samples=None, *, consumers=1, type="quorum", running=True, depth=None, **arguments):
    """A queue on the broker. `arguments` are named without `x-`."""
    samples = samples or traffic()
    arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
    found = Depth(samples[-1].ready, samples[-1].unacknowledged, 0, consumers)._replace(**(depth or {}))
    return Entity(Key("queue", name), type, arguments, running=running), found, History().after(samples, consumers > 0)


def diagnosed(*resources, queues=(), bindings=(), retained=(), first_seen=None, now=NOW, **facts):
    snapshot = Snapshot(entities={entity.key: entity for entity, _, _ in queues}, bindings=dict.fromkeys(bindings, ""))
    reading = VhostReading(
        Layout(Flow(snapshot, (4, 3, 0)), retained),
        {entity.key.name: depth for entity, depth, _ in queues},
        {entity.key.name: history for entity, _, history in queues},
    )
    known = {each.ref: each for each in (broker(), *resources)}
    vhosts = {VhostId(BROKER, "/"): reading} if queues else {}
    return diagnose(Facts(known, vhosts, **facts), first_seen or FirstSeen(), now)


def text_of_queue(found):
    (row,) = found.queues
    return "\n".join(queue_lines(QueueDiagnosis(row.causes, (), row, row.rates, (), found.workers, ())))
