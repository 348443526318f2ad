import pytest

from tests.support.diagnosis import diagnosed, made, queue, traffic, worker
from warren.diagnosis import paging


@pytest.mark.parametrize(
    ("followed", "failing", "pages"),
    [
        pytest.param("ab", "ab", ["w"], id="a Worker that fails on two Queues"),
        pytest.param("ab", "b", ["w"], id="or on one of its two"),
        pytest.param("a", "a", ["a"], id="the only Queue of a Worker"),
        pytest.param("ab", "abc", ["c", "w"], id="a Queue that the Worker does not follow"),
    ],
)
def test_who_pages_for_failing_jobs(followed, failing, pages):
    found = diagnosed(
        *(made("Queue", name) for name in "abc"),
        worker(queueRefs=[{"name": name} for name in followed]),
        queues=[queue(name, traffic(5, 1, arrive=4, reject=4)) for name in failing],
    )
    paged = paging.lasting_causes(found) - paging.explained(found)
    assert sorted(ref.name for ref, reason in paged if reason == "MessagesFailing") == pages
