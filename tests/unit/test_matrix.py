"""The rows of the edit matrix against the CRDs, and the verdicts of its ledger."""

import copy
import itertools
import re
from collections import Counter

import pytest

from tests.matrix.ledger import Ledger
from tests.matrix.rows import ONLY_GROW, ROWS, kind_of
from tests.matrix.stack import definitions

SCHEMAS = {
    crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in definitions()
}


ADVICE = """
No row of the edit matrix makes these changes to a {kind}: {gaps}.
In tests/matrix/edits.py, give each of these fields two different values, in two patches of an edit for a {kind}.
Put them in an edit that is there or, if they cannot stand beside its fields, in a new one:

    _edit("rotation", "User/app", "routing", {{"every": "1h"}}, {{"every": "2h"}}, beside={{"User/app": {{}}}})

That row sets the first patch, edits it to the second, and unsets it. With `unready=True` the values need not come into
effect, as when they name a Secret that is not there. `make matrix ROWS=User.rotation` plays it.
"""


def fields(schema, path=(), required=True):
    """The path of each field that has no fields of its own, and the changes that it can undergo."""
    schema = schema.get("items", schema)
    if "properties" not in schema:
        has_one_value = schema.get("type") == "boolean" or len(schema.get("enum", ())) == 1  # Besides its default.
        yield path, ({"edit"} if required else {"set", "unset"} if has_one_value else {"set", "edit", "unset"})
    for name, child in schema.get("properties", {}).items():
        yield from fields(child, (*path, name), required and name in schema.get("required", ()))


def immutable(schema):
    """The fields that a rule of the CRD holds to their old value."""
    validations = [
        *schema.get("x-kubernetes-validations", []),
        *schema["properties"]["spec"].get("x-kubernetes-validations", []),
    ]
    rules = " ".join(each["rule"] for each in validations)
    return {
        *re.findall(r"self\.(\w+) == oldSelf\.\1\b", rules),
        *re.findall(r"== \(has\(oldSelf\.spec\.(\w+)\)", rules),
    }


def value_at(value, path):
    if isinstance(value, list) and path:
        return [found for item in value if (found := value_at(item, path)) is not None] or None
    return value_at(value.get(path[0]), path[1:]) if path and value is not None else value


def changes():
    """Each `(before, after)` of the resources that one step of one row declares."""
    for row in ROWS:
        yield from itertools.pairwise([row.start, *(step.resources for step in row.steps)])


def change(old, new):
    return None if old == new else "set" if old is None else "unset" if new is None else "edit"


def gaps(kind, schema):
    pairs = [(old[key], new[key]) for old, new in changes() for key in old.keys() & new.keys() if kind_of(key) == kind]
    pairs = [(old, new) for old, new in pairs if old != new]
    return [
        f"{verb} {'.'.join(path)}"
        for path, possible in fields(schema["properties"]["spec"])
        if path[0] not in immutable(schema)
        for verb in sorted(possible - {change(value_at(old, path), value_at(new, path)) for old, new in pairs})
        if verb == "edit" or path[0] not in ONLY_GROW.get(kind, ())
    ]


@pytest.mark.parametrize("kind", SCHEMAS)
def test_each_field_that_may_change_is_set_edited_and_unset_in_a_row(kind):
    if found := gaps(kind, SCHEMAS[kind]):
        pytest.fail(ADVICE.format(kind=kind, gaps=", ".join(found)), pytrace=False)


def test_a_new_field_is_noticed():
    schema = copy.deepcopy(SCHEMAS["Queue"])
    schema["properties"]["spec"]["properties"]["bindings"]["items"]["properties"]["weight"] = {"type": "integer"}
    assert gaps("Queue", schema) == ["edit bindings.weight", "set bindings.weight", "unset bindings.weight"]


def test_each_kind_is_created_and_deleted_in_a_row():
    created = {kind_of(key) for old, new in changes() for key in new.keys() - old.keys()}
    deleted = {kind_of(key) for old, new in changes() for key in old.keys() - new.keys()}
    assert created == deleted == SCHEMAS.keys()


def test_each_row_has_a_name_of_its_own_and_each_step_changes_something():
    assert len({row.name for row in ROWS}) == len(ROWS)
    assert [new for old, new in changes() if old == new] == []


@pytest.mark.parametrize(
    ("received", "discards", "fault"),
    [
        pytest.param(["a 1", "b 2"], (), None, id="all came out"),
        pytest.param(["a 1", "a 1", "b 2"], (), None, id="a step may copy a message"),
        pytest.param(["a 1", "a 1", "a 1", "b 2"], (), "came 3 times", id="but only once"),
        pytest.param(["a 1", "a 1"], (), "Lost 1 of 2", id="a copy makes up for no other message"),
        pytest.param(["a 1"], ("b",), None, id="what the manifest discards may go"),
        pytest.param(["b 2"], ("b",), "1 of 'a' sent during 'start'", id="and nothing else"),
    ],
)
def test_the_ledger_of_one_step(received, discards, fault):
    faults = Ledger(discards, {"a 1": "start", "b 2": "set"}, Counter(received)).faults(steps=1)
    assert [fault in each for each in faults] == ([True] if fault else [])
