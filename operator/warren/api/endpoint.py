"""A Broker with its Secrets read: all that it takes to connect."""

from dataclasses import dataclass, field


def _stray_white_space(values: dict[str, str]) -> str:
    """A sentence to add when a login is refused, or "" if the credentials look as they should."""
    for what, value in values.items():
        if "\n" in value or "\r" in value:
            return f" The {what} has a line break in it, as `echo` without -n adds: store it without one."
        if value != value.strip() or not value.isprintable():
            return f" The {what} has stray white space or an invisible character in it: store it without that."
    return ""


@dataclass(frozen=True)
class OAuthClient:
    token_url: str
    id: str = field(repr=False)
    secret: str = field(repr=False)
    scopes: tuple[str, ...] = ()
    parameters: tuple[tuple[str, str], ...] = ()
    ca: str | None = field(default=None, repr=False)
    server_name: str | None = None
    """As that of an Endpoint."""

    @property
    def stray_white_space(self) -> str:
        return _stray_white_space({"client-id": self.id, "client-secret": self.secret})


@dataclass(frozen=True)
class Endpoint:
    management_url: str
    amqp_url: str | None
    username: str = field(repr=False)
    password: str = field(repr=False)
    ca: str | None = field(default=None, repr=False)
    client_cert: str | None = field(default=None, repr=False)
    client_key: str | None = field(default=None, repr=False)
    server_name: str | None = None
    """The name to verify certificates against, when the URLs point at a forwarded port."""
    user_resource: str | None = None
    """The User that the login is of, if it is not the Broker's own."""
    oauth2: OAuthClient | None = None
    """With this, a token is the login, and the user name and password are empty."""

    @property
    def stray_white_space(self) -> str:
        return _stray_white_space({"user name": self.username, "password": self.password})
