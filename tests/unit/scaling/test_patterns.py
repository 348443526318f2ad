import asyncio

from warren.operations.scale import patterns
from warren.operations.scale.patterns import Matcher


def test_a_slow_pattern_lets_other_work_run_and_is_given_up(monkeypatch):
    tried, between_turns = [], []

    class Slow:
        def fullmatch(self, name):
            tried.append(name)

    monkeypatch.setattr(patterns, "compile_pattern", lambda _: Slow())
    monkeypatch.setattr(patterns.time, "thread_time", lambda: len(tried) / 1000)

    async def run():
        matching = asyncio.create_task(Matcher("slow", asyncio.Lock()).matches(frozenset(map(str, range(1000)))))
        while not matching.done():
            before = len(tried)
            await asyncio.sleep(0)
            between_turns.append(len(tried) - before)
        return matching.result()

    assert asyncio.run(run()) is None
    assert max(between_turns) <= 3
    assert len(tried) < 300


def test_matches_follow_the_names():
    async def run():
        matcher = Matcher("a.", asyncio.Lock())
        return [await matcher.matches(frozenset(names)) for names in (["a2", "b1", "a1"], ["a2", "a3", "a33"])]

    assert asyncio.run(run()) == [["a1", "a2"], ["a2", "a3"]]
