"""A plan as text, as Markdown for a pull request, and as JSON."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator

from warren.api.base import Json
from warren.cli.output import counted
from warren.operations.plan.entries import Action, Entry
from warren.operations.plan.forecast import Forecast
from warren.wording import printable

_SIGNS = {Action.CREATE: "+", Action.ADOPT: "+", Action.CHANGE: "~", Action.REPAIR: "~", Action.KEEP: " "}
_NOTES = {Action.ADOPT: " (adopts what is on the broker)", Action.REPAIR: " (its spec stays as it is)"}
_WIDTH = 120
_MOST_WRITES = 3


def _entry(entry: Entry) -> Iterator[str]:
    """A new resource takes one line, since the reviewer has its manifest."""
    heading, details = f"{_SIGNS[entry.action]} {entry.ref}{_NOTES.get(entry.action, '')}", list(entry.details)
    if entry.action in (Action.CREATE, Action.ADOPT) and details:
        room = max(_WIDTH - len(heading) - 2, 20)
        heading, details = f"{heading}  {textwrap.shorten('; '.join(details), room, placeholder=' …')}", []
    elif entry.action is Action.REPAIR and len(details) > _MOST_WRITES:
        details[_MOST_WRITES:] = [f"and {counted(len(details) - _MOST_WRITES, 'other write')}"]
    yield heading
    yield from (f"!   {text.removeprefix(f'{entry.ref} ')}" for text in entry.warnings)
    if entry.problem:
        yield f"!   would not be Ready. {entry.problem.reason}: {entry.problem.message}"
    yield from (f"    {text}" for text in details)


def _steps(plan: Forecast) -> Iterator[str]:
    for each in plan.passes:
        if each.simulation and each.simulation.steps:
            yield from (f"{each.scope}:", *(f"  {step}" for step in each.simulation.steps), "")


def _summary(plan: Forecast) -> str:
    actions = Counter[Action](entry.action for entry in plan.entries if entry.action is not Action.KEEP)
    writes = sum(len(each.simulation.steps) for each in plan.passes if each.simulation)
    parts = [f"{actions[action]} to {action}" for action in Action if actions[action]]
    if not writes:
        return f"{', '.join(parts)}. No changes to the broker." if parts else "No changes to the broker."
    return ", ".join([*parts, counted(writes, "write")]) + " to the broker. Nothing was written."


def _body(plan: Forecast) -> list[str]:
    return [*(line for entry in plan.entries for line in _entry(entry)), *(f"! {text}" for text in plan.other_warnings)]


def as_text(plan: Forecast, with_steps: bool) -> list[str]:
    body = _body(plan)
    return [*body, *([""] if body else []), *(_steps(plan) if with_steps else ()), _summary(plan)]


def _fenced(language: str, lines: list[str]) -> list[str]:
    """Within a fence that is longer than any in it, users' text stays text."""
    lines = [printable(line) for line in lines]
    fence = "`" * max([3, *(len(run) + 1 for line in lines for run in re.findall("`+", line))])
    return [f"{fence}{language}", *lines, fence, ""] if lines else []


def as_markdown(plan: Forecast, with_steps: bool) -> list[str]:
    counts = {"warning": len(plan.warnings), "problem": sum(bool(entry.problem) for entry in plan.entries)}
    alerts = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    steps = _fenced("text", list(_steps(plan))) if with_steps else []
    return [
        "### Warren plan",
        "",
        f"**{alerts}.** {_summary(plan)}" if alerts else _summary(plan),
        "",
        *_fenced("diff", _body(plan)),
        *(["<details><summary>Each write</summary>", "", *steps, "</details>"] if steps else []),
    ]


def as_json(plan: Forecast) -> Json:
    return {
        "resources": [
            {**each.ref._asdict(), "action": each.action, "warnings": each.warnings, "details": each.details}
            for each in plan.entries
        ],
        "steps": [
            {"broker": f"{scope.broker.namespace}/{scope.broker.name}", "vhost": scope.vhost, "step": str(step)}
            for scope, _, run in plan.passes
            for step in (run.steps if run else ())
        ],
        "warnings": plan.warnings,
        "problems": [
            {**each.ref._asdict(), "reason": each.problem.reason, "message": each.problem.message}
            for each in sorted(plan.entries, key=lambda each: each.ref)
            if each.problem
        ],
    }
