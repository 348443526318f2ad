import pytest

from tests.support.topology import parsed
from warren.topology.kinds.accounts import may_write_secret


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
