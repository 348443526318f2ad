"""What the API server does to an object's fields: patches, defaults, selectors, and who manages which.

Lists are replaced whole. How Kubernetes merges them by key is tested on the real server.
"""

import copy
import re


def merge_patch(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def at(value, path):
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def nested(path, value):
    return {path[0]: nested(path[1:], value)} if path else value


def conformed(schema, value, unknown, prefix=""):
    """With the schema's defaults, and without nulls or the fields that it lacks, which are added to `unknown`."""
    if isinstance(value, list) and "items" in schema:
        return [conformed(schema["items"], item, unknown, prefix) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    properties = schema["properties"]
    defaults = {key: copy.deepcopy(each["default"]) for key, each in properties.items() if "default" in each}
    result = {}
    for key, field in (defaults | {key: field for key, field in value.items() if field is not None}).items():
        if key in properties:
            result[key] = conformed(properties[key], field, unknown, f"{prefix}{key}.")
        elif schema.get("x-kubernetes-preserve-unknown-fields"):
            result[key] = field
        else:
            unknown.append(prefix + key)
    return result


def selects(selector, value_of):
    """For selectors made of `a`, `a=b` and `a!=b`."""
    for term in filter(None, (selector or "").split(",")):
        key, operator, wanted = re.fullmatch(r"([\w./-]+)(?:(!=|==?)([\w./:-]*))?", term).groups()
        if not (value_of(key) is not None if operator is None else (value_of(key) == wanted) != (operator == "!=")):
            return False
    return True


def leaves(value, path=()):
    """Each field that a manager can have, by its path."""
    if not isinstance(value, dict) or not value:
        return {path: value}
    if path == ():
        value = {key: field for key, field in value.items() if key not in ("apiVersion", "kind")}
    elif path == ("metadata",):
        value = {key: value[key] for key in ("labels", "annotations", "finalizers", "ownerReferences") if key in value}
    return {each: leaf for key, field in value.items() for each, leaf in leaves(field, (*path, key)).items()}


def _paths(fields, path=()):
    return set().union(*(_paths(inner, (*path, key[2:])) for key, inner in fields.items())) if fields else {path}


def _managers(body):
    entries = body["metadata"].get("managedFields") or ()
    return {(e["manager"], e["operation"], e.get("subresource")): (_paths(e["fieldsV1"]), e["time"]) for e in entries}


def applied(live, manifest, manager):
    """The object after a forced apply: what the manager applied before and nobody wants any more is gone."""
    managers = _managers(live)
    before, _ = managers.pop((manager, "Apply", None), (set(), None))
    wanted = set(leaves(manifest)).union(*(paths for paths, _ in managers.values()))
    for path in before - wanted:
        needed = {each[:length] for each in wanted for length in range(len(each) + 1)} | {("metadata",)}
        if unneeded := next((path[:n] for n in range(1, len(path) + 1) if path[:n] not in needed), None):
            live = merge_patch(live, nested(unneeded, None))
    return merge_patch(live, manifest)


def managed_fields(old, new, writer, manifest, now):
    """`writer` is a manager, an operation and a subresource. It takes what it changed, and shares what it applied."""
    before, after = leaves(old or {}), leaves(new)
    changed = {path for path, value in after.items() if path not in before or before[path] != value}
    managers = {who: ((paths - changed) & after.keys(), time) for who, (paths, time) in _managers(new).items()}
    own, time = managers.get(writer, (set(), now))
    managers[writer] = (
        (leaves(manifest).keys() & after.keys() if manifest else own | changed),
        (now if changed else time),
    )
    entries = []
    for (manager, operation, subresource), (paths, time) in managers.items():
        fields = {}
        for path in sorted(paths):
            fields = merge_patch(fields, nested([f"f:{key}" for key in path], {}))
        entry = {"manager": manager, "operation": operation, "time": time, "fieldsV1": fields}
        entries += [entry | ({"subresource": subresource} if subresource else {})] if fields else []
    return entries
