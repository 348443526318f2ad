"""Findings about what RabbitMQ would make of the resources: what it refuses, and names that are not what they seem."""

import difflib
from collections.abc import Iterator, Sequence

from warren.api.policy_keys import POLICY_KEYS
from warren.api.resource import Problem
from warren.api.risks import one_of_each
from warren.api.values import Version
from warren.manifests.layout import Layout, Scope
from warren.manifests.lint import Finding, Severity
from warren.manifests.lookalikes import lookalikes
from warren.topology import kinds
from warren.topology.flow.graph import Flow
from warren.topology.flow.links import LinkFindings
from warren.topology.flow.routing import BUILT_IN
from warren.topology.kinds.upstream_names import policy_keys_of
from warren.topology.report.refusals import refusals


def _links_on_older_versions(scope: Scope, versions: Sequence[Version]) -> Iterator[Finding]:
    """`lint.check` has the findings that the newest RabbitMQ gives."""
    newest = LinkFindings(scope.flow)
    older = [LinkFindings(Flow(scope.flow.snapshot, version, complete=False)) for version in versions]
    for desired in (each for each in scope.resources if each.objects):
        resource, key = desired.resource, desired.objects[0].key
        known = {finding.risk.reason for finding in newest.of(key)}
        for risk in one_of_each(finding.risk for findings in older for finding in findings.of(key)):
            if risk.reason not in known and not resource.accepts(risk.reason):
                yield Finding(resource.ref, Problem(("spec",), str(risk)), Severity.WARNING)


def check_for_broker(layout: Layout, versions: Sequence[Version]) -> Iterator[Finding]:
    entities = {place: {**BUILT_IN, **scope.entities} for place, scope in layout.scopes.items()}
    for scope in layout.scopes.values():
        yield from _links_on_older_versions(scope, versions)
    for resource in layout.resources.values():
        invalid = {problem.path for problem in kinds.problems(resource)}
        refused = refusals(resource, versions, entities.get(layout.place(resource)))
        yield from (Finding(resource.ref, problem) for problem in refused if problem.path not in invalid)
        yield from (Finding(resource.ref, problem, Severity.WARNING) for problem in lookalikes(resource))
        field, keys = policy_keys_of(resource)
        for name in (name for name in keys if name not in POLICY_KEYS):
            close = difflib.get_close_matches(name[:100], POLICY_KEYS, n=1, cutoff=0.75)
            remedy = f"did you mean {close[0]}?" if close else "remove it"
            message = f"RabbitMQ refuses this key, unless a plugin adds it: {remedy}"
            yield Finding(resource.ref, Problem(("spec", field, name), message), Severity.WARNING)
