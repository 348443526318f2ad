from warren.dashboard.history import MOST_SAMPLES, History


def history_of(depths):
    history = History()
    for index, depth in enumerate(depths):
        history.add(5.0 * index, [depth, *[0] * 7])
    return history


def test_an_idle_queue_costs_two_samples():
    assert history_of([0] * 5000).as_json()["at"] == [0, 24_995]


def test_a_long_history_is_bounded_and_keeps_its_start_its_peak_and_its_latest_samples():
    depths = [index % 7 for index in range(5000)]
    depths[33] = 900
    kept = history_of(depths).as_json()
    assert len(kept["at"]) <= MOST_SAMPLES and kept["at"] == sorted(set(kept["at"]))
    assert (kept["at"][0], max(kept["ready"]), kept["ready"][-200:]) == (0, 900, depths[-200:])


def test_a_failed_reading_is_a_gap_and_not_zero():
    history = history_of([3])
    history.add(5)
    assert history.as_json()["ready"] == history.recent_depths() == [3, None]


def test_a_queue_that_has_long_been_empty_has_no_recent_depths():
    assert history_of([9] + [0] * 100).recent_depths() is None
