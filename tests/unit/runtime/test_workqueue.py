import asyncio

from warren.runtime.workqueue import WorkQueue


def run(scenario, handle):
    async def main():
        queue = WorkQueue("test", handle)
        task = asyncio.create_task(queue.run())
        async with asyncio.timeout(30):
            await scenario(queue)
        task.cancel()

    asyncio.run(main())


def test_adds_collapse_a_key_runs_alone_and_others_do_not_wait():
    started, release = asyncio.Queue(), asyncio.Event()

    async def handle(key):
        started.put_nowait(key)
        if key == "slow":
            await release.wait()

    async def scenario(queue):
        queue.add("slow")
        assert await started.get() == "slow"
        for _ in range(5):
            queue.add("slow")
        queue.add("quick")
        assert await started.get() == "quick"
        release.set()
        assert await started.get() == "slow"
        queue.add("last")
        assert await started.get() == "last"

    run(scenario, handle)


def test_a_key_that_fails_runs_again():
    tries, done = [], asyncio.Event()

    async def handle(key):
        tries.append(key)
        if len(tries) == 1:
            raise RuntimeError("once")
        done.set()

    async def scenario(queue):
        queue.add("key")
        await done.wait()

    run(scenario, handle)
    assert tries == ["key", "key"]


def test_a_key_whose_handler_meets_a_cancelled_task_runs_again():
    runs = asyncio.Queue()

    async def handle(key):
        runs.put_nowait(key)
        raise asyncio.CancelledError

    async def scenario(queue):
        queue.add("a")
        assert [await runs.get(), await runs.get()] == ["a", "a"]

    run(scenario, handle)
