import pytest

from warren.topology.kinds import uris

ONE, TWO = "amqp://app:p,w@one/shop", "amqps://app:pw@two:5671/%2F"


@pytest.mark.parametrize(
    "text",
    [f"{ONE}\n{TWO}\n", f"\ufeff{ONE}\r\n\r\n{TWO}\r\n", f"{ONE},{TWO}", f" {ONE} , {TWO},", f"{ONE} {TWO}"],
)
def test_a_secret_gives_the_same_uris_however_it_was_saved(text):
    assert (uris.split(text), uris.malformed(text), uris.forbidden_to_tenants(text)) == ([ONE, TWO], None, None)


@pytest.mark.parametrize(
    "text",
    ["\n", "rabbit:5672", f'"{ONE}"', "amqp://app:s3cret pw@host", "amqp://app:s3cretü@host", f"{ONE}\n" * 33],
)
def test_a_malformed_uri_is_refused_without_being_quoted(text):
    assert "s3cret" not in uris.malformed(text)


@pytest.mark.parametrize(
    "uri",
    [
        "amqp://",
        "amqp:///other",
        "amqp://app:pw@/other",
        "amqp://app:pw@:5672/other",
        "amqp://localhost/other",
        "amqp://app@localhost/other",
        "amqp://:pw@localhost/other",
        "amqp://localhost/app:pw@host",
        "amqp://localhost?app:pw@host",
        "amqp://guest:guest@localhost/other",
        "amqp://%67uest:guest@localhost/other",
        "amqps://app:pw@host?cacertfile=/etc/ca.pem",
        "amqps://app:pw@host?heartbeat=5&%6Beyfile=key",
        "amqps://app:pw@host?heartbeat=5;keyfile=key",
        "amqps://app:pw@host?auth_mechanism=external",
    ],
)
def test_a_tenants_uri_cannot_borrow_rights_or_name_a_file(uri):
    assert uris.forbidden_to_tenants(uri)
    assert uris.forbidden_to_tenants(f"{ONE},{uri}")


def test_a_tenant_may_tune_the_connection():
    assert uris.forbidden_to_tenants("amqps://app:p%40w@[::1]:5671/a?heartbeat=5&verify=verify_peer") is None
