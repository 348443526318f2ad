"""Credentials and authorities that change, throttling, and objects that others write to as well."""

import asyncio
import json
import ssl
import sys

import aiohttp
import pytest
import yaml
from yarl import URL

from tests.support import HttpProxy, eventually, resource
from warren.kube.client import MAX_ATTEMPTS, Kube, cause_of, path
from warren.kube.errors import KubeError
from warren.sandbox import Operator
from warren.sandbox.certificates import Authority

# Below the minute after which a list would bring what a watch has missed.
BY_WATCH = 45
MAPS = path("v1", "configmaps", "default")


class Front(HttpProxy):
    """The API server under a name and an authority of its own, with a kubeconfig whose files can be replaced."""

    def __init__(self, plane, directory):
        self._directory, self._tls = directory, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.replace_authority()
        super().__init__(plane.url, server_tls=self._tls, client_tls=plane.api.endpoint.tls)
        self.token, self.kubeconfig = directory / "token", directory / "kubeconfig"
        self.token.write_text(f"{plane.operator_token}\n")
        self.log_in_with({"tokenFile": "token"})

    def log_in_with(self, user):
        cluster = {"server": self.url, "certificate-authority": "ca.crt", "tls-server-name": "api.test"}
        config = {
            "current-context": "front",
            "clusters": [{"name": "front", "cluster": cluster}],
            "users": [{"name": "front", "user": user}],
            "contexts": [{"name": "front", "context": {"cluster": "front", "user": "front"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def replace_authority(self):
        pair = Authority(self._directory).issue("front", ["api.test"])
        self._tls.load_cert_chain(pair.certificate, pair.key)


@pytest.fixture
def front(plane, tmp_path, monkeypatch):
    with Front(plane, tmp_path) as front:
        monkeypatch.setenv("KUBECONFIG", str(front.kubeconfig))
        yield front


def with_kube(work):
    async def main():
        async with await Kube.connect() as kube:
            return await work(kube)

    return asyncio.run(main())


@pytest.mark.parametrize("earlier", ["echo expired", "exit 1"], ids=["a token ran out", "the plugin failed"])
def test_refused_requests_share_one_new_login_and_go_through(front, plane, tmp_path, earlier):
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}})
    script = f"cd {tmp_path}; echo >> logins; token=$(sh token) && printf '{answer}' $token"
    front.log_in_with({"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script]}})
    front.token.write_text(earlier)

    async def work(kube):
        front.token.write_text(f"while [ ! -e all-sent ]; do sleep 0.05; done; echo {plane.operator_token}")
        # With no credentials at all, only this server's answer is 401. Most let the anonymous user in.
        if earlier == "exit 1":
            front.reply(403, times=5)
        replies = asyncio.gather(*(kube.request("GET", MAPS) for _ in range(5)))
        try:
            await asyncio.to_thread(eventually, lambda: len(front.requests) == 5)
        finally:
            (tmp_path / "all-sent").touch()
        return await replies

    assert {reply["kind"] for reply in with_kube(work)} == {"ConfigMapList"}
    assert (tmp_path / "logins").read_text() == "\n\n"


def test_a_kubeconfig_that_acts_as_another_user_has_that_user_s_rights(plane, tmp_path, monkeypatch):
    config = yaml.safe_load(plane.kubeconfig.read_text())
    extra = {"example.test/reason": ["a", "b"]}
    config["users"][0]["user"] |= {"as": "reader", "as-uid": "7", "as-groups": ["one", "two"], "as-user-extra": extra}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))

    review = with_kube(lambda kube: kube.create(path("authentication.k8s.io/v1", "selfsubjectreviews", None), {}))
    groups = ["one", "two", "system:authenticated"]
    assert review["status"]["userInfo"] == {"username": "reader", "uid": "7", "groups": groups, "extra": extra}
    with pytest.raises(KubeError, match='User "reader" cannot list'):
        with_kube(lambda kube: kube.request("GET", MAPS))


def test_credentials_that_stay_bad_fail_with_the_server_s_answer(front):
    front.token.write_text("wrong")
    with pytest.raises(KubeError, match="Unauthorized"):
        with_kube(lambda kube: kube.request("GET", MAPS))
    assert len(front.requests) == 2


@pytest.mark.parametrize(
    ("method", "status", "retry_after", "sent"),
    [
        pytest.param("GET", 429, "0", MAX_ATTEMPTS, id="a read is tried again, a few times"),
        pytest.param("GET", 503, "0", MAX_ATTEMPTS, id="also while the server starts or stops"),
        pytest.param("GET", 503, None, 1, id="unless it does not say when"),
        pytest.param("GET", 429, "3600", 1, id="or that is past the deadline"),
        pytest.param("POST", 429, "0", 1, id="a write is left to its caller"),
    ],
)
def test_retry_after(front, method, status, retry_after, sent):
    front.reply(status, headers=retry_after and {"Retry-After": retry_after})
    with pytest.raises(KubeError) as raised:
        with_kube(lambda kube: kube.request(method, MAPS))
    assert (raised.value.status, len(front.requests)) == (status, sent)


def test_a_failure_is_told_without_the_request_s_secrets():
    url = URL("http://user:hunter2@proxy.test")
    request = aiohttp.RequestInfo(url, "CONNECT", {"Authorization": "Bearer hunter2"}, url)
    assert cause_of(aiohttp.ClientHttpProxyError(request, (), status=407, message="No")) == "HTTP 407, No"


def test_a_throttled_read_waits_as_it_is_told(front):
    front.reply(429, headers={"Retry-After": "1"}, times=1)
    assert with_kube(lambda kube: kube.get(MAPS))
    refused, served = front.requests
    assert (served.time - refused.time).total_seconds() >= 1


def notices(world, name, **metadata):
    world.apply(resource("Queue", name, metadata=metadata))
    world.wait_reason("Queue", name, "BrokerUnavailable", timeout=BY_WATCH)


def watches_of_queues(front):
    return [each for each in front.requests if "/queues" in each.path and "watch=true" in each.path]


def test_the_operator_goes_on_when_its_login_runs_out_and_the_authority_is_replaced(front, bare_world, operator):
    world = bare_world
    operator.stop()
    world.operator = Operator(front.kubeconfig, f"--namespace={world.namespace}")
    # As in a pod whose uid has no name.
    nameless = "import getpass, warren.cli.main as m; getpass.getuser = None; m.main()"
    world.operator.process.command[:3] = [sys.executable, "-c", nameless]
    with world.operator:
        another_operator_s = ["kopf.zalando.org/KopfFinalizerMarker"]
        notices(world, "first", finalizers=another_operator_s)

        eventually(lambda: watches_of_queues(front))
        refusal = front.reply(401, path="/queues.*watch=true", times=1)
        front.disconnect()
        eventually(lambda: refusal.hits)
        notices(world, "second")

        front.replace_authority()
        front.disconnect()
        notices(world, "third")
        assert world.get("Queue", "first")["metadata"]["finalizers"] == another_operator_s
        assert "Traceback" not in world.operator_log()


def test_a_user_s_secret_keeps_its_other_owners(world):
    def owners():
        return {each["kind"] for each in world.get("Secret", "app-rabbitmq")["metadata"].get("ownerReferences", ())}

    world.settle(resource("User", "app", deletionPolicy="Retain"))
    (other,) = world.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}})
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": other["metadata"]["uid"]}
    world.patch("Secret", "app-rabbitmq", {"metadata": {"ownerReferences": [reference]}})
    world.settle(resource("User", "app", deletionPolicy="Delete"))
    world.delete("User", "app")
    world.wait_gone("User", "app")
    assert "ConfigMap" in owners()
