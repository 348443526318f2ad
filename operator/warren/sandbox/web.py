"""Blocking JSON over HTTP, one connection a request: safe in any thread and across a server's restart."""

import http.client
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urlsplit

from warren.sandbox.errors import HttpError


@dataclass(frozen=True)
class Endpoint:
    url: str
    authorization: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    timeout: float = 60

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        content_type: str = "application/json",
    ) -> Any:
        """The reply, decoded if it is JSON and None if it is empty. Raises HttpError from status 400 up."""
        base = urlsplit(self.url)
        connection = (
            http.client.HTTPSConnection(base.netloc, timeout=self.timeout, context=self.tls)
            if base.scheme == "https"
            else http.client.HTTPConnection(base.netloc, timeout=self.timeout)
        )
        headers = {"Content-Type": content_type}
        if self.authorization:
            headers["Authorization"] = self.authorization
        target = base.path.rstrip("/") + path + (f"?{urlencode(query)}" if query else "")
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        try:
            connection.request(method, target, payload, headers)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        except http.client.HTTPException as error:
            raise ConnectionError(f"{method} {path}: {error!r}") from error
        finally:
            connection.close()
        try:
            reply = json.loads(text)
        except ValueError:
            reply = text or None
        if response.status >= 400:
            said = reply.get("message") or reply.get("reason") if isinstance(reply, dict) else None
            raise HttpError(response.status, str(said or text or response.reason))
        return reply

    def if_present(self, method: str, path: str, query: Mapping[str, object] | None = None) -> Any:
        """Like `request`, but None for what does not exist."""
        try:
            return self.request(method, path, query=query)
        except HttpError as error:
            if error.status != 404:
                raise
            return None

    def answers(self, path: str) -> bool:
        try:
            self.request("GET", path)
        except (OSError, HttpError):
            return False
        return True
