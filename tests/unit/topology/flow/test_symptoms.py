import pytest

from warren.topology.flow.settings import QueueSettings, Setting
from warren.topology.flow.symptoms import Counts, observe, resume, symptoms

LIMITED = QueueSettings(holds_dead_letters=True, delivery_limit=Setting("delivery-limit", 2, "policy"))
DELAYED = QueueSettings(holds_dead_letters=True, delivery_limit=LIMITED.delivery_limit, longest_retry_delay=10)
UNLIMITED = QueueSettings()


def reasons(reading, seconds, settings=LIMITED, version=(4, 3)):
    """`reading` gives the counts at a time. Returns the findings after each reading, 5 s apart."""
    history, found = resume((), reading(0), 0), []
    for now in range(0, seconds + 1, 5):
        history = observe(history, reading(now), settings, now)
        found.append([risk.reason for risk in symptoms(history, settings, version, now)])
    return found


def looping(per_second, backlog=0):
    return lambda t: Counts(1 + backlog, backlog, delivered=1 + int(t * per_second), redelivered=int(t * per_second))


@pytest.mark.parametrize(
    ("reading", "settings", "version", "within"),
    [
        pytest.param(looping(130), LIMITED, (4, 3), 5, id="a nack loop"),
        pytest.param(looping(130, backlog=100_000), LIMITED, (4, 3), 5, id="one that blocks a backlog"),
        pytest.param(looping(0.1), DELAYED, (4, 3), 100, id="one that retry slows down"),
        pytest.param(looping(130), UNLIMITED, (3, 13), 5, id="requeueing with no limit"),
        pytest.param(
            lambda t: Counts(2, 0, 0, 5 * t, 135 * t, 130 * t, 5 * t), LIMITED, (4, 3), 5, id="beside healthy traffic"
        ),
    ],
)
def test_a_loop_is_found_and_the_finding_does_not_flap(reading, settings, version, within):
    assert all(found == ["EndlessRedelivery"] for found in reasons(reading, 900, settings, version)[within // 5 :])


@pytest.mark.parametrize(
    ("reading", "version"),
    [
        pytest.param(lambda t: Counts(1, 0, 0, 50 * t, 150 * t, 100 * t), (4, 3), id="every message fails and dies"),
        pytest.param(lambda t: Counts(9000 - 9 * t, 8999 - 9 * t, 0, 0, 27 * t, 18 * t), (4, 3), id="a backlog dies"),
        pytest.param(lambda t: Counts(500, 500, 0, 0, 500 + 500 * (t > 9), 500 * (t > 9)), (4, 3), id="a crash"),
        pytest.param(lambda t: Counts(1, 0, 0, 0, 9000 * (t < 9), 9000 * (t < 9)), (4, 3), id="counters start again"),
        pytest.param(looping(130), (4, 2), id="before 4.3 every return counts"),
    ],
)
def test_redeliveries_that_a_limit_accounts_for_are_no_loop(reading, version):
    assert not any(reasons(reading, 600, LIMITED, version))


def test_the_finding_ends_with_the_loop():
    found = reasons(lambda t: looping(130)(min(t, 30)), 60)
    assert (found[6], found[-1]) == (["EndlessRedelivery"], [])


def test_dead_letters_count_as_held_after_a_minute_without_a_break():
    found = reasons(lambda t: Counts(3, 0, held=0 if t in (30, 120) else 3), 120)
    assert [5 * index for index, each in enumerate(found) if each == ["DeadLettersHeld"]] == [100, 105, 110, 115]


def test_messages_that_wait_for_a_retry_are_not_held():
    assert not any(reasons(lambda t: Counts(3, 0), 600, DELAYED))


def test_dead_letters_that_a_busy_queue_has_on_their_way_are_not_held():
    assert not any(reasons(lambda t: Counts(40, 0, held=1 + t % 35), 600))


@pytest.mark.parametrize(
    ("is_classic", "overflow", "key", "most", "found"),
    [
        (True, "reject-publish", "max-length", 9, ["OverLengthLimit"]),
        (True, "reject-publish-dlx", "max-length-bytes", 499, ["OverLengthLimit"]),
        (True, "reject-publish", "max-length", 10, []),
        (True, "reject-publish", "max-length-bytes", 500, []),
        (True, "drop-head", "max-length", 9, []),
        (False, "reject-publish", "max-length", 9, []),
    ],
)
def test_a_classic_queue_over_its_limit_is_found_with_its_unacknowledged_messages(
    is_classic, overflow, key, most, found
):
    settings = QueueSettings(length_limits=(Setting(key, most, "policy"),), overflow=overflow, is_classic=is_classic)
    assert reasons(lambda _: Counts(10, 8, size=500), 0, settings) == [found]
