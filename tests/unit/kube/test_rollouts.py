import pytest

from warren.api.conditions import Reason, Verdict, next_status
from warren.kube.deployments import left_by_worker
from warren.kube.rollouts import recorded_rollout, rollout_of

OWN = {"warren.dev/worker": "app"}
QUOTA = {"type": "ReplicaFailure", "message": "exceeded quota"}


def deployment(replicas, progressing, pods, updated, *conditions):
    conditions = [{"type": "Progressing", "reason": progressing, "lastUpdateTime": "2026-01-01T00:00:00Z"}, *conditions]
    status = {"replicas": pods, "updatedReplicas": updated, "conditions": conditions}
    return {"metadata": {"name": "app"}, "spec": {"replicas": replicas}, "status": status}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(deployment(9, "NewReplicaSetAvailable", 2, 2), None, id="scaling up is no rollout"),
        pytest.param(deployment(0, "ProgressDeadlineExceeded", 1, 1), None, id="a Worker at zero is healthy"),
        pytest.param(deployment(2, "ReplicaSetUpdated", 2, 2), "RollingOut", id="new pods are not ready"),
        pytest.param(deployment(2, "NewReplicaSetAvailable", 2, 0), "RollingOut", id="the condition lags"),
        pytest.param(deployment(2, "ProgressDeadlineExceeded", 3, 1), "RolloutFailed", id="past the deadline"),
    ],
)
def test_rollout(body, expected):
    found = rollout_of(body)
    assert (found and found.reason) == expected


def test_a_failed_rollout_quotes_why_its_pods_are_refused():
    assert "exceeded quota" in rollout_of(deployment(2, "ProgressDeadlineExceeded", 2, 0, QUOTA)).message


@pytest.mark.parametrize(
    ("reason", "rollout", "expected"),
    [
        (Reason.READY, Reason.ROLLING_OUT, [("Ready", "Ready"), ("Reconciling", "RollingOut")]),
        (Reason.WAITING, Reason.ROLLING_OUT, [("Ready", "Waiting"), ("Reconciling", "Waiting")]),
        (Reason.WAITING, Reason.ROLLOUT_FAILED, [("Ready", "Waiting"), ("Stalled", "RolloutFailed")]),
        (Reason.REJECTED, Reason.ROLLOUT_FAILED, [("Ready", "Rejected"), ("Stalled", "Rejected")]),
    ],
)
def test_the_graver_of_a_rollout_and_another_problem_shows(reason, rollout, expected):
    status = next_status({}, 1, Verdict(reason, "", Verdict(rollout, "")), {}, 0)
    assert [(each["type"], each["reason"]) for each in status["conditions"]] == expected


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        pytest.param(Verdict(Reason.READY, ""), None, id="none"),
        pytest.param(Verdict(Reason.READY, "", Verdict(Reason.ROLLOUT_FAILED, "")), "RolloutFailed", id="a failed one"),
        pytest.param(Verdict(Reason.PAUSED, ""), "RollingOut", id="another problem may hide one"),
    ],
)
def test_the_rollout_that_a_restart_goes_on_with(verdict, expected):
    found = recorded_rollout("app", next_status({}, 1, verdict, {}, 0))
    assert (found and found.reason) == expected


def owned_by(kind, name):
    owner = {"apiVersion": "warren.dev/v1", "kind": kind, "name": name, "uid": "earlier", "controller": True}
    return {"ownerReferences": [owner]}


@pytest.mark.parametrize(
    ("metadata", "selector", "expected"),
    [
        pytest.param({}, OWN, True, id="restored without its owner"),
        pytest.param(owned_by("Worker", "app"), OWN, True, id="restored with the earlier uid"),
        pytest.param(owned_by("Other", "app"), OWN, False, id="another controller has it"),
        pytest.param({"deletionTimestamp": "now"}, OWN, False, id="it is being deleted"),
        pytest.param({"labels": {}}, OWN, False, id="Warren did not make it"),
        pytest.param({}, {"app": "theirs"}, False, id="it selects other pods"),
    ],
)
def test_which_deployment_a_worker_takes_back(metadata, selector, expected):
    labels = OWN | {"app.kubernetes.io/managed-by": "warren"}
    body = {"metadata": {"name": "app", "labels": labels, **metadata}, "spec": {"selector": {"matchLabels": selector}}}
    assert left_by_worker(body) == expected
