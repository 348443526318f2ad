"""`warren plan`: lay the files over the cluster's resources, simulate the passes, and print what comes of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import typer

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict, ready_condition, recorded_risks
from warren.api.kinds import BROKER, KINDS, WORKER
from warren.api.resource import Ref, Resource
from warren.cli.commands.plan.overlay import immutable_edits, overlay
from warren.cli.commands.plan.simulate import Passes, Result
from warren.cli.options import Output
from warren.cli.output import counted, print_json, say
from warren.manifests.loading import Manifests, fail_on, load_valid
from warren.operations.session import Session

_UNSEEN = (
    "You may not list Warren's resources across the cluster, so claims and bindings from other namespaces "
    "are left out of this plan."
)


def _others(manifests: Manifests, kind: str) -> Iterator[Json]:
    bodies = (document.body for document in manifests.others)
    return (body for body in bodies if body.get("kind") == kind and isinstance(body.get("metadata"), dict))


async def _live(session: Session, given: Sequence[Resource[Any]]) -> tuple[dict[Ref, Resource[Any]], bool]:
    """The cluster's resources, and whether those are all of them."""
    live, complete = {}, True
    for kind in KINDS.values():
        if kind is not WORKER:
            found, everywhere = await session.all_visible(kind, {resource.namespace for resource in given})
            live.update({resource.ref: resource for resource in found})
            complete &= everywhere
    for ref in {resource.broker for resource in given if resource.broker} - live.keys():
        if broker := await session.find(BROKER, ref.namespace, ref.name):
            live[ref] = broker
    return live, complete


async def _simulate(session: Session, manifests: Manifests) -> tuple[Result, dict[Ref, Verdict]]:
    """Also the verdicts worth telling: the files' own resources that are not Ready, and others that they change."""
    given = [resource for resource in manifests.resources if resource.ref.kind != WORKER.name]
    live, complete = await _live(session, given)
    fail_on(manifests.diagnostic(r.ref, p) for r in given if r.ref in live for p in immutable_edits(r, live[r.ref]))
    after = overlay(live.values(), given)
    for metadata in (body["metadata"] for body in _others(manifests, "Namespace")):
        if isinstance(labels := metadata.get("labels"), dict):
            session.new_labels[str(metadata.get("name"))] = labels
    secrets = {
        (str(body["metadata"].get("namespace") or session.namespace), str(body["metadata"].get("name"))): body
        for body in _others(manifests, "Secret")
    }

    # An edit of a Broker, of its allow list or its priority say, reaches every resource that names it.
    edited = {r.ref for r in given if r.ref.kind == BROKER.name and (r.ref not in live or live[r.ref].spec != r.spec)}
    touched: defaultdict[Ref, list[Resource[Any]]] = defaultdict(list)
    for resource in after.values():
        if resource.broker and (resource.ref in manifests.documents or resource.broker in edited):
            touched[resource.broker].append(resource)
    session.check_overrides(after[ref] for ref in touched if ref in after)
    result = Result()
    for ref in sorted({*touched, *edited}):
        connection = await session.connect(after.get(ref) or await session.broker(ref))
        await Passes(session, connection, after, secrets, result).run(touched[ref])
        if not complete and connection.spec.allow and _UNSEEN not in result.warnings:
            result.warnings.append(_UNSEEN)
    result.warnings += (
        f"{ref} would be AtRisk. {risk}"
        for ref, risks in sorted(result.risks.items())
        for risk in risks
        if ref in manifests.documents or risk.reason not in dict(recorded_risks(live[ref].status))
    )
    return result, {
        ref: verdict
        for ref, verdict in sorted(result.verdicts.items())
        if not verdict.ready and (ref in manifests.documents or _reason(live, ref) != verdict.reason)
    }


def _reason(live: Mapping[Ref, Resource[Any]], ref: Ref) -> str:
    return str((ready_condition(live[ref].status) or {}).get("reason", Reason.READY))


async def show(session: Session, files: Sequence[str], *, output: Output, strict: bool) -> None:
    result, problems = await _simulate(session, load_valid(files, session.namespace))
    sections = [section for section in result.sections if section.steps]
    if output is Output.json:
        print_json(
            {
                "steps": [
                    {"broker": f"{s.broker.namespace}/{s.broker.name}", "vhost": s.vhost, "step": step}
                    for s in sections
                    for step in s.steps
                ],
                "warnings": result.warnings,
                "problems": [{**r._asdict(), "reason": v.reason, "message": v.message} for r, v in problems.items()],
            }
        )
    else:
        for section in sections:
            where = "vhosts and users" if section.vhost is None else f"vhost {section.vhost!r}"
            say(f"{section.broker}, {where}:", *(f"  {step}" for step in section.steps), "")
        if result.warnings:
            say("Warnings:", *(f"  {warning}" for warning in result.warnings), "")
        if problems:
            say("Would not be Ready:", *(f"  {ref}: {v.reason}. {v.message}" for ref, v in problems.items()), "")
        steps = sum(len(section.steps) for section in sections)
        say(f"{counted(steps, 'step')}. Nothing was written." if steps else "No changes to the broker.")
    if strict and (result.warnings or problems):
        raise typer.Exit(1)
