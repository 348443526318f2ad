"""RabbitMQ's plugins. Those with a listener would take a fixed port on every interface, so each gets a free one."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from warren.sandbox import programs
from warren.sandbox.errors import SandboxError
from warren.sandbox.ports import LOOPBACK, free_port

_PREFIX = "rabbitmq_"
_PLAIN = ("{key}.listeners.tcp.1 = {host}:{port}",)
_WEB = ("{key}.tcp.ip = {host}", "{key}.tcp.port = {port}")
# Each is started by the plugins that have its key in their name, as `stream` is by rabbitmq_stream_management.
_LISTENERS = {
    "mqtt": _PLAIN,
    "stomp": _PLAIN,
    "stream": (*_PLAIN, "stream.advertised_host = {host}", "stream.advertised_port = {port}"),
    "prometheus": _WEB,
    "web_mqtt": _WEB,
    "web_stomp": _WEB,
}


@dataclass(frozen=True)
class Plugins:
    names: list[str] = field(default_factory=list)
    ports: dict[str, int] = field(default_factory=dict)
    """By protocol, such as `web_mqtt`."""

    @classmethod
    def of(cls, wanted: Iterable[str], version: str) -> Self:
        """A name may lack its `rabbitmq_`."""
        installed = (programs.rabbitmq(version).scripts.parent / "plugins").glob(f"{_PREFIX}*")
        # The example plugins serve their pages on every interface.
        known = {path.name.partition("-")[0] for path in installed if "_examples" not in path.name}
        names = [_PREFIX + name.removeprefix(_PREFIX) for name in wanted]
        for name in names:
            if name not in known:
                close = difflib.get_close_matches(name, known, 1, 0.8)
                remedy = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(sorted(known))}."
                raise SandboxError(f"The sandbox's RabbitMQ {version} has no plugin {name!r}. {remedy}")
        return cls(names, {key: free_port() for key in _LISTENERS if any(key in name for name in names)})

    @property
    def config(self) -> list[str]:
        return [
            line.format(key=key, host=LOOPBACK, port=port)
            for key, port in self.ports.items()
            for line in _LISTENERS[key]
        ]
