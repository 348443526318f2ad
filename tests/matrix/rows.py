"""The rows of the matrix: each scene, crossed with each way to change it. A row is plain data."""

import itertools
from dataclasses import dataclass

from tests.matrix.edits import EDITS, WORKER
from tests.matrix.scenes import FAR, SCENES, Scene, bound


@dataclass(frozen=True)
class Step:
    """`resources` is all that is declared after the step. What differs is applied in that order, then the rest deleted.

    Every resource must then become Ready, unless `unready` or `may_hold` says otherwise, as on an `Edit`.
    """

    name: str
    resources: dict[str, dict]
    replace: str | None = None  # The Queue to run `warren replace` on.
    unready: bool = False
    may_hold: bool = False
    quiet: bool = False  # The step takes routes away on purpose, so the publishers pause.
    lingers: bool = False  # What the step deletes need not go, since it waits for its queue to be idle.


@dataclass(frozen=True)
class Row:
    """Traffic starts once `start` is Ready."""

    name: str
    scene: Scene
    start: dict[str, dict]
    steps: tuple[Step, ...]
    discards: tuple[str, ...] = ()

    @property
    def slow(self):
        return any(step.replace for step in self.steps)


def kind_of(key):
    return key.partition("/")[0]


def name_of(key):
    return key.partition("/")[2]


def patched(spec, patch):
    merged = dict(spec)
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = patched(merged.get(name, {}), value) if isinstance(value, dict) else value
    return merged


def _without(resources, *keys):
    return {key: spec for key, spec in resources.items() if key not in keys}


def _own(scene):
    return _without(scene.resources, "Broker/default")


def _with_policy(resources, policy):
    return {
        key: spec if kind_of(key) in ("Broker", "Worker") else spec | {"deletionPolicy": policy}
        for key, spec in resources.items()
    }


# A Queue with this route waits until the exchange and its queue are declared.
_NEEDS_LATE_ROUTE = {"retry": None, "deadLetter": {"exchange": "late", "routingKey": None}}
_LATE_ROUTE = {"Exchange/late": {"type": "fanout"}, "Queue/late": {"bindings": [{"exchange": "late"}]}}
# In these scenes a link has a queue of its own.
_BUFFERED = ("federated", "tapped")
# The CRD lets these only grow, so they cannot be unset.
ONLY_GROW = {"SuperStream": ("partitions", "routingKeys")}


def _edits():
    """Set, edit and unset each field."""
    for edit in EDITS:
        for scene in (SCENES[name] for name in edit.scenes):
            start = scene.resources | edit.beside
            specs = [patched(start[edit.target], patch) for patch in edit.patches]
            kept = {name: specs[-1][name] for name in ONLY_GROW.get(kind_of(edit.target), ()) if name in specs[-1]}
            options = {"replace": name_of(edit.target) if edit.replaces else None, "may_hold": edit.may_hold}
            steps = [
                Step("edit" if number else "set", start | {edit.target: spec}, unready=edit.unready, **options)
                for number, spec in enumerate(specs)
            ]
            if (unset := start[edit.target] | kept) != specs[-1]:
                steps.append(Step("unset", start | {edit.target: unset}, **options))
            yield Row(f"{scene.name}/edit/{kind_of(edit.target)}.{edit.name}", scene, start, (*steps,), edit.discards)


def _arrivals(scene):
    """Publishers and backlogs are there first, and one resource comes after all others, or has to wait."""
    broker = _without(scene.resources, *_own(scene))
    for key, spec in _own(scene).items():
        if not scene.linked and kind_of(key) != "Shovel" and "Shovel/mover" not in scene.resources:
            continue  # With no link, nothing takes a message before its publisher has found a route.
        steps = Step("all others", _without(scene.resources, key), unready=True), Step("create", scene.resources)
        yield Row(f"{scene.name}/last/{key}", scene, broker, steps)
        if kind_of(key) == "Queue":
            waiting = scene.resources | {key: patched(spec, _NEEDS_LATE_ROUTE)}
            steps = Step("create", waiting, unready=True), Step("end the wait", waiting | _LATE_ROUTE)
            yield Row(f"{scene.name}/waits/{key}", scene, broker, steps)


def _renamed(resources):
    """The same objects on the broker, from resources with other names."""
    named = {"Binding": {}, "Worker": {}, "User": {}}
    return {f"{key}-2": named.get(kind_of(key), {"name": name_of(key)}) | spec for key, spec in resources.items()}


def _renames(scene):
    """Each resource hands its object to one with another name, although its deletion would delete that object."""
    start, old = _with_policy(scene.resources, "Delete"), _own(scene)
    both = start | _renamed(_without(start, "Broker/default"))
    steps = Step("create the new", both, unready=True), Step("delete the old", _without(both, *old))
    yield Row(f"{scene.name}/rename", scene, start, steps)


