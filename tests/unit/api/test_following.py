import weakref

from warren.api.following import matcher
from warren.api.resource import Ref


def test_queues_that_come_and_go_leave_no_lists_of_names_behind():
    kept = weakref.WeakSet()
    for number in range(10):
        names = frozenset({f"jobs.{number}", "other"})
        kept.add(names)
        assert matcher(r"jobs\..*", Ref("Broker", "shop", "default"), "/")(names) == {f"jobs.{number}"}
    assert len(kept) == 2
