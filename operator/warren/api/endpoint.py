"""A Broker with its Secrets read: all that it takes to connect."""

from dataclasses import dataclass, field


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

    @property
    def stray_white_space(self) -> str:
        """A sentence to add when a login is refused, or "" if the credentials look as they should."""
        for what, value in ("user name", self.username), ("password", self.password):
            if "\n" in value or "\r" in value:
                return f" The {what} has a line break in it, as `echo` without -n adds: store it without one."
            if value != value.strip() or not value.isprintable():
                return f" The {what} has stray white space or an invisible character in it: store it without that."
        return ""
