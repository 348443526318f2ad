"""The probe over TLS, and beside a queue that does not answer."""

from tests.support import HttpProxy, TcpProxy, eventually, start_rabbitmq
from tests.support.scaling import (
    TOTALS_LIST,
    events,
    fill,
    queues,
    wait_event,
    wait_replicas,
    without_totals,
    worker,
)
from warren.sandbox import free_port
from warren.sandbox.certificates import Authority


def test_amqps_with_a_private_authority_and_a_client_certificate(make_world, tmp_path):
    ours, other, port = Authority(tmp_path / "ours"), Authority(tmp_path / "other", "other"), free_port()
    server, client = ours.issue("server"), ours.issue("client", ())
    config = [
        f"listeners.ssl.default = 127.0.0.1:{port}",
        f"ssl_options.cacertfile = {ours.certificate}",
        f"ssl_options.certfile = {server.certificate}",
        f"ssl_options.keyfile = {server.key}",
        "ssl_options.verify = verify_peer",
        "ssl_options.fail_if_no_peer_cert = true",
    ]
    with start_rabbitmq(config=config) as rabbitmq, HttpProxy(rabbitmq.management_url) as http:
        world = make_world(rabbitmq, broker=False)

        def connect(**secrets):
            tls = {field: {"name": name} for field, name in secrets.items()}
            world.settle(world.broker(managementUrl=http.url, amqpUrl=f"amqps://127.0.0.1:{port}", tls=tls))

        world.put_secret("ours", **{"ca.crt": ours.certificate.read_text()})
        world.put_secret("other", **{"ca.crt": other.certificate.read_text()})
        world.put_secret("client", **{"tls.crt": client.certificate.read_text(), "tls.key": client.key.read_text()})
        connect(caSecretRef="other", clientCertSecretRef="client")
        queues(world, "jobs")
        fill(world, "jobs", 1)
        world.apply(worker("jobs"))
        wait_event(world, "jobs", "ProbeFailed", "certificate")
        wait_replicas(world, "jobs", 1)
        world.wait_reason("Worker", "jobs", "Ready", saying="TLS with amqps://")

        told = events(world, "jobs", "ProbeFailed")
        connect(caSecretRef="ours")
        eventually(
            lambda: any(
                "clientCertSecretRef" in each for each in events(world, "jobs", "ProbeFailed") if each not in told
            )
        )

        without_totals(http)
        connect(caSecretRef="ours", clientCertSecretRef="client")
        fill(world, "jobs", 1)
        wait_replicas(world, "jobs", 2)
        eventually(lambda: world.condition("Worker", "jobs")["message"] == "Deployment jobs follows the backlog.")


def test_a_queue_that_does_not_answer_holds_up_no_other(make_world, rabbitmq):
    """The queue's process is suspended, which to a caller is what a queue on a dead node is."""
    with HttpProxy(rabbitmq.management_url) as http, TcpProxy(rabbitmq.amqp_url) as tcp:
        world = make_world(broker={"managementUrl": http.url, "amqpUrl": tcp.url})
        names = ("before", "stuck", "after")
        queues(world, *names, type="classic")
        world.settle([worker(name) for name in names])
        empty = {"type": "classic", "state": "running", "messages": 0, "messages_ready": 0}
        rows = [{"name": name, "messages_unacknowledged": 0, **empty} for name in names]
        http.reply(200, rows, path=TOTALS_LIST)

        def queue_process(action):
            name = f'rabbit_misc:r(<<"{world.vhost}">>, queue, <<"stuck">>)'
            rabbitmq.ctl("eval", f"{{ok, Q}} = rabbit_amqqueue:lookup({name}), sys:{action}(amqqueue:get_pid(Q)).")

        queue_process("suspend")
        try:
            for count in (1, 2):
                for name in ("before", "after"):
                    fill(world, name, 1)
                    wait_replicas(world, name, count)
        finally:
            queue_process("resume")
        fill(world, "stuck", 1)
        wait_replicas(world, "stuck", 1)
        assert tcp.accepted == 1
