"""`warren sandbox -- COMMAND`, as an application's own tests use it."""

import sys

import pytest
import yaml

from tests.support import eventually, resource
from tests.support.commands import environment
from tests.support.processes import descendants, is_alive, listening_hosts
from warren.sandbox import Process
from warren.sandbox.workers import example

ONE_JOB = """
import os, pika
with pika.Connection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    print("a Job took", connection.channel().basic_get("reports", auto_ack=True, timeout=60)[2].decode())
"""
TESTS = f"""
{sys.executable} {example("producer.py")} --key emails --id first '{{}}'
{sys.executable} {example("producer.py")} --key reports sales
until [ -n "$(kubectl get jobs -o name)" ]; do sleep 1; done
kubectl wait --for=condition=Complete --timeout=100s job --all
echo "waiting, with a stream port $STREAM_PORT"
until [ -e go ]; do sleep 0.1; done
exit 5
"""


def pod(*command, **container):
    return {"spec": {"containers": [{"name": "app", "image": "app", "command": list(command), **container}]}}


def manifests():
    live = {"managementUrl": "http://127.0.0.1:1", "credentialsSecretRef": {"name": "absent"}}
    login = {"name": "AMQP_URL", "valueFrom": {"secretKeyRef": {"name": "mailer-rabbitmq", "key": "uri"}}}
    mailer, job = pod(sys.executable, str(example("worker.py")), env=[login]), pod(sys.executable, "-c", ONE_JOB)
    job["spec"]["restartPolicy"] = "Never"
    return [
        resource("Broker", "default", defaultVhost="shop", **live),
        *(resource("Queue", name) for name in ("emails", "reports")),
        resource("User", "mailer", consume=["emails"]),
        resource("Worker", "mailer", queueRefs=[{"name": "emails"}], template=mailer),
        resource("Worker", "reporter", queueRefs=[{"name": "reports"}], jobTemplate={"spec": {"template": job}}),
    ]


@pytest.mark.slow
def test_a_command_runs_beside_its_topology_and_workers_and_nothing_is_left(tmp_path):
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all(manifests()))
    options = ["--apply", "app.yaml", "--run-workers", "--plugin", "rabbitmq_stream", "--plugin", "web_mqtt"]
    command = [sys.executable, "-m", "warren", "sandbox", *options, "--", "sh", "-ec", TESTS]
    env = environment(tmp_path) | {"KUBECONFIG": str(tmp_path / "not-ours")}
    with Process("warren sandbox", command, log=tmp_path / "output", env=env) as sandbox:
        said = ("finished first", "a Job took sales", "waiting, with a stream port")
        sandbox.wait_until(lambda: all(line in sandbox.output() for line in said), 250)
        children = descendants(sandbox.pid)
        assert set(listening_hosts(children)) <= {"0100007F", "00000000000000000000000001000000"}
        (tmp_path / "go").touch()
        eventually(lambda: not sandbox.running)
        assert sandbox.exit_code == 5 and "Traceback" not in sandbox.output()
    eventually(lambda: not any(map(is_alive, children)) and not list((tmp_path / "tmp").iterdir()))
