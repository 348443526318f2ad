import pytest

from tests.support.diagnosis import diagnosed, made, queue, traffic, worker
from warren.diagnosis import paging

TROUBLES = {
    "MessagesFailing": {"samples": traffic(5, 1, arrive=4, reject=4)},
    "ConsumerHung": {"samples": traffic(5, 1)},
    "NoConsumer": {"samples": traffic(5), "consumers": 0},
    "FallingBehind": {"samples": traffic(5, 1, arrive=4, finish=2)},
}


def pages(followed, queues):
    found = diagnosed(
        *(made("Queue", name) for name in "abc"),
        worker(queueRefs=[{"name": name} for name in followed]),
        queues=queues,
    )
    return sorted((ref.name, reason) for ref, reason in paging.lasting_causes(found) - paging.explained(found))


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize(
    ("followed", "troubled", "paged"),
    [
        pytest.param("ab", "ab", "w", id="both Queues of a Worker"),
        pytest.param("ab", "b", "w", id="one of its two"),
        pytest.param("a", "a", "a", id="its only Queue"),
        pytest.param("ab", "abc", "cw", id="also a Queue that it does not follow"),
    ],
)
def test_a_worker_of_several_queues_pages_in_their_place(trouble, followed, troubled, paged):
    queues = [queue(name, **(TROUBLES[trouble] if name in troubled else {})) for name in "abc"]
    assert pages(followed, queues) == [(name, trouble) for name in paged]


def test_a_full_queue_pages_and_its_worker_does_not():
    queues = [queue("a", traffic(5, 1), max_length=5), queue("b"), queue("c")]
    assert {name for name, _ in pages("ab", queues)} == {"a"}
