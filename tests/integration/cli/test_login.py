"""`--login`: a tenant with rights in its own namespace alone."""

import json
from types import SimpleNamespace

from tests.support import resource
from tests.support.terminal import death, wait_totals, warren

RBAC = "rbac.authorization.k8s.io"


def confined_to(world, namespace):
    """The environment of somebody who may read Warren's kinds and the Secret of `oncall` there, and nothing else."""
    rules = [
        {"apiGroups": ["warren.dev"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["oncall-rabbitmq"], "verbs": ["get"]},
    ]
    binding = {
        "subjects": [{"kind": "ServiceAccount", "name": "team", "namespace": namespace}],
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "team"},
    }
    world.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "team"}},
        {"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": "team"}, "rules": rules},
        {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": {"name": "team"}, **binding},
        namespace=namespace,
    )
    token = world.plane.kubectl("create", "token", "team", "-n", namespace).strip()
    return {"KUBECONFIG": str(world.plane.write_kubeconfig(world.id, token=token))}


def test_a_tenant_works_its_own_messages_and_sees_no_others(world, tmp_path):
    team, vhost = world.new_namespace(), world.new_vhost(f"team-{world.id[::-1]}")
    here = {"brokerRef": {"namespace": world.namespace}, "vhost": vhost}
    world.settle(world.broker(allow=[{"namespaces": [team], "vhosts": [vhost]}]), resource("Queue", "payroll"))
    world.amqp.publish("payroll", "salaries")
    env, client = confined_to(world, team), world.connect(vhost)
    as_team = SimpleNamespace(namespace=team, plane=world.plane, rabbitmq=world.rabbitmq)

    def run(*args, exits=0):
        done = warren(as_team, *args, env=env, exits=exits)
        said = " ".join((done.stdout + done.stderr).split())
        assert "payroll" not in said and "salaries" not in said
        return said

    def oncall(**spec):
        world.settle(resource("User", "oncall", **here, **spec), namespace=team)

    world.settle(resource("Queue", "jobs", **here), resource("User", "app", **here), namespace=team)
    client.publish("jobs.dlq", "order", headers=death("jobs"))
    assert "--login USER" in run("dlq", "list", "jobs", exits=1)
    assert "no User 'oncal'" in run("dlq", "list", "jobs", "--login", "oncal", exits=1)
    assert "--resource=secrets --resource-name=app-rabbitmq" in run("dlq", "list", "jobs", "--login", "app", exits=1)
    login = ("--login", "oncall")
    oncall()
    assert "management" in run("dlq", "list", "jobs", *login, exits=1)
    oncall(tags=["management"])
    assert f"Add 'jobs.dlq' to consume of User {team}/oncall" in run("dlq", "list", "jobs", *login, exits=1)

    oncall(tags=["management"], permissions={"configure": r"^warren\.", "write": ".*", "read": ".*"})
    wait_totals(world, {"jobs.dlq": 1}, vhost)
    status = json.loads(run("status", "-o", "json", *login))
    assert ([queue["deadLetters"] for queue in status["queues"]], status["unread"]) == ([1], [])
    assert "jobs" in run("status", "jobs", *login)
    run("dlq", "replay", "jobs", "--yes", *login)
    assert [message.text for message in client.drain("jobs")] == ["order"]
    assert "policymaker" in run("replace", "jobs", "--yes", *login, exits=1)

    edited = [resource("Queue", "jobs", deliveryLimit=3, **here), resource("User", "app", consume=["jobs"], **here)]
    (tmp_path / "team.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": edited}))
    planned = run("plan", str(tmp_path / "team.json"), *login)
    assert "deliveryLimit" in planned and "left out of this plan" in planned and "another RabbitMQ" not in planned

    # A Queue that names another team's vhost leads nowhere, whatever the operator has yet to say about it.
    world.apply(resource("Queue", "theirs", name="jobs", brokerRef=here["brokerRef"]), namespace=team)
    run("dlq", "list", "theirs", *login, exits=1)
    world.apply(resource("User", "spy", tags=["management", "monitoring"], **here), namespace=team)
    world.wait_reason("User", "spy", "NotAllowed", team, saying="other than management")
    summary = world.get("Secret", "oncall-rabbitmq", team)["metadata"]["annotations"]["warren.dev/broker"]
    assert json.loads(summary)["default_vhost"] is None
