"""Tasks around transfers that only say when they are stopped."""

import asyncio
from types import SimpleNamespace

from warren.dashboard.requests import TaskRequest
from warren.dashboard.tasks import State, Tasks
from warren.messages.progress import Progress

QUEUE = SimpleNamespace(connection=SimpleNamespace(identity=SimpleNamespace(cluster="c")), vhost="/", name="jobs.dlq")


def request(action, name="jobs"):
    return TaskRequest(action=action, subject={"kind": "queue", "namespace": "shop", "name": name}, selection={})


def reading(tasks, *, question=None):
    async def work(task):
        if question:
            await task.ask(question)
        stopped = asyncio.Event()
        transfer = SimpleNamespace(progress=Progress(), stop=stopped.set)
        async with tasks.turn(task, QUEUE), task.watch("Reading", transfer, None):
            await stopped.wait()

    return work


async def settled():
    for _ in range(10):
        await asyncio.sleep(0)


def test_tabs_share_a_look_until_it_is_forgotten():
    async def main():
        tasks = Tasks()
        first, second = (tasks.start(request("look"), reading(tasks)) for _ in range(2))
        tasks.forget(tasks.looks_at(first.request.subject))
        assert first is second is not tasks.start(request("look"), reading(tasks))
        await tasks.close()

    asyncio.run(main())


def test_queues_that_share_a_dead_letter_queue_are_read_one_after_the_other():
    async def main():
        tasks = Tasks()
        first, second = (tasks.start(request("look", name), reading(tasks)) for name in ("jobs", "mail"))
        await settled()
        assert (first.state, second.state) == (State.RUNNING, State.WAITING)
        first.stop()
        await settled()
        assert (first.state, second.state) == (State.STOPPED, State.RUNNING)
        await tasks.close()

    asyncio.run(main())


def test_a_question_holds_no_turn_and_one_that_is_closed_changes_nothing():
    async def main():
        tasks = Tasks()
        drop = tasks.start(request("drop"), reading(tasks, question="Drop?"))
        look = tasks.start(request("look"), reading(tasks))
        await settled()
        assert (drop.state, look.state) == (State.ASKING, State.RUNNING)
        await tasks.close()
        assert (drop.state, drop.is_changing, tasks.to_announce()) == (State.STOPPED, False, [])

    asyncio.run(main())


def test_an_action_stops_the_look_before_it_and_is_announced_until_its_end_is_seen():
    async def main():
        tasks = Tasks()
        look = tasks.start(request("look"), reading(tasks))
        drop = tasks.start(request("drop"), reading(tasks, question="Drop?"))
        await settled()
        drop.confirm()
        await settled()
        tasks.tidy()
        await settled()
        assert (look.state, drop.state) == (State.STOPPED, State.RUNNING)
        await tasks.close()
        assert tasks.to_announce() == [drop]
        tasks.get(drop.id)
        assert tasks.to_announce() == []

    asyncio.run(main())
