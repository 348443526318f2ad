"""Finds a Worker whose pods name a ConfigMap or Secret by the name that it had before kustomize renamed it."""

import re
from collections.abc import Iterator, Sequence

from warren.api.pod_references import read_by
from warren.api.resource import Problem
from warren.api.user import UserSpec
from warren.api.worker import WorkerSpec, mapping_at
from warren.manifests.documents import Document
from warren.manifests.layout import Layout
from warren.manifests.lint import Finding, Severity
from warren.topology.kinds.accounts import secret_name

_HASH = re.compile(r"-[2456789bcdfghkmt]{10}\Z")


def check_renamed(layout: Layout, others: Sequence[Document]) -> Iterator[Finding]:
    """A name that is not in the files is fine, unless they have it with a hash, or with the Worker's prefix."""
    present = {(str(each.body.get("kind")), str(mapping_at(each.body, "metadata").get("name"))) for each in others}
    present |= {("Secret", secret_name(each)) for each in layout.resources.values() if isinstance(each.spec, UserSpec)}
    by_stem = {(kind, _HASH.sub("", name)): name for kind, name in sorted(present)}
    for worker in layout.resources.values():
        if not isinstance(worker.spec, WorkerSpec):
            continue
        prefixes = [worker.name[:end] for end in range(len(worker.name))]
        path = ("spec", "template" if worker.spec.template else "jobTemplate")
        for kind, name in sorted(set(read_by(worker.spec.pod_spec)) - present):
            if renamed := next(filter(None, (by_stem.get((kind, prefix + name)) for prefix in prefixes)), None):
                remedy = "with kustomize, add Warren's component" + (
                    "" if _HASH.search(renamed) or kind != "Secret" else ", and a stand-in if a User writes the Secret"
                )
                message = f"its pods read the {kind} {name!r}, but the one in these files is {renamed!r}: {remedy}"
                yield Finding(worker.ref, Problem(path, message), Severity.WARNING)
