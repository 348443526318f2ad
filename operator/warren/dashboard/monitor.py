"""Diagnoses the cluster again and again. Every tab is served from the last reading, so tabs cost the broker nothing."""

import asyncio
from collections import defaultdict, deque
from datetime import datetime

from warren import clock
from warren.api.base import Json
from warren.api.kinds import QUEUE, WORKER
from warren.api.resource import Ref
from warren.api.risks import RiskReason
from warren.dashboard.history import History, figures_of
from warren.dashboard.replies import as_json, encode, explain
from warren.diagnosis.facts import Facts
from warren.diagnosis.history import SAMPLE_SECONDS
from warren.diagnosis.report import Diagnosis, QueueRow
from warren.operations.diagnose.details import QueueDetails, read_details
from warren.operations.diagnose.drawing import Drawings, vhosts_of
from warren.operations.diagnose.observer import Observer
from warren.operations.errors import Failure
from warren.operations.session import Session

_MOST_SCALINGS = 200


def _ref(row: QueueRow) -> Ref:
    """A retained queue has no resource, so it goes by its place."""
    return Ref(QUEUE.name, row.namespace or f"{row.broker}/{row.vhost}", row.name or row.queue)


class Monitor:
    def __init__(self, session: Session, *, all_namespaces: bool, read_only: bool) -> None:
        self._session = session
        self._observer = Observer(session, all_namespaces=all_namespaces, exact=False)
        self._drawings = Drawings(with_undeclared=all_namespaces)
        self._about = {
            "namespace": None if all_namespaces else session.namespace,
            "readOnly": read_only,
            "riskReasons": list(RiskReason),
            "startedAt": clock.wall(),
        }
        self._diagnosis: Diagnosis | None = None
        self._facts = Facts({})
        self._read_at: float | None = None
        self._histories: dict[Ref, History] = {}
        self._scalings: defaultdict[Ref, deque[Json]] = defaultdict(lambda: deque(maxlen=_MOST_SCALINGS))
        self._details: dict[Ref, asyncio.Task[QueueDetails]] = {}
        self.version = 0
        """It counts the readings. An answer is the same as long as this is."""
        self.state = self._state(None)

    async def run(self) -> None:
        while True:
            start = clock.monotonic()
            await self._read()
            took = clock.monotonic() - start
            # A broker that is slow to answer is asked less often, but one that timed out is soon tried again.
            await asyncio.sleep(max(SAMPLE_SECONDS - took, min(2 * took, 2 * SAMPLE_SECONDS)))

    async def _read(self) -> None:
        failure = None
        try:
            diagnosis = await self._observer.everything()
        except Exception as error:  # The pages stay up, and say that their numbers are old.
            failure = explain(error)
            for history in self._histories.values():
                history.add(clock.wall())
        else:
            self._diagnosis, self._facts, self._read_at = diagnosis, self._observer.facts, clock.wall()
            self._record(diagnosis, self._read_at)
        self._details = {ref: task for ref, task in self._details.items() if not task.done()}
        self.state, self.version = self._state(failure), self.version + 1

    def _record(self, diagnosis: Diagnosis, at: float) -> None:
        self._histories = {ref: self._histories.get(ref) or History() for ref in map(_ref, diagnosis.queues)}
        for row in diagnosis.queues:
            self._histories[_ref(row)].add(at, figures_of(row))
        for ref in self._scalings.keys() - self._facts.resources.keys():
            del self._scalings[ref]
        for worker in diagnosis.workers:
            known = self._scalings[Ref(WORKER.name, worker.namespace, worker.name)]
            if worker.last_scale and worker.last_scale not in known:
                known.append(worker.last_scale)

    def _state(self, failure: str | None) -> bytes:
        diagnosis = None
        if found := self._diagnosis:
            queues = [as_json(row) | {"recent": self._histories[_ref(row)].recent_depths()} for row in found.queues]
            diagnosis = as_json(found) | {"queues": queues}
        vhosts = [{"broker": broker, "vhost": vhost} for broker, vhost in vhosts_of(self._facts)]
        return encode(
            {**self._about, "readAt": self._read_at, "failure": failure, "diagnosis": diagnosis, "vhosts": vhosts}
        )

    async def queue(self, namespace: str, name: str) -> Json:
        """What a queue's page shows beside its row of the diagnosis. It is read once for each reading at most."""
        ref, rows = Ref(QUEUE.name, namespace, name), self._diagnosis.queues if self._diagnosis else ()
        row = next((row for row in rows if (row.namespace, row.name) == (namespace, name)), None)
        if row is None:
            raise Failure(f"There is no {ref}. See the overview for those that there are.")
        history, workers = self._histories[ref], [Ref(WORKER.name, each.namespace, each.name) for each in row.workers]
        if ref not in self._details:
            self._details[ref] = asyncio.create_task(read_details(self._session.kube, self._facts, ref, workers))
        details = await asyncio.shield(self._details[ref])
        markers = [_marker("rollout", each.time, each.text) for each in details.rollouts]
        for worker in workers:
            for scale in self._scalings.get(worker, ()):
                text = f"{worker.name}: {scale['fromReplicas']} → {scale['toReplicas']} replicas ({scale['reason']})"
                markers.append(_marker("scale", scale["time"], text))
        return as_json(details) | {"history": history.as_json(), "markers": markers}

    def topology(self, broker: str, vhost: str, message: tuple[str, str, Json] | None) -> Json:
        """`message` is the exchange, routing key and headers of one to trace."""
        drawing = self._drawings.of(self._facts, self._diagnosis or Diagnosis(), broker, vhost)
        return {"nodes": drawing.nodes, "edges": drawing.edges, "route": message and drawing.trace(*message)}


def _marker(kind: str, time: str, text: str) -> Json:
    return {"at": datetime.fromisoformat(time).timestamp(), "kind": kind, "text": text}
