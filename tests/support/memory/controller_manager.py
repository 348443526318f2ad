"""What the sandbox's controller manager does: it collects garbage, empties namespaces and gives Deployments pods.

As there, a pod stays Pending and a Job does nothing until the test writes their status. There are no ReplicaSets,
so a rollout is over at once.
"""

from tests.support.memory import fields
from tests.support.memory.objects import DEPLOYMENT, NAMESPACE, POD
from warren.kube.pods import DELETION_COST

_DELAY = 0.02
_MANAGER = "kube-controller-manager"


def _owners(body):
    return {owner["uid"] for owner in body["metadata"].get("ownerReferences", ())}


def _is_ready(pod):
    conditions = pod.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _worth(pod):
    """Of two pods, the one that is worth less is stopped first."""
    metadata = pod["metadata"]
    return _is_ready(pod), int(metadata.get("annotations", {}).get(DELETION_COST, 0))


class ControllerManager:
    def __init__(self, loop, objects, kinds):
        self._loop, self._objects, self._kinds = loop, objects, kinds
        self._gone = set()
        self._is_due = False
        objects.listeners.append(self._changed)

    def _changed(self, change):
        if change.is_gone:
            self._gone.add(change.new["metadata"]["uid"])
        if not self._is_due and (change.is_gone or change.kind in (NAMESPACE, DEPLOYMENT, POD)):
            self._is_due = True
            self._loop.call_later(_DELAY, self._run)

    def _run(self):
        self._is_due, objects = False, self._objects
        leaving = {n["metadata"]["name"]: n for n in objects.all(NAMESPACE) if "deletionTimestamp" in n["metadata"]}
        in_use = set()
        for kind in self._kinds():
            for body in objects.all(kind):
                in_use.add(namespace := body["metadata"].get("namespace"))
                if namespace in leaving or (_owners(body) and _owners(body) <= self._gone):
                    objects.delete(kind, body)
        for name in leaving.keys() - in_use:
            objects.remove(NAMESPACE, leaving[name])
        for deployment in objects.all(DEPLOYMENT):
            if deployment["metadata"]["namespace"] not in leaving:
                self._give_pods(deployment)

    def _give_pods(self, deployment):
        objects, metadata, wanted = self._objects, deployment["metadata"], deployment["spec"]["replicas"]
        pods = [pod for pod in objects.all(POD, metadata["namespace"]) if metadata["uid"] in _owners(pod)]
        pods.sort(key=_worth, reverse=True)
        for pod in pods[wanted:]:
            objects.delete(POD, pod)
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": metadata["name"], "uid": metadata["uid"]}
        own = {"metadata": {"generateName": f"{metadata['name']}-", "ownerReferences": [owner]}}
        for _ in range(wanted - len(pods)):
            objects.create(
                POD, metadata["namespace"], fields.merge_patch(deployment["spec"]["template"], own), _MANAGER
            )
        counts = {"replicas": wanted, "updatedReplicas": wanted, "readyReplicas": sum(map(_is_ready, pods[:wanted]))}
        status = {"observedGeneration": metadata["generation"], **{key: n for key, n in counts.items() if n}}
        objects.update(DEPLOYMENT, deployment, deployment | {"status": status}, _MANAGER, "status")
