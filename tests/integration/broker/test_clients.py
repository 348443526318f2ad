"""The HTTP and AMQP clients, where RabbitMQ or pika does something that one would not expect."""

import asyncio
from dataclasses import replace

import pytest

from tests.support import HttpProxy, TcpProxy, eventually, on_versions
from warren.api.endpoint import Endpoint
from warren.broker.amqp import Amqp, Count
from warren.broker.depth import read_names, read_totals
from warren.broker.errors import NotRabbitMQ, Refused, TLSFailed, Unauthorized, Unreachable, WriteFailed
from warren.broker.idle import idle_queues
from warren.broker.management import Management
from warren.broker.probe import Probe
from warren.broker.raft import await_members, began_afresh
from warren.broker.snapshot import read_consumers, read_objects
from warren.broker.writer import catch_up
from warren.messages.queues import allowed_user_id, read_queue
from warren.topology.kinds.user import USERS
from warren.topology.kinds.vhost import VHOSTS
from warren.topology.model.objects import Policy
from warren.topology.model.steps import PutPolicy


@pytest.fixture
def world(bare_world):
    return bare_world


@pytest.fixture
def endpoint(rabbitmq):
    return Endpoint(rabbitmq.management_url, rabbitmq.amqp_url, rabbitmq.username, rabbitmq.password)


def call(endpoint, function, *args, **options):
    async def main():
        async with Management(endpoint) as management:
            return await function(management, *args, **options)

    return asyncio.run(main())


@on_versions()
def test_a_vhost_named_like_a_path_of_the_api_lists_only_its_own_queues(world, endpoint):
    world.amqp.declare("theirs")
    world.connect(world.new_vhost("detailed")).declare("ours")
    assert call(endpoint, read_names, "detailed") == {"ours"}
    # A new queue has no totals until its first statistics are in.
    assert set(eventually(lambda: call(endpoint, read_totals, "detailed"))) == {"ours"}


@on_versions()
def test_a_new_quorum_queue_has_begun_afresh(world, endpoint):
    assert call(endpoint, await_members, world.vhost, "jobs", 0) is None
    world.amqp.declare("jobs", {"x-queue-type": "quorum"})
    members = call(endpoint, await_members, world.vhost, "jobs", 60)
    assert began_afresh(members, members)


@on_versions()
def test_a_wait_queue_is_not_idle_while_a_member_would_miss_its_deletion(world, endpoint):
    names = {"jobs", "warren.wait.jobs.1.1s"}
    for name in names:
        world.amqp.declare(name, {"x-queue-type": "quorum"})
    with HttpProxy(endpoint.management_url) as proxy:
        user = Endpoint(proxy.url, endpoint.amqp_url, *world.new_user("policymaker"))
        eventually(lambda: call(user, idle_queues, world.vhost, names) == names)
        silent = {"Raft State": "timeout", "Term": "", "Last Log Index": ""}
        with proxy.rewrite(lambda members: [*members, silent], path="/status"):
            assert call(user, idle_queues, world.vhost, names) == {"jobs"}
        with proxy.reply(500, b"", path="/status"):
            assert call(user, idle_queues, world.vhost, names) == {"jobs"}


def test_a_write_that_fails_with_no_reason_fails_alone(world, endpoint):
    with pytest.raises(Refused, match="HTTP 405"):
        call(endpoint, Management.put, "users", "bulk-delete", body={"password": "", "tags": ""})
    # RabbitMQ crashes while it words this refusal. One that mends that gives the refusal itself.
    with pytest.raises(Refused):
        call(endpoint, Management.put, "exchanges", world.vhost, "x", body={"type": "日本"})


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        pytest.param(500, b"", WriteFailed, id="a crash"),
        pytest.param(
            400, {"error": "x", "reason": "Node a@b could not be contacted"}, WriteFailed, id="a node is away"
        ),
        pytest.param(403, b"<h1>Forbidden</h1>", Refused, id="a proxy forbids this write"),
        pytest.param(404, b"<h1>No route</h1>", NotRabbitMQ, id="a proxy's 404 has deleted nothing"),
        pytest.param(502, b"", Unreachable, id="a proxy has no server"),
    ],
)
def test_what_a_failed_deletion_means(endpoint, status, body, error):
    with HttpProxy(endpoint.management_url) as proxy, proxy.reply(status, body), pytest.raises(error) as raised:
        call(replace(endpoint, management_url=proxy.url), Management.delete, "users", "nobody")
    assert raised.type is error and "<h1>" not in str(raised.value)


