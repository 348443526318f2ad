"""The AMQP URIs of shovels and upstreams: how a Secret holds them, and which a tenant may give.

RabbitMQ connects to them itself. Without a host it does so with the rights of the Broker's user, without a login as
guest, and query parameters can make it read its own files. No message here quotes any part of a URI.
"""

import re
from urllib.parse import quote, unquote

MOST_URIS = 32
_LONGEST = 4096
_WORD = r"(?:[A-Za-z0-9._~!$&'()*+,;=-]|%[0-9A-Fa-f]{2})"
# Narrower than what RabbitMQ parses, so that the two cannot read one URI differently.
_WITH_LOGIN = re.compile(
    rf"amqps?://(?P<user>{_WORD}+):{_WORD}+@(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{{1,5}})?"
    rf"(?:/{_WORD}*)?(?:\?(?P<query>.*))?"
)
_HARMLESS = ("heartbeat", "connection_timeout", "channel_max", "frame_max", "verify", "depth", "server_name_indication")
_HARMLESS_PARAMETER = re.compile(rf"(?:{'|'.join(_HARMLESS)})=[A-Za-z0-9._-]+|auth_mechanism=(?:amq)?plain")


def within(vhost: str) -> str:
    """With no host, RabbitMQ connects inside the node and needs no password."""
    return f"amqp:///{quote(vhost, safe='')}"


def split(text: str) -> list[str]:
    """One URI on each line, or separated by commas as the Topology Operator has them."""
    lines = (line.strip(" \t,\ufeff") for line in text.splitlines())
    return [uri.rstrip(" \t,") for line in lines if line for uri in re.split(r"(?<=[ \t,])(?=amqps?://)", line)]


def malformed(text: str) -> str | None:
    uris = split(text)
    if len(uris) > MOST_URIS or any(len(uri) > _LONGEST for uri in uris):
        return f"holds more than {MOST_URIS} URIs, or one of over {_LONGEST:,} characters. Shorten it"
    if not uris or not all(uri.startswith(("amqp://", "amqps://")) for uri in uris):
        return "must hold URIs such as amqps://user:password@host/vhost, one on each line and without quotes"
    if not all(re.fullmatch("[!-~]+", uri) for uri in uris):
        return "has a URI with a space or a character outside ASCII. Percent-encode it"
    return None


def forbidden_to_tenants(text: str) -> str | None:
    for uri in split(text):
        match = _WITH_LOGIN.fullmatch(uri)
        if not match:
            return "needs a user, a password and a host in each URI. Add them, with special characters percent-encoded"
        if unquote(match["user"]) == "guest":
            return "cannot log in as guest, whom RabbitMQ trusts from its own host. Use a login of your own"
        if match["query"] and not all(map(_HARMLESS_PARAMETER.fullmatch, match["query"].split("&"))):
            return f"may have only these query parameters: {', '.join(_HARMLESS)}. Remove the others"
    return None


def vhosts(uris: object) -> set[str]:
    """Those that a parameter's URI, or its list of URIs, leads to."""
    paths = (re.match(r"[^/]*//[^/?]*(/[^?]*)?", str(uri)) for uri in (uris if isinstance(uris, list) else [uris]))
    return {unquote(path[1][1:]) if path[1] else "/" for path in paths if path}
