import pytest

from warren.api.resource import parse
from warren.topology.claims.addresses import address_of


def broker(namespace, url):
    spec = {"managementUrl": url, "credentialsSecretRef": {"name": "s"}}
    return parse({"kind": "Broker", "metadata": {"name": "default"}, "spec": spec}, namespace)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        pytest.param("http://mq:15672", "http://mq:15672", False, id="each namespace has its own short names"),
        pytest.param("http://mq/v1.0", "http://mq/v1.0", False, id="a dot in the path does not qualify the host"),
        pytest.param("http://mq.infra", "http://mq.infra/", True, id="a last slash means nothing"),
        pytest.param("http://localhost:1", "http://localhost:1", True, id="localhost is no Service"),
        pytest.param("http://[::1]:1", "http://[::1]:1", True, id="nor is an address"),
        pytest.param("http://[1]", "http://[1]", True, id="even one that is malformed"),
        pytest.param("http://mq.infra:1", "http://mq.infra:2", False, id="another port"),
    ],
)
def test_brokers_of_two_namespaces(one, other, same):
    assert (address_of(broker("a", one)) == address_of(broker("b", other))) is same
