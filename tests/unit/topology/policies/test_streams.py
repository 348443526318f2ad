import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.topology.model.objects import Key, Snapshot
from warren.topology.policies.effective import Effects
from warren.topology.policies.streams import SEGMENT_SIZE


def stream(**spec):
    return parsed("Queue", "log", type="stream", **spec)


def applied(*resources, name="log"):
    """After each resource in turn: the segment size in the policy, and the Ready message."""
    snapshot = Snapshot()
    for resource in resources:
        result = simulated(claims_of([resource]), snapshot)
        snapshot, verdict = result.after, result.outcomes[resource.ref].verdict
        assert verdict.reason == "Ready"
        assert simulated(claims_of([resource]), snapshot).steps == ()
    return Effects(snapshot).now(snapshot.entities[Key("queue", name)], SEGMENT_SIZE), verdict.message


@pytest.mark.parametrize(
    ("spec", "size"),
    [
        pytest.param({}, None, id="no limit, RabbitMQ's size"),
        pytest.param({"maxBytes": "10M"}, 1_000_000, id="a tenth of maxBytes"),
        pytest.param({"maxBytes": "1Ti"}, None, id="never above RabbitMQ's size"),
        pytest.param({"maxAge": "1m"}, 1_000_000, id="a short age"),
        pytest.param({"maxAge": "30d"}, 50_000_000, id="a long age"),
        pytest.param({"maxAge": "30d", "maxBytes": "1M"}, 100_000, id="the smaller of the two"),
        pytest.param({"maxAge": "1m", "extraPolicy": {SEGMENT_SIZE: 7}}, 7, id="a stated size stands"),
        pytest.param({"maxAge": "1m", "arguments": {f"x-{SEGMENT_SIZE}": 7}}, 7, id="so does an argument"),
    ],
)
def test_a_new_stream_gets_a_segment_size_at_which_its_limit_acts(spec, size):
    assert applied(stream(**spec)) == (size, "The queue 'log' is as declared.")


@pytest.mark.parametrize(
    ("before", "after", "size", "says"),
    [
        pytest.param({}, {"maxBytes": "1Mi"}, None, "maxBytes cannot act", id="maxBytes added"),
        pytest.param({}, {"maxAge": "1h"}, None, "maxAge cannot act", id="maxAge added"),
        pytest.param({"maxBytes": "1G"}, {"maxBytes": "1M"}, 10**8, "100,000,000 bytes", id="maxBytes lowered"),
        pytest.param({}, {"extraPolicy": {SEGMENT_SIZE: 7}}, None, "does not have 7", id="a size added later"),
    ],
)
def test_an_existing_stream_says_what_cannot_act(before, after, size, says):
    found, message = applied(stream(**before), stream(**after))
    assert found == size and says in message


def test_a_limit_that_still_spans_segments_is_edited_without_remark():
    assert applied(stream(maxBytes="10M"), stream(maxBytes="5M")) == (1_000_000, "The queue 'log' is as declared.")


def test_the_size_is_remembered_while_a_stream_has_no_limit():
    assert applied(stream(maxBytes="10M"), stream(), stream(maxBytes="5M"))[0] == 1_000_000


def test_only_the_new_partitions_of_a_super_stream_get_the_size():
    old, grown = parsed("SuperStream", "s", partitions=1), parsed("SuperStream", "s", partitions=2, maxBytes="1M")
    size, message = applied(old, grown, name="s-1")
    assert size == 100_000 and "On queue 's-0', maxBytes cannot act" in message
