"""The part of the interface that shows only at run time: keys of JSON output, exit codes, and metrics."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility.state import manifests
from tests.support import eventually, resource

_RUNS = (
    "validate good.yaml -o json",
    "validate bad.json -o json",
    "route good.yaml -x orders -k order.paid -o json",
    "graph good.yaml",
    "import absent.json",
    "plan change.json -o json",
    "plan change.json --strict",
    "status -o json",
    "status --no-such-flag",
    "dlq list invoices -o json",
    "dlq list absent",
    "dlq replay invoices --dry-run -o json",
    "dlq drop invoices --dry-run -o json",
    "move retained unlimited --dry-run -o json",
)
# The keys below these are the user's data.
_FREE_FORM = ("headers", "reasons")


def describe(world, release, warren, directory):
    """Needs the state of `state.make`, and leaves it as it is. `warren` runs a command, as `forked.run` does."""
    change = [resource("Queue", "invoices", maxLength=1, overflow="drop-head", deadLetter={"enabled": False})]
    change.append(resource("Queue", "classic", type="quorum"))
    (directory / "good.yaml").write_text(manifests(world, release))
    (directory / "bad.json").write_text(json.dumps(resource("Queue", "bad", deliveryLimit="many")))
    (directory / "change.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": change}))
    world.amqp.declare("mismatch", {"x-queue-type": "classic"})
    world.apply(resource("Queue", "mismatch"))
    world.wait_reason("Queue", "mismatch", "Mismatch")
    for late in ("queue_backlog_standing_seconds{", "resource_stalled{", 'loop="scaling"'):
        eventually(lambda late=late: late in world.operator.metrics())
    facts = _metrics(world.operator)
    for line in _RUNS:
        words = (directory / word if word.endswith((".yaml", ".json")) else word for word in line.split())
        done = warren([*words, "-n", world.namespace], world.plane.env)
        assert "Traceback" not in done.stderr, done.stderr
        facts[f"exit code of {line}"] = done.returncode
        if line.endswith("-o json"):
            assert done.stdout, f"{line}: {done.stderr}"
            facts |= _keys(f"json of {line}:", json.loads(done.stdout))
    world.delete("Queue", "mismatch")
    world.wait_gone("Queue", "mismatch")
    return facts


def _keys(path, value):
    facts = {path: True}
    if isinstance(value, list):
        for each in value:
            facts |= _keys(f"{path} []", each)
    elif isinstance(value, dict) and not path.endswith(_FREE_FORM):
        for key, each in value.items():
            facts |= _keys(f"{path} .{key}", each)
    return facts


def _metrics(operator):
    facts = {}
    for family in text_string_to_metric_families(operator.metrics()):
        if family.name.startswith("warren_"):
            for sample in family.samples:
                facts[f"metric {sample.name}"] = family.type
                facts |= {f"metric {sample.name} label {label}": True for label in sample.labels}
    return facts
