"""Each test here is a script that runs twice: on the servers in memory, and then on the real ones.

All that the servers in memory say must be what the real ones say, although those may give further fields.
"""

import contextlib
import json

import pytest

from tests.support import eventually
from tests.support.memory import Memory, World
from warren.sandbox import HttpError

_SETTLED_AFTER = 6
# For these it is enough that both servers give one.
_ARBITRARY = {
    *("uid", "resourceVersion", "continue", "creationTimestamp", "deletionTimestamp", "lastTransitionTime"),
    *("password_hash", "consumer_tag", "rabbitmq_version", "Last Log Index"),
}


def _outcome(world, call, args, named):
    try:
        found = call(*args, **named)
    except HttpError as error:
        found = {"refused": error.status, "saying": error.message}
    return json.loads(json.dumps(found).replace(world.id, "<world>"), object_hook=_comparable)


def _comparable(fields):
    fields.pop("managedFields", None)
    return {key: "<any>" if key in _ARBITRARY else value for key, value in fields.items()}


def _as_far_as(real, modelled, key=None):
    """Without the fields, and the words of a refusal, that the model leaves out."""
    if isinstance(real, dict) and isinstance(modelled, dict) and modelled:
        return {key: _as_far_as(real[key], modelled[key], key) for key in modelled if key in real}
    if isinstance(real, list) and isinstance(modelled, list) and len(real) == len(modelled):
        return list(map(_as_far_as, real, modelled))
    return modelled if key == "saying" and modelled in real else real


class _Recorder:
    def __init__(self, world, time):
        self._world, self._time, self.outcomes = world, time, []

    def now(self, call, /, *args, **named):
        """Makes a call whose outcome, or refusal, must be the same on both."""
        self.outcomes.append(_outcome(self._world, call, args, named))

    def soon(self, call, /, *args, **named):
        """For a read of what the servers do by themselves."""
        self._time.sleep(_SETTLED_AFTER)
        self.now(call, *args, **named)


class _Checker:
    def __init__(self, world, outcomes):
        self._world, self._outcomes, self.differences = world, iter(outcomes), []

    def now(self, call, /, *args, **named):
        modelled = next(self._outcomes)
        if (real := self._real(modelled, call, args, named)) != modelled:
            self.differences.append(f"{call.__name__}{args} {named}\n  real:      {real}\n  in memory: {modelled}")

    def soon(self, call, /, *args, **named):
        modelled = next(self._outcomes)
        eventually(
            lambda: self._real(modelled, call, args, named) == modelled,
            explain=lambda: f"real:      {self._real(modelled, call, args, named)}\nin memory: {modelled}",
        )

    def _real(self, modelled, call, args, named):
        return _as_far_as(_outcome(self._world, call, args, named), modelled)


@pytest.fixture
def agree(tmp_path):
    """`agree(script, world)` calls `script(world, same)`, which makes its calls through `same.now` and `same.soon`."""

    def run(script, world):
        with contextlib.ExitStack() as stack:
            memory = Memory(tmp_path, stack)
            plane = memory.control_plane()
            options = {"operator": memory.operator(plane.url)} if world.operator else {"broker": False}
            modelled = World(plane, memory.rabbitmq(), **options)
            script(modelled, recorder := _Recorder(modelled, memory.time))
        assert recorder.outcomes
        script(world, checker := _Checker(world, recorder.outcomes))
        if checker.differences:
            pytest.fail("\n".join(checker.differences))

    return run
