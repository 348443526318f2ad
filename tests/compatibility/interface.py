"""Warren's interface as a flat table of facts, and the comparison of such a table with the released one.

It uses only what docs/operating/compatibility.md promises, so the same code describes the released commit and today's:
`python -m tests.compatibility.interface CHECKOUT` prints the table of the Warren that this Python imports.
"""

import ast
import contextlib
import enum
import importlib
import inspect
import io
import json
import pkgutil
import re
import sys
from pathlib import Path
from unittest import mock

import yaml

import warren.api
import warren.sandbox
from warren.api import crd
from warren.cli.main import main

LOWER_BOUNDS = ("minimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "maxLength", "maxItems")
_GIVEN_UP = tuple(re.findall(r"(?m)^[^#\n].*", Path(__file__).with_name("given_up.txt").read_text()))


def breaks(released, today):
    """One line for each fact that is gone or changed, and for each addition that old users would trip over."""
    return [line for line in _differences(released, today) if not line.startswith(_GIVEN_UP)]


def _differences(released, today):
    found = []
    for fact, value in released.items():
        last = fact.rpartition(" ")[2]
        if fact not in today:
            if last not in ("required", *LOWER_BOUNDS, *UPPER_BOUNDS):
                found.append(f"{fact} is gone")
        elif not _still_holds(last, value, today[fact]):
            found.append(f"{fact} was {value!r} and is {today[fact]!r}")
    for fact in sorted(today.keys() - released.keys()):
        subject, _, last = fact.rpartition(" ")
        parent = subject.rpartition(" ")[0]
        if last == "default" and fact.startswith("crd ") and subject in released:
            found.append(f"{fact} is new: it changes resources that leave the field out")
        elif last in ("required", "enum") and (subject if last == "enum" else parent) in released:
            found.append(f"{fact} is new: it refuses what worked before")
    return found


def _still_holds(last, before, now):
    if last in LOWER_BOUNDS:
        return now <= before
    if last in UPPER_BOUNDS:
        return now >= before
    if last in ("enum", "choices", "shortNames", "categories"):
        return set(before) <= set(now)
    return before == now and type(before) is type(now)


def describe(checkout, *, imported_names=True):
    """A module may come to import a name that it defined at the release, so only the record leaves those out."""
    return {
        **crd_facts(crd.definitions()),
        **_events(checkout),
        **_commands(),
        **_values("value", yaml.safe_load((checkout / "charts/warren/values.yaml").read_text())),
        **_python(imported_names),
    }


def crd_facts(definitions):
    facts = {}
    for definition in definitions:
        spec = definition["spec"]
        kind = f"crd {spec['names']['kind']}"
        (version,) = (each for each in spec["versions"] if each["name"] == "v1" and each["served"])
        facts |= {f"{kind} {key}": value for key, value in {**spec["names"], "scope": spec["scope"]}.items()}
        facts |= {f"{kind} column {each['name']}": each["jsonPath"] for each in version["additionalPrinterColumns"]}
        facts |= _schema(kind, version["schema"]["openAPIV3Schema"])
    return facts


def _schema(path, schema):
    facts = {path: schema.get("type", "int-or-string")}
    for key in ("default", "enum", "nullable", "x-kubernetes-preserve-unknown-fields", *LOWER_BOUNDS, *UPPER_BOUNDS):
        if key in schema:
            facts[f"{path} {key}"] = schema[key]
    for name, field in schema.get("properties", {}).items():
        facts |= _schema(f"{path} .{name}", field)
    if "items" in schema:
        facts |= _schema(f"{path} []", schema["items"])
    return facts | {f"{path} .{name} required": True for name in schema.get("required", ())}


def _events(checkout):
    """From the manual, since the first releases had them only as bare strings in the code."""
    page = next(checkout.glob("docs/*/reasons.md"), checkout / "docs/troubleshooting.md")
    section = re.split(r"\n## (?:Events|By event)\n", page.read_text())[1].split("\n## ")[0]
    cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return {f"event {reason}": True for cell in cells for reason in re.findall(r"`(\w+)`", cell)}


def _help(*command):
    output = io.StringIO()
    arguments = mock.patch.object(sys, "argv", ["warren", *command, "--help"])
    with arguments, contextlib.redirect_stdout(output), contextlib.suppress(SystemExit):
        main()
    return output.getvalue()


def _entries(text, heading):
    """The first column and the rest of each entry in one section of a help text."""
    section = text.partition(f"\n{heading}:\n")[2].split("\n\n")[0]
    for entry in re.findall(r"^  (\S.*(?:\n   +.*)*)", section, re.MULTILINE):
        first, *rest = re.split(r"\s{2,}", entry)
        yield first, " ".join(rest)


def _commands(*command):
    text, name = _help(*command), " ".join(("command", "warren", *command))
    facts = {name: True}
    for first, rest in _entries(text, "Options"):
        flags = re.findall(r"(?<![\w<|])--?[A-Za-z][\w-]*", first)
        takes_value = not first.endswith(flags[-1])
        facts |= {f"{name} {flag}": "takes a value" if takes_value else "switch" for flag in flags}
        if choices := re.search(r"[<\[](\w+(?:\|\w+)+)[>\]]", first):
            facts[f"{name} {flags[-1]} choices"] = choices[1].split("|")
        for key, value in re.findall(r"(default|env var): ([^\];]+)[\];]", rest):
            facts[f"{name} {flags[-1]} {key}"] = value
        if re.search(r"required\]", rest):
            facts[f"{name} {flags[-1]} required"] = True
    for subcommand, _ in _entries(text, "Commands"):
        facts |= _commands(*command, subcommand)
    return facts


def _values(path, value):
    if not isinstance(value, dict):
        return {path: value}
    facts = {path: "mapping"}
    for key, each in value.items():
        facts |= _values(f"{path} .{key}", each)
    return facts


def _python(imported_names):
    facts = {}
    for name in warren.sandbox.__all__:
        facts |= _object(f"python warren.sandbox.{name}", getattr(warren.sandbox, name))
    for found in pkgutil.iter_modules(warren.api.__path__, "warren.api."):
        module = importlib.import_module(found.name)
        for name in vars(module) if imported_names else _defined_in(module):
            if not name.startswith("_"):
                facts |= _object(f"python {found.name}.{name}", getattr(module, name))
    return facts


def _defined_in(module):
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("warren.")


def _object(path, value):
    facts = {path: True}
    if type(value) in (str, int):
        facts[f"{path} value"] = value
    elif isinstance(value, enum.EnumType):
        facts |= {f"{path}.{member.name}": member.value for member in value}
    elif inspect.isclass(value) and _is_ours(value):
        facts |= _members(path, value)
    elif inspect.isfunction(value) and _is_ours(value):
        facts |= _parameters(path, value)
    return facts


def _members(path, cls):
    facts = {}
    for base in reversed([each for each in cls.__mro__ if _is_ours(each)]):
        assigned = re.findall(r"self\.(\w+)(?=(?:, self\.\w+)*(?:: [^=\n]+)? = )", inspect.getsource(base))
        for name in (*vars(base), *inspect.get_annotations(base), *assigned):
            if not name.startswith(("_", "model_")):
                member = getattr(cls, name, None)
                facts |= _object(f"{path}.{name}", member if inspect.isfunction(member) else None)
    if not hasattr(cls, "model_fields"):  # A model's fields are the CRD's.
        with contextlib.suppress(ValueError):  # An exception that adds nothing to its base has no signature.
            facts |= _parameters(path, cls)
    return facts


def _parameters(path, function):
    facts = {}
    for position, (name, each) in enumerate(inspect.signature(function).parameters.items()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts[f"{path} {each.kind.name}"] = True
            continue
        facts[f"{path} ({name})"] = True
        if each.kind is not each.KEYWORD_ONLY:
            facts[f"{path} ({name}) position"] = position
        if each.default is each.empty:
            facts[f"{path} ({name}) required"] = True
    return facts


if __name__ == "__main__":
    print(json.dumps(describe(Path(sys.argv[1]), imported_names=False)))
