"""Which field of a User gives a right that RabbitMQ has refused."""

import re

_REFUSED = re.compile(r"(configure|write|read) access to (queue|exchange|topic) '(.*?)' in ", re.DOTALL)
_FIELDS = {
    ("read", "queue"): "consume",
    ("write", "exchange"): "publish",
    ("read", "exchange"): "subscribe",
    # Commands declare these only passively. Any right allows that, though the refusal names configure.
    # Only RabbitMQ 4.2.6 and 4.3.0 insist on configure.
    ("configure", "queue"): "consume",
    ("configure", "exchange"): "publish",
}


def missing_grant(refusal: str, user: str | None) -> str:
    """A sentence to add to RabbitMQ's words, or "" if the login is no User's or the words name no right."""
    match = _REFUSED.search(refusal)
    if not (user and match):
        return ""
    right, kind, name = match.groups()
    if kind == "topic":
        return f". Let topicPermissions[].{right} of {user} match {name!r}."
    # The schema keeps the names of Warren's own objects out of those lists.
    if (field := _FIELDS.get((right, kind))) and not name.startswith("warren."):
        return f". Add {'' if name == 'amq.default' else name!r} to {field} of {user}."
    return f". Let permissions.{right} of {user} match {name!r}."
