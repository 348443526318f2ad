import ssl

import pytest

from warren.sandbox import HttpError
from warren.sandbox.web import Endpoint


@pytest.mark.parametrize(("listener", "path"), [("client", "/health"), ("peer", "/members")])
def test_etcd_answers_only_those_who_can_read_the_sandbox_s_directory(plane, listener, path):
    (url,) = (flag.partition("=")[2] for flag in map(str, plane.etcd.command) if f"listen-{listener}-urls" in flag)
    assert plane.directory.stat().st_mode & 0o077 == 0
    assert Endpoint(url, tls=plane.etcd_api.tls).answers(path)

    without_a_key = ssl.create_default_context(cafile=plane.directory / "etcd-ca.crt")
    for stranger in (Endpoint(url, tls=without_a_key), Endpoint(url.replace("https:", "http:"))):
        with pytest.raises((OSError, HttpError)):
            stranger.request("GET", path)
