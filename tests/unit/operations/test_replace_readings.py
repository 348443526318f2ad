"""How `warren replace` learns the size of a backlog from statistics that lag."""

import contextlib
from types import SimpleNamespace

import pytest

from tests.support.memory.timeline import Loop, Timeline
from warren import clock
from warren.operations.replace.readings import ready_bytes


def sample(count, size):
    return {"messages_ready": count, "message_bytes_ready": size}


@pytest.mark.parametrize(
    ("every_five_seconds", "size"),
    [
        pytest.param([sample(3, 30)], 30, id="fresh"),
        pytest.param([sample(0, 0), sample(3, 0), sample(3, 30)], 30, id="the size is behind the count"),
        pytest.param([sample(6, 120)], 60, id="both stay behind"),
        pytest.param([{}], None, id="no statistics"),
    ],
)
def test_the_size_of_three_ready_messages(every_five_seconds, size):
    timeline = Timeline()
    began = timeline.monotonic()

    async def get(*_, **__):
        return every_five_seconds[min(int(timeline.monotonic() - began) // 5, len(every_five_seconds) - 1)]

    async def count():
        return SimpleNamespace(ready=3)

    management = SimpleNamespace(get=get, expecting_fields=contextlib.nullcontext)
    queue = SimpleNamespace(connection=SimpleNamespace(management=management), vhost="/", name="jobs", count=count)
    with (
        clock.given(timeline.clock),
        contextlib.closing(Loop(timeline, None)) as loop,
        contextlib.closing(timeline.servers),
    ):
        reading = loop.start(ready_bytes(queue))
        timeline.sleep(60)
    assert reading.result() == size
