import contextlib
import signal
import socket
import threading
from dataclasses import replace

import pytest

from warren.cli.commands.sandbox import running_stack
from warren.operations.errors import Failure
from warren.sandbox import stack
from warren.sandbox.web import Endpoint


def test_a_server_that_hangs_up_gives_a_message(monkeypatch):
    monkeypatch.setattr(stack, "running", lambda *_: contextlib.nullcontext())
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def hang_up():
        with server.accept()[0] as connection:
            connection.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=hang_up).start()
        with pytest.raises(Failure, match="GET /api"), running_stack("4.3"):
            Endpoint(f"http://127.0.0.1:{server.getsockname()[1]}").request("GET", "/api")


def test_a_refusal_and_a_timeout_are_the_socket_s_own_errors():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = Endpoint(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
        with pytest.raises(TimeoutError):
            endpoint.request("GET", "/api")
    with pytest.raises(ConnectionRefusedError):
        replace(endpoint, timeout=60).request("GET", "/api")
