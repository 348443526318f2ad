"""The vhost of a RabbitMQ trigger, as far as the files show it. A host may hold a password, and goes nowhere else."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from warren.importers.keda_schema import Trigger
from warren.importers.neighbours import Neighbours, dig, entries

_TEMPLATE = re.compile(r"\$[({]|\{\{|[<>]")


class Connection(NamedTuple):
    """Each is None if the files do not say."""

    vhost: str | None
    protocol: str | None


def connection(trigger: Trigger, neighbours: Neighbours, namespace: str | None, container: object) -> Connection:
    """KEDA looks in the trigger, then in its authentication, and then in the environment of the container."""
    given = _authentication(trigger, neighbours, namespace, container)
    given |= {key: trigger.text(key) for key in ("host", "vhostName", "protocol") if trigger.text(key)}
    if "host" not in given:
        given["host"] = neighbours.variable(container, trigger.text("hostFromEnv"), namespace)
    scheme, is_url, rest = (given["host"] or "").strip().partition("://")
    protocol = given.get("protocol") or "auto"
    if protocol == "auto":
        protocol = scheme.removesuffix("s") if is_url else ""
    vhost = given.get("vhostName", _in_path(rest, protocol) if is_url else None)
    return Connection(vhost if vhost and not _TEMPLATE.search(vhost) else None, protocol or None)


def _in_path(url: str, protocol: str) -> str | None:
    """Over AMQP it is the whole path. Over HTTP, all but the last segment is the prefix of the management API."""
    address, _, path = url.rpartition("@")[2].partition("?")[0].partition("/")
    if not path and _TEMPLATE.search(address):  # The variable may hold a path too.
        return None
    return unquote(path.rpartition("/")[2] if protocol == "http" else path) or "/"


def _authentication(
    trigger: Trigger, neighbours: Neighbours, namespace: str | None, container: object
) -> dict[str, str | None]:
    """The parameters that it sets. A value that is not in the files is None."""
    reference = trigger.authentication_ref
    document = reference and neighbours.find(reference.kind, reference.name, namespace)
    if not (reference and document):
        return {}
    spec, found = document.body.get("spec"), dict[str, str | None]()
    for store in spec.values() if isinstance(spec, dict) else ():  # Vaults and the like.
        found.update((str(dig(each, "parameter")), None) for each in entries(store, "secrets"))
    for each in entries(spec, "env"):
        found[str(dig(each, "parameter"))] = neighbours.variable(container, str(dig(each, "name")), namespace)
    # A ClusterTriggerAuthentication has its Secrets in KEDA's own namespace.
    home = namespace if reference.kind == "TriggerAuthentication" else "keda"
    for kind, field in (("ConfigMap", "configMapTargetRef"), ("Secret", "secretTargetRef")):
        found.update((str(dig(each, "parameter")), neighbours.value(kind, each, home)) for each in entries(spec, field))
    return found
