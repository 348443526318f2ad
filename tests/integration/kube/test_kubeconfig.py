"""Credential plugins and proxies in a kubeconfig work for Warren as they do for kubectl."""

import base64
import json
import select
import socket
import socketserver
import subprocess
import sys
import threading

import pytest
import yaml

from tests.support import forked, resource
from warren.sandbox import Operator, free_port

VERSION = "client.authentication.k8s.io/v1"
STATUS = ["status", "-n", "kube-public"]


def write_kubeconfig(plane, directory, user=None, **cluster):
    config = yaml.safe_load(plane.operator_kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster
    config["users"][0]["user"] = user or config["users"][0]["user"]
    (directory / "kubeconfig").write_text(json.dumps(config))
    return directory / "kubeconfig"


def with_plugin(plane, directory, script, cluster=None, **plugin):
    (directory / "bin").mkdir()
    (directory / "bin/login").write_text(f"#!/bin/sh\n{script}\n")
    (directory / "bin/login").chmod(0o700)
    user = {"exec": {"apiVersion": VERSION, "command": "./bin/login", "interactiveMode": "IfAvailable", **plugin}}
    return plane.env | {"KUBECONFIG": str(write_kubeconfig(plane, directory, user, **cluster or {}))}


def answer(**status):
    return f"printf %s '{json.dumps({'apiVersion': VERSION, 'kind': 'ExecCredential', 'status': status})}'"


def test_a_plugin_beside_the_kubeconfig_is_told_what_kubectl_tells_it(plane, tmp_path):
    script = f'echo "$KUBERNETES_EXEC_INFO" > "$TOLD"; {answer(token=plane.token)}'
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "test"}}]
    variables = [{"name": "TOLD", "value": str(tmp_path / "told")}]
    env = with_plugin(plane, tmp_path, script, {"extensions": extensions}, provideClusterInfo=True, env=variables)
    told = []
    for run in (
        lambda: forked.run(STATUS, env),
        lambda: subprocess.run([plane.bin / "kubectl", "get", "namespaces"], env=env, input=b"", capture_output=True),
    ):
        done = run()
        assert done.returncode == 0, done.stderr
        told.append(json.loads((tmp_path / "told").read_text()))
    assert told[0] == told[1]
    assert base64.b64decode(told[0]["spec"]["cluster"]["certificate-authority-data"]).startswith(b"-----BEGIN")


def test_a_prompt_shows_while_the_plugin_waits(plane, tmp_path):
    wait = f"while [ ! -e {tmp_path}/entered ]; do sleep 0.1; done"
    env = with_plugin(plane, tmp_path, f"echo 'Enter the code ABCD' >&2; {wait}; {answer(token=plane.token)}")
    status = [sys.executable, "-m", "warren", *STATUS]
    with subprocess.Popen(status, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as command:
        shown = select.select([command.stderr], [], [], 60)[0] and command.stderr.readline()
        (tmp_path / "entered").touch()
    assert (shown, command.returncode) == ("Enter the code ABCD\n", 0)


@pytest.mark.parametrize(
    ("script", "plugin", "words"),
    [
        pytest.param("exit 3", {}, "failed with exit code 3", id="it fails"),
        pytest.param("echo hunter2", {}, "printed no token", id="it prints something else"),
        pytest.param("", {"command": "./absent", "installHint": "Ask for it."}, "Ask for it.", id="it is missing"),
        pytest.param("", {"interactiveMode": "Always"}, "needs a terminal", id="it needs a terminal"),
    ],
)
def test_a_plugin_that_gives_no_login_is_named_as_the_cause(plane, tmp_path, script, plugin, words):
    done = forked.run(STATUS, with_plugin(plane, tmp_path, script, **plugin))
    assert done.returncode == 1
    assert "credential plugin" in done.stderr and words in done.stderr
    assert "You lack" not in done.stderr and "hunter2" not in done.stderr


class Socks(socketserver.BaseRequestHandler):
    """SOCKS5 without a login. It knows one host name, which stands for loopback."""

    def handle(self):
        def read(count):
            return self.request.recv(count, socket.MSG_WAITALL)

        read(read(2)[1])
        self.request.sendall(b"\5\0")
        assert read(4) == b"\5\1\0\3" and read(read(1)[0]) == b"behind-the-proxy.test"
        with socket.create_connection(("127.0.0.1", int.from_bytes(read(2)))) as server:
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            other = {server: self.request, self.request: server}
            while chunk := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(chunk)


@pytest.fixture
def socks():
    with socketserver.ThreadingTCPServer(("127.0.0.1", free_port()), Socks) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        yield f"socks5://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_commands_and_the_operator_go_through_a_socks_proxy(bare_world, operator, socks, tmp_path):
    world, plane = bare_world, bare_world.plane
    cluster = {"server": f"https://behind-the-proxy.test:{plane.port}", "proxy-url": socks}
    env = plane.env | {"KUBECONFIG": str(write_kubeconfig(plane, tmp_path, **cluster))}
    assert "mismatch" in forked.run(STATUS, env).stderr

    kubeconfig = write_kubeconfig(plane, tmp_path, **cluster, **{"tls-server-name": "localhost"})
    assert forked.run(STATUS, env).returncode == 0
    operator.stop()
    with Operator(kubeconfig):
        # Applied after the start, and due before the next list: only a watch can bring these.
        world.settle(world.broker(), resource("Queue", "jobs"), timeout=45)


@pytest.mark.parametrize(("scheme", "words"), [("socks5", "the SOCKS proxy failed"), ("socks4", "must start with")])
def test_a_proxy_that_does_not_work_is_named_without_its_password(plane, tmp_path, scheme, words):
    kubeconfig = write_kubeconfig(plane, tmp_path, **{"proxy-url": f"{scheme}://me:hunter2@127.0.0.1:{free_port()}"})
    done = forked.run(STATUS, plane.env | {"KUBECONFIG": str(kubeconfig)})
    assert done.returncode == 1 and words in done.stderr and "hunter2" not in done.stderr
