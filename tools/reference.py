"""The parts of the manual that come from the code: fields, reasons, commands, alerts and metrics.

A page asks for one with `<!-- generated: NAME [ARGUMENT] -->` and `<!-- end -->`, where NAME is in `PARTS`.
"""

import ast
import inspect
import json
import pkgutil
import re
from collections import Counter
from itertools import pairwise
from unittest import mock

import typer
import yaml

from tests.tools import CHART, ROOT
from warren.api import crd
from warren.api.conditions import Reason, Verdict
from warren.api.kinds import KINDS
from warren.audit import reasons as audit
from warren.cli.main import app
from warren.diagnosis.facts import Facts
from warren.runtime import metrics as exported

BLOCK = re.compile(r"^(<!-- generated: (?P<request>.+) -->\n)(?s:.*?)^(<!-- end -->)$", re.MULTILINE)

# Kubernetes' own types, and Warren's records. Their parts would only lengthen a table.
_OPAQUE = {"namespaceSelector", "template", "conditions", "ownership"}
_COMMON = ("name", "brokerRef", "vhost", "deletionPolicy")
_SHARED_BY = 4
"""An option that this many commands have is explained once."""


def _table(heads, rows):
    lines = (heads, ["---"] * len(heads), *rows)
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def _plain(text):
    """Text that was written for a terminal, as Markdown."""
    return re.sub(r"([<*\\])", r"\\\1", " ".join(text.split()))


def _code(value):
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def _field_facts(schema, required):
    yield _plain(schema["description"])
    if required:
        yield "Required."
    if "enum" in schema:
        yield f"One of {', '.join(map(_code, schema['enum']))}."
    if "default" in schema and "properties" not in schema:
        yield f"Default: {_code(schema['default'])}."
    if "maxItems" in schema:
        yield f"Up to {schema['maxItems']:,} entries."


def _field_rows(schema, opaque, prefix=""):
    fields = schema.get("properties", {})
    required = schema.get("required", ())
    for name in sorted(fields, key=lambda name: (name in _COMMON and not prefix, name not in required)):
        field = fields[name]
        yield f"`{prefix}{name}`", " ".join(_field_facts(field, name in required))
        if name not in opaque:
            yield from _field_rows(
                field.get("items", field), opaque, prefix + name + ("[]." if "items" in field else ".")
            )


def _schema(kind, part):
    (version,) = crd.definition(KINDS[kind])["spec"]["versions"]
    return version["schema"]["openAPIV3Schema"]["properties"][part]


def fields(kind):
    return _table(("Field", "Meaning"), _field_rows(_schema(kind, "spec"), _OPAQUE))


def status(kind):
    rows = _field_rows(_schema(kind, "status"), _OPAQUE | {"bindings", "queues"})
    shown = ((name, text.removesuffix(" Required.")) for name, text in rows if name != "`observedGeneration`")
    return _table(("Field", "Meaning"), shown)


def kinds():
    rows = ((f"[{k.name}](reference/{k.name.lower()}.md)", f"`{k.short_name}`", k.description) for k in KINDS.values())
    return _table(("Kind", "Short name", "What it is"), rows)


def _docstrings(owner, names):
    """The docstring below each of these names in a class or a module. Each paragraph becomes a line of a cell."""
    body = ast.parse(inspect.getsource(owner)).body
    written = {
        member.targets[0].id: inspect.cleandoc(below.value.value)
        for member, below in pairwise(body[0].body if inspect.isclass(owner) else body)
        if isinstance(member, ast.Assign) and isinstance(below, ast.Expr)
    }
    if missing := [name for name in names if name not in written]:
        raise SystemExit(f"Give {', '.join(missing)} in {owner.__name__} a docstring. The manual is made from them.")
    return ["<br>".join(" ".join(part.split()) for part in written[name].split("\n\n")) for name in names]


def _meanings(enum):
    return dict(zip(enum, _docstrings(enum, enum.__members__), strict=True))


def reasons(enum):
    meanings = _meanings(pkgutil.resolve_name(f"warren.{enum}"))
    return _table(("Reason", "Meaning"), ((f"`{reason}`", text) for reason, text in meanings.items()))


def conditions():
    rows = (
        (f"`{reason}`", "Stalled" if Verdict(reason, "").stalled else "Reconciling", text)
        for reason, text in _meanings(Reason).items()
        if reason is not Reason.READY
    )
    return _table(("Reason", "Sets", "Cause, and what to do"), rows)


def findings():
    named = {name: value for name, value in vars(audit).items() if isinstance(value, audit.Reason)}
    rows = (
        (f"`{reason.name}`", reason.severity.capitalize(), f"{meaning} {_plain(reason.remedy)}")
        for reason, meaning in zip(named.values(), _docstrings(audit, named), strict=True)
    )
    return _table(("Reason", "Severity", "Meaning, and what to do"), rows)


def _commands(context):
    if not hasattr(context.command, "commands"):
        yield context
        return
    for name, command in context.command.commands.items():
        yield from _commands(typer.Context(command, context, name))


def _options(context):
    records = (parameter.get_help_record(context) for parameter in context.command.params)
    return [(_code(re.sub(r" <(list\[)?str]?>", "", usage)), _plain(text)) for usage, text in filter(None, records)]


def commands():
    contexts = list(_commands(typer.Context(typer.main.get_command(app), info_name="warren")))
    uses = Counter(option for context in contexts for option in _options(context) if option[0].startswith("`-"))
    shared = [option for option, count in uses.items() if count >= _SHARED_BY]
    names = [context.command_path for context in contexts]
    parts = [", ".join(f"[{name.removeprefix('warren ')}](#{name.replace(' ', '-')})" for name in names) + "\n"]
    for context in contexts:
        about, _, example = inspect.cleandoc(context.command.help).partition("\b\n")
        options = _options(context)
        parts += [f"## {context.command_path}\n", _plain(about) + "\n"]
        parts.append("```sh\n" + "".join(f"{line.strip()}\n" for line in example.splitlines()[1:]) + "```\n")
        if own := [option for option in options if option not in shared]:
            parts.append(_table(("Argument or option", "Meaning"), own))
        if flags := [re.search(r"--[\w-]+", option[0])[0] for option in options if option in shared]:
            parts.append(f"[Shared options](#shared-options): {', '.join(map(_code, flags))}.\n")
    return "\n".join([*parts, "## Shared options\n", _table(("Option", "Meaning"), shared)])


def alerts():
    (group,) = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"]
    rows = ((f"[{r['alert']}](#{r['alert'].lower()})", r["for"], r["labels"]["severity"]) for r in group["rules"])
    return _table(("Alert", "Fires after", "Severity"), rows)


def metrics():
    """Those about resources. With no resource they have no series, so their labels are taken as they are built."""
    with mock.patch.object(exported, "_family") as family:
        exported._Resources(lambda: Facts({}), scaling=None).collect()
    calls = (call.args for call in family.call_args_list)
    rows = ((f"`warren_{name}`", ", ".join(map(_code, labels)), text) for name, text, labels, _ in calls)
    return _table(("Metric", "Labels", "Meaning"), rows)


PARTS = {
    part.__name__: part for part in (fields, status, kinds, reasons, conditions, findings, commands, alerts, metrics)
}


def _filled(block):
    name, *arguments = block["request"].split()
    return f"{block[1]}\n{PARTS[name](*arguments)}\n{block[3]}"


def pages():
    """Each page that has a generated part, with its right text."""
    for path in sorted(ROOT.glob("docs/**/*.md")):
        if BLOCK.search(text := path.read_text()):
            yield path, BLOCK.sub(_filled, text)
