"""Users and their permissions. A password goes nowhere but into a Secret, and there only on request."""

from collections import defaultdict

from warren.api.base import Json
from warren.api.user import SECOND_LOGIN
from warren.importers import naming
from warren.importers.resources import ImportedResource, limit_fields
from warren.importers.source import Level, Login, Permission, Source, User, listing
from warren.topology.kinds.accounts import marked_by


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
        if user.name.endswith(SECOND_LOGIN):
            message = "left out, as it is the second login of one of Warren's Users, which makes it again."
            found.note_about(Level.NOTE, user.origin, "user", user.name, message)
        else:
            resources.append(_user(found, user, grants[user.name], with_secrets))
    return resources


def _user(found: Source, user: User, grants: list[Permission], with_secrets: bool) -> ImportedResource:
    secret = user.password_secret or f"{naming.label(user.name)}-password"
    values = _secret_values(user) if with_secrets and not user.password_secret else {}
    is_hash = user.login is Login.HASH or "passwordHash" in values
    source: Json = {"passwordHashSecretRef" if is_hash else "passwordSecretRef": {"name": secret}}
    if user.login is Login.NO_PASSWORD:
        source = {"passwordless": True}
    spec: Json = {"adopt": True, **source, "deletionPolicy": "Retain"}
    vhost, *others = sorted({grant.vhost for grant in grants}, key=lambda vhost: vhost or "") or [None]
    more = {
        "tags": [tag for tag in user.tags if not marked_by([tag])],  # Warren adds its own mark.
        **_rights(grants, vhost),
        "otherVhosts": [{"vhost": other, **_rights(grants, other)} for other in others],
        "limits": limit_fields(found, user.origin, user.limits, ("max-connections", "max-channels")),
    }
    spec |= {field: value for field, value in more.items() if value}
    imported = ImportedResource("User", user.origin, user.origin.name or user.name, spec, vhost, user.name)
    if values:
        imported.secret = (secret, values)
    elif user.login is not Login.NO_PASSWORD:
        what, key = ("password hash", "passwordHash") if is_hash else ("password", "password")
        message = f"The user {user.name!r} needs its present {what} in the Secret {secret}, under the key {key}."
        if user.login is Login.UNKNOWN:
            message += " The files do not show that it has one: if not, use passwordHashSecretRef or passwordless."
        found.note(Level.NOTE, user.origin, message)
    return imported


def _secret_values(user: User) -> dict[str, str]:
    if user.password:
        return {"password": user.password}
    return {"passwordHash": user.password_hash} if user.password_hash else {}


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