def _neighbours(scene):
    """One more of each kind comes, is renamed and goes. It is like the scene's own, so they share what they can."""
    neighbours = {
        "Exchange/beside": {"type": "topic"},
        "Queue/beside": {},
        "Queue/beside-too": {},
        "Binding/beside": {"exchange": "beside", "toQueue": "beside", "routingKeys": ["beside"]},
        "Policy/beside": {"pattern": ".*", "priority": -1, "definition": {"max-length-bytes": 10**9}},
        "Shovel/beside": {"source": {"queue": "beside"}, "destination": {"queue": "beside-too"}},
        "FederationUpstream/beside": FAR,
        "SuperStream/beside-stream": {"partitions": 1},
        "User/beside": {"consume": ["beside"]},
        "Worker/beside": WORKER | {"queueRefs": None, "queues": [{"name": scene.consumed or "beside"}]},
    }
    for key in ("Exchange/orders", "Queue/work", "FederationUpstream/far"):
        if key in scene.resources and scene.resources[key].get("type") != "stream":
            neighbours[f"{kind_of(key)}/beside"] = _without(scene.resources[key], "bindings")
    neighbours["FederationUpstream/beside"] = neighbours["FederationUpstream/beside"] | {"name": "$vhost-beside"}
    neighbours = _with_policy({key: patched({}, spec) for key, spec in neighbours.items()}, "Delete")
    neighbours["Vhost/beside"] = {"name": "$vhost"}
    renamed = _renamed(neighbours)
    steps = (
        Step("create", scene.resources | neighbours),
        Step("create the new", scene.resources | neighbours | renamed, unready=True),
        Step("delete the old", scene.resources | renamed),
        Step("delete", scene.resources),
    )
    yield Row(f"{scene.name}/neighbours", scene, scene.resources, steps)


def _deletions(scene):
    """Resources are deleted and applied again: all with `Retain`, and with `Delete` each that holds no messages."""
    start = _with_policy(scene.resources, "Retain")
    steps = Step("delete", _without(start, *_own(scene))), Step("adopt", start)
    yield Row(f"{scene.name}/retain", scene, start, steps)
    steps = Step("delete", _own(scene), unready=True), Step("create", scene.resources)
    if scene.holds or scene.name in _BUFFERED:
        yield Row(f"{scene.name}/delete/Broker/default", scene, scene.resources, steps)
    for key in _own(scene):
        if kind_of(key) in ("Queue", "SuperStream") or (kind_of(key) == "Exchange" and scene.dead):
            continue
        start = scene.resources | _with_policy({key: scene.resources[key]}, "Delete")
        steps = Step("delete", _without(start, key), unready=True, quiet=True), Step("create", start, quiet=True)
        # A link's own buffer goes with the link, and a queue with no policy has no dead-letter route.
        asked = ("failing",) if kind_of(key) == "Policy" else ("linked",) if scene.name in _BUFFERED else ()
        yield Row(f"{scene.name}/delete/{key}", scene, start, steps, asked)
    if scene.name in ("retrying", "shovelled"):
        start = scene.resources | _with_policy({"Queue/work": scene.resources["Queue/work"]}, "IfIdle")
        step = Step("delete", _without(start, "Queue/work"), unready=True, lingers=True)
        yield Row(f"{scene.name}/if-idle/Queue/work", scene, start, (step,))


def _holding_the_key(kind, queue, keys):
    """The resources by which a queue gets these keys: its own bindings, or a Binding."""
    if kind == "Queue":
        return {f"Queue/{queue}": {"bindings": bound(*keys)}}
    return {f"Binding/{queue}": {"exchange": "orders", "toQueue": queue, "routingKeys": list(keys)}}


def _moves(scene):
    """A routing key goes from one resource to another in one apply, in either order, to a queue that may wait."""
    kinds = ("Queue", "Binding")
    pairs = itertools.product(kinds, kinds) if scene.name == "retrying" else [("Queue", "Queue")]
    for (giver, taker), first, waits in itertools.product(pairs, ("giver", "taker"), (False, True)):
        base = scene.resources | {"Queue/work": _without(scene.resources["Queue/work"], "bindings")}
        start = patched(base, _holding_the_key(giver, "work", ["placed", "other"]))
        given = patched(start, _holding_the_key(giver, "work", ["other"]))
        taken = patched(
            {"Queue/taker": _NEEDS_LATE_ROUTE if waits else {}}, _holding_the_key(taker, "taker", ["placed"])
        )
        taken = patched({}, taken)
        moved = given | taken if first == "giver" else taken | given
        steps = [Step("move", moved, unready=waits)]
        if waits:
            steps.append(Step("end the wait", moved | _LATE_ROUTE))
        name = f"{scene.name}/move/{giver}-to-{taker}/{first}-first{'/waits' if waits else ''}"
        yield Row(name, scene, start, tuple(steps))


def _all():
    yield from _edits()
    for scene in SCENES.values():
        for generate in (_arrivals, _renames, _neighbours, _deletions):
            yield from generate(scene)
    for name in ("retrying", "federated", "shovelled"):
        yield from _moves(SCENES[name])


ROWS = tuple(_all())
