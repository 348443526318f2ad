"""Users and their permissions. A password goes nowhere but into a Secret, and there only on request."""

from collections import defaultdict

from warren.api.base import Json
from warren.importers import naming
from warren.importers.resources import ImportedResource, limit_fields
from warren.importers.source import Level, Login, Permission, Source, User, listing
from warren.topology.kinds.accounts import marked_by

_LEFT_OUT = {
    Login.NO_PASSWORD: "it has no password, and a User would give it one",
    Login.NO_PLAIN_PASSWORD: "its Secret has no plain password, which a User needs",
}


def users(found: Source, *, wanted: bool, with_secrets: bool) -> list[ImportedResource]:
    grants: dict[str, list[Permission]] = defaultdict(list)
    for grant in found.permissions:
        grants[grant.user].append(grant)
    for name, (first, *_) in grants.items():
        if name not in found.users:
            # The Topology Operator is often given only the permissions of users that exist already.
            level = Level.NOTE if first.origin.name else Level.SOURCE_PROBLEM
            found.note(
                level, first.origin, f"Permissions name the user {name!r}, who is not declared. They are left out."
            )
    if found.users and not wanted:
        found.note(
            Level.NOTE,
            next(iter(found.users.values())).origin,
            f"Users and their permissions are left out, as Warren needs each one's password to take it over: "
            f"{listing(list(found.users))}. They keep working on the broker that has them. --users converts them.",
        )
    resources = []
    for user in found.users.values() if wanted else ():
        if reason := _LEFT_OUT.get(user.login):
            found.note_about(Level.NOTE, user.origin, "user", user.name, f"left out, as {reason}.")
        else:
            resources.append(_user(found, user, grants[user.name], with_secrets))
    return resources


def _user(found: Source, user: User, grants: list[Permission], with_secrets: bool) -> ImportedResource:
    secret = user.password_secret or f"{naming.label(user.name)}-password"
    spec: Json = {"adopt": True, "passwordSecretRef": {"name": secret}, "deletionPolicy": "Retain"}
    vhost, *others = sorted({grant.vhost for grant in grants}, key=lambda vhost: vhost or "") or [None]
    more = {
        "tags": [tag for tag in user.tags if not marked_by([tag])],  # Warren adds its own mark.
        **_rights(grants, vhost),
        "otherVhosts": [{"vhost": other, **_rights(grants, other)} for other in others],
        "limits": limit_fields(found, user.origin, user.limits, ("max-connections", "max-channels")),
    }
    spec |= {field: value for field, value in more.items() if value}
    imported = ImportedResource("User", user.origin, user.origin.name or user.name, spec, vhost, user.name)
    if with_secrets and user.password and not user.password_secret:
        imported.secret = (secret, {"password": user.password})
        return imported
    message = f"The user {user.name!r} needs its present password in the Secret {secret}, under the key password."
    if user.login is Login.UNKNOWN:
        message += " The files do not show that it has one: if it has none, or only a hash, leave its User out."
    found.note(Level.NOTE, user.origin, message)
    return imported


def _rights(grants: list[Permission], vhost: str | None) -> Json:
    rights: Json = {}
    # An export and the manifests beside it may both have a grant.
    for grant in {grant.exchange: grant for grant in grants if grant.vhost == vhost}.values():
        patterns = grant.model_dump(include={"configure", "write", "read"}, exclude_defaults=True)
        if grant.exchange is not None:
            rights.setdefault("topicPermissions", []).append({"exchange": grant.exchange, **patterns})
        elif patterns:
            rights["permissions"] = patterns
    return rights
