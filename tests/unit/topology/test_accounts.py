import pytest

from tests.support.topology import parsed
from warren.api.endpoint import Endpoint
from warren.api.pod_references import read_by
from warren.broker.grants import missing_grant
from warren.topology.kinds.accounts import binding_secret, may_write_secret


@pytest.mark.parametrize(
    ("written_for", "expected"),
    [
        pytest.param(None, False, id="Warren did not write it"),
        pytest.param("app", True, id="its own"),
        pytest.param("holder", False, id="another User still names it"),
        pytest.param("broken", False, id="a claim stands while its spec is mended"),
        pytest.param("moved", True, id="that User names another now"),
        pytest.param("gone", True, id="that User is gone"),
    ],
)
def test_who_may_write_a_secret_that_exists(written_for, expected):
    app = parsed("User", "app", secretName="s")
    others = [
        parsed("User", "holder", secretName="s"),
        parsed("User", "broken", secretName="s", unknown=1),
        parsed("User", "moved", secretName="t"),
    ]
    assert may_write_secret(app, written_for, {user.ref: user for user in others}.get) is expected


def test_the_secret_has_the_brokers_ca_and_management_address_but_none_of_its_credentials():
    endpoint = Endpoint("https://mq/ui", "amqps://mq", "admin", "private", "the CA", "private", "private")
    secret = binding_secret(endpoint, "shop", "app", "chosen")
    assert (secret["management-uri"], secret["ca.crt"]) == ("https://mq/ui", "the CA")
    assert "private" not in str(secret)


@pytest.mark.parametrize(
    ("refused", "remedy"),
    [
        ("read access to queue 'jobs'", "Add 'jobs' to consume"),
        ("write access to exchange 'amq.default'", "Add '' to publish"),
        ("configure access to queue 'jobs.dlq'", "Add 'jobs.dlq' to consume"),
        ("write access to exchange 'warren.send.1'", "Let permissions.write"),
        ("write access to topic 'a.b'", "Let topicPermissions[].write"),
    ],
)
def test_a_refused_right_names_the_field_that_gives_it(refused, remedy):
    words = f"ACCESS_REFUSED - {refused} in vhost 'shop' refused for user 'shop.app'"
    assert remedy in missing_grant(words, "User shop/app") and missing_grant(words, None) == ""


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        pytest.param({"volumes": [{"secret": {"secretName": "s"}}]}, True, id="a volume"),
        pytest.param({"volumes": [{"projected": {"sources": [{"secret": {"name": "s"}}]}}]}, True, id="a projection"),
        pytest.param({"initContainers": [{"envFrom": [{"secretRef": {"name": "s"}}]}]}, True, id="an init container"),
        pytest.param({"containers": [{"envFrom": [{"configMapRef": {"name": "s"}}]}]}, False, id="a ConfigMap"),
    ],
)
def test_which_pods_read_a_secret(pod, expected):
    assert (("Secret", "s") in read_by(pod)) is expected
