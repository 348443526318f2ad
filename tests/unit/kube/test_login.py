"""A kubeconfig and the environment mean to Warren what they mean to kubectl."""

import asyncio
import json
import os
import ssl

import pytest

from warren.kube import login
from warren.kube.errors import KubeError


def kubeconfig(name, current=None):
    return json.dumps(
        {
            "current-context": name if current is None else current,
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.test"}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "users": [{"name": name, "user": {"token": "token"}}],
        }
    )


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(*texts, context=None):
        paths = [tmp_path / str(number) for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            if text is not None:
                path.write_text(text)
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
        return asyncio.run(login.load(context))

    return load


@pytest.mark.parametrize(
    ("texts", "context", "cluster"),
    [
        pytest.param([kubeconfig("a"), kubeconfig("b")], None, "a", id="the first current context wins"),
        pytest.param([kubeconfig("a", ""), kubeconfig("b")], None, "b", id="an empty one is none"),
        pytest.param([None, "", kubeconfig("b")], None, "b", id="missing and empty files are passed over"),
        pytest.param([kubeconfig("a"), kubeconfig("b")], "b", "b", id="the option wins over both"),
    ],
)
def test_several_kubeconfigs(load, texts, context, cluster):
    assert load(*texts, context=context).server == f"https://{cluster}.test"


def test_a_second_login_stays_with_the_cluster_of_the_first(load):
    first = load(kubeconfig("a"), kubeconfig("b"))
    assert load(kubeconfig("a", "b"), kubeconfig("b")).server == first.server


@pytest.mark.parametrize(
    ("text", "saying"), [(None, "missing or empty"), ("token: [hunter2", "not valid YAML"), ("[1]", "Cannot use")]
)
def test_a_bad_kubeconfig_is_named_and_not_quoted(load, text, saying):
    with pytest.raises(KubeError, match=saying) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_certificates_are_verified_alike_on_every_python(load, monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags = ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    tls = load(kubeconfig("a")).tls
    assert tls.verify_flags == ssl.VERIFY_X509_PARTIAL_CHAIN
    assert tls.check_hostname and tls.verify_mode == ssl.CERT_REQUIRED


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        pytest.param("api.example.test", "", True, id="by default"),
        pytest.param("api.example.test", "other, .example.test", False, id="a domain"),
        pytest.param("10.96.0.1", ".svc, 10.96.0.0/12", False, id="a range"),
        pytest.param("10.0.0.1", "10.96.0.0/12", True, id="outside the range"),
        pytest.param("[fd00::1]", "fd00::/8", False, id="an IPv6 range"),
        pytest.param("127.0.0.1", "", False, id="loopback"),
        pytest.param("localhost", "", False, id="loopback by name"),
    ],
)
def test_proxy_for(host, no_proxy, proxied):
    proxy = login.proxy_for(f"https://{host}:6443", {"https": "proxy.test:3128", "no": no_proxy})
    assert proxy == ("http://proxy.test:3128" if proxied else None)
