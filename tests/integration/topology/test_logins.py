"""A User's logins on real servers: rotation under traffic, and the forms without a plain password."""

import contextlib
import os
import signal
import ssl
import threading

import pytest
from pika.exceptions import AMQPError

from tests.support import HttpProxy, eventually, on_versions, resource
from tests.support.amqp import Amqp
from tests.support.rotation import SECRET, Pod, application, logins, rotate, rotate_with_kills, template_of
from warren.sandbox import Operator
from warren.topology.kinds import accounts

ROTATIONS = int(os.environ.get("WARREN_ROTATIONS", "0"))


@on_versions("3.13", "4.3")
def test_the_old_login_goes_once_its_last_connection_has(world):
    world.settle(application(rotation={"overlap": "0s"}))
    old, template = world.connect(uri=world.secret(SECRET)["uri"]), template_of(world)
    old.publish("jobs", "before")
    rotate(world, 1)
    world.wait_reason("User", "app", "Ready", saying="stays until it has no connection. It is still used by 127.0.0.1.")
    assert template_of(world) != template
    old.publish("jobs", "meanwhile")
    old.close()
    eventually(lambda: logins(world) == [f"{world.namespace}.app~warren"])
    new = world.connect(uri=world.secret(SECRET)["uri"])
    assert [message.text for message in new.drain("jobs")] == ["before", "meanwhile"]
    assert world.get("Deployment", "app")["metadata"]["generation"] == 2


@on_versions("3.13", "4.3")
def test_a_hash_logs_in_and_a_passwordless_user_does_not(world):
    uri = world.uri(username=f"{world.namespace}.app", password="chosen")
    world.put_secret("hash", passwordHash=accounts.hashed("chosen", b"salt", "rabbit_password_hashing_sha512"))
    world.settle(resource("User", "app", passwordHashSecretRef={"name": "hash"}))
    assert world.connect(uri=uri).channel()
    world.settle(resource("User", "app", passwordless=True, secretMetadata={"labels": {"team": "shop"}}))
    with pytest.raises(AMQPError):
        world.connect(uri=uri).channel()
    assert world.get("Secret", SECRET)["metadata"]["labels"] == {"team": "shop"}


@contextlib.contextmanager
def repeating(work):
    """Yields the errors that `work` has raised."""
    errors, stop = [], threading.Event()

    def run():
        while not stop.wait(0.1):
            try:
                work()
            except Exception as error:
                errors.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield errors
    finally:
        stop.set()
        thread.join()


@pytest.mark.skipif(not ROTATIONS, reason="`make rotations` runs it")
def test_rotations_refuse_no_login_with_the_operator_killed_at_each_step(watched, proxy):
    world, confirmed, received = watched, [], set()
    world.settle(application(rotation={"overlap": "3s"}))
    world.operator.stop()
    pod, tls, pair = Pod(world), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), world.plane.authority.issue(world.id)
    tls.load_cert_chain(pair.certificate, pair.key)

    def publish():
        with contextlib.closing(Amqp(pod.uri)) as client:
            client.publish("jobs", str(len(confirmed)))
            confirmed.append(str(len(confirmed)))

    def consume():
        with contextlib.closing(Amqp(pod.uri)) as client:
            received.update(message.text for message in client.drain("jobs"))

    with HttpProxy(world.plane.url, server_tls=tls, client_tls=world.plane.api.endpoint.tls) as front:
        kubeconfig = world.plane.write_kubeconfig(world.id, token=world.plane.operator_token, server=front.url)
        with Operator(kubeconfig) as world.operator, repeating(publish) as refused, repeating(consume) as refused_too:
            proxies = {"rabbitmq": proxy, "kubernetes": front}
            rotate_with_kills(
                world, proxies, ROTATIONS, pod.follow, lambda: world.operator.process.signal(signal.SIGSTOP)
            )
    consume()
    print(f"{ROTATIONS} rotations, {pod.starts - 1} rollouts, {len(confirmed)} messages, each on a new connection")
    assert (refused, refused_too, received, pod.starts) == ([], [], set(confirmed), ROTATIONS + 1)