@on_versions()
def test_what_is_gone_counts_as_deleted(world, endpoint):
    for vhost in (world.vhost, "gone"):
        for path in (
            *((kind, vhost, "gone") for kind in ("queues", "exchanges", "policies", "permissions")),
            ("bindings", vhost, "e", "amq.topic", "q", "gone", "key"),
            ("bindings", vhost, "e", "amq.topic", "q", "gone", "key~hash"),
            ("topic-permissions", vhost, "gone", "amq.topic"),
            ("users", "gone"),
            ("vhosts", "gone"),
        ):
            call(endpoint, Management.delete, *path)


def test_a_reason_that_is_an_erlang_term_can_be_read(world, endpoint):
    rights = {"configure": "(", "write": "", "read": ""}
    with pytest.raises(Refused, match=r"invalid_regexp \( missing"):
        call(endpoint, Management.put, "permissions", world.vhost, world.new_user()[0], body=rights)


def test_a_binding_has_as_much_room_in_any_script(world, endpoint):
    world.amqp.declare("jobs")
    headers = {"city": "ж" * 2000}
    call(endpoint, Management.post, "bindings", world.vhost, "e", "amq.match", "q", "jobs", body={"arguments": headers})
    world.amqp.publish("", exchange="amq.match", headers=headers)
    assert world.amqp.ready("jobs") == 1


@pytest.mark.parametrize(
    "read",
    [(read_objects, None, [VHOSTS, USERS]), (allowed_user_id,), (read_queue, "/", "jobs", (4, 3))],
    ids=lambda read: read[0].__name__,
)
def test_a_reply_that_lacks_fields_is_named(endpoint, read):
    with HttpProxy(endpoint.management_url) as proxy, proxy.reply(200, [{}]), pytest.raises(NotRabbitMQ):
        call(replace(endpoint, management_url=proxy.url), *read)


def test_a_queue_is_not_idle_to_a_user_from_whom_its_consumers_are_hidden(world, endpoint):
    for name in ("busy", "idle"):
        world.amqp.declare(name)
    world.amqp.consume("busy")

    def idle_to(tags):
        user = Endpoint(endpoint.management_url, None, *world.new_user(tags))
        return lambda: call(user, idle_queues, world.vhost, ["busy", "idle"])

    blind, seeing = idle_to("policymaker"), idle_to("policymaker,monitoring")
    eventually(lambda: seeing() == {"idle"})
    assert "busy" not in blind()
    hidden_from = Endpoint(endpoint.management_url, None, *world.new_user("policymaker"))
    assert call(hidden_from, read_consumers, world.vhost) is None


def test_a_connection_that_rabbitmq_closes_gives_its_reason(world, endpoint):
    username, password = world.new_user()
    world.api.put("user-limits", username, "max-channels", value=0)

    async def main():
        async with await Amqp.connect(replace(endpoint, username=username, password=password), world.vhost) as amqp:
            await amqp.count("jobs")

    with pytest.raises(Unreachable, match="number of channels"):
        asyncio.run(main())


def test_the_private_methods_of_pika_send_frames_and_leave_a_silent_peer(world, endpoint):
    world.amqp.declare("jobs")
    world.amqp.publish("jobs")
    heard = {}

    async def main(proxy):
        async with await Amqp.connect(replace(endpoint, amqp_url=proxy.url), world.vhost) as amqp:
            async with asyncio.timeout(60):
                while not heard:  # A probe gives up on a queue that is slow to answer.
                    await Probe(amqp, heard.__setitem__).ask(["jobs"])
            proxy.drop_silently()
        # Well before missing heartbeats would end it.
        await asyncio.wait_for(amqp.closed, 20)

    with TcpProxy(endpoint.amqp_url) as proxy:
        asyncio.run(main(proxy))
    assert heard == {"jobs": Count(ready=1, consumers=0)}


def test_a_call_that_outlasts_its_client_is_an_ordinary_failure(endpoint):
    async def too_late(management):
        await management.close()
        await management.get("whoami")

    with pytest.raises(Unreachable, match="has closed its connection"):
        call(endpoint, too_late)


def test_a_password_that_stops_working_is_told_in_words(endpoint):
    with pytest.raises(Unauthorized, match="Check the user's password"):
        call(replace(endpoint, password="stale"), Management.get, "whoami")


def test_tls_to_a_plain_port_says_so(endpoint):
    with pytest.raises(TLSFailed, match="does not speak TLS"):
        call(
            replace(endpoint, management_url=endpoint.management_url.replace("http", "https")),
            read_objects,
            None,
            [USERS],
        )


def test_a_node_that_cannot_catch_up_ends_the_pass(endpoint):
    with HttpProxy(endpoint.management_url) as proxy:
        proxy.reply(400, {"error": "bad_request", "reason": "timeout"})
        with pytest.raises(Unreachable, match="may be behind"):
            call(
                replace(endpoint, management_url=proxy.url),
                catch_up,
                "/",
                PutPolicy(Policy("p", "^$", "queues", 0, {})),
            )
