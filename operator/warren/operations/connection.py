"""The connection to one Broker's RabbitMQ, through a forwarded port if the user is outside the cluster."""

import asyncio
import contextlib
import ipaddress
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from warren.api import access
from warren.api.base import GROUP
from warren.api.broker import BrokerSpec
from warren.api.endpoint import Endpoint
from warren.api.kinds import KINDS
from warren.api.resource import Resource
from warren.broker.amqp import Amqp
from warren.broker.errors import BrokerError, Unreachable
from warren.broker.identity import Identity, identify
from warren.broker.management import Management
from warren.kube import portforward
from warren.kube.client import Kube, path
from warren.kube.errors import KubeError
from warren.operations.errors import Failure

EXPECTED_ERRORS = (Failure, KubeError, BrokerError)
"""`explain` has words for each. Any other error is a fault in Warren."""

_PORTS = {"http": 80, "https": 443, "amqp": 5672, "amqps": 5671}
_FORBIDDEN = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?')
_OVERRIDE = "or give --management-url and --amqp-url"


@dataclass(frozen=True)
class GivenUrls:
    """Addresses of RabbitMQ that stand in for those of the Broker. They may hold a login."""

    management: str | None = field(default=None, repr=False)
    amqp: str | None = field(default=None, repr=False)


def explain(error: Exception, remedy: str = "") -> str:
    """`remedy` is another way out, where a permission in the cluster is missing."""
    if not isinstance(error, KubeError):
        return str(error)
    if error.status == 401:
        return "The API server did not accept your credentials. Log in again, or check --context."
    if error.status == 404:
        return "This cluster does not know Warren's kinds, or not all. Install or upgrade Warren, or check --context."
    if error.status != 403:
        return str(error)
    message, role = str(error), ""
    if match := _FORBIDDEN.search(message):
        verb, resource, group, namespace = match.groups()
        where = f"in namespace {namespace}" if namespace else "across the cluster"
        message = f"You lack the permission to {verb} {f'{resource}.{group}'.rstrip('.')} {where}."
        role = f" {_role_with(verb, resource, group, namespace, str(error))}"
    return f"{message} Ask the cluster's administrator for it{f', {remedy}' if remedy else ''}.{role}"


def _role_with(verb: str, resource: str, group: str, namespace: str | None, refusal: str) -> str:
    kind = next((kind for kind in KINDS.values() if (group, resource) == (GROUP, kind.plural)), None)
    if kind:
        role = "view" if verb in ("get", "list", "watch") else kind.role
        return f"The chart's ClusterRole warren-{role} has it."
    named = re.match(r'[^"]*secrets "([^"]+)" is forbidden', refusal)
    rule = f"--verb={verb} --resource={resource}{f'.{group}' if group else ''}"
    rule += f" --resource-name={named[1]}" if named else ""
    what = f"role NAME -n {namespace}" if namespace else "clusterrole NAME"
    return f"This makes a role that has it: kubectl create {what} {rule}"


class BrokerConnection:
    management: Management
    identity: Identity

    def __init__(
        self,
        kube: Kube,
        given: GivenUrls,
        stack: contextlib.AsyncExitStack,
        broker: Resource[BrokerSpec],
        endpoint: Endpoint,
    ) -> None:
        assert broker.spec is not None
        self.ref, self.spec = broker.ref, broker.spec
        self.id = access.broker_id(self.ref, self.spec)
        self._kube = kube
        self._given = given
        self._stack = stack
        self._endpoint = endpoint
        self._amqp_endpoint: Endpoint | None = None
        self._forwards: list[tuple[portforward.Forward, str]] = []

    async def open(self, digest: str | None = None) -> None:
        """`digest` is what statuses call this RabbitMQ, if that is known."""
        if client := self._endpoint.oauth2:
            url, name = await self._reach(client.token_url, None)
            self._endpoint = replace(self._endpoint, oauth2=replace(client, token_url=url, server_name=name))
        url, name = await self._reach(self._endpoint.management_url, self._given.management)
        endpoint = replace(self._endpoint, management_url=url, server_name=name)
        self.management = await self._stack.enter_async_context(Management(endpoint))
        self.identity = replace(await identify(self.management, tag="management"), digest=digest)
        self.management.may_read_parameters = self.identity.is_policymaker

    def require_policymaker(self, reason: str) -> None:
        if not self.identity.is_policymaker:
            raise Failure(
                f"{reason}, which takes the policymaker tag. Only the Broker's namespace can give that to a User: "
                f"ask the owner of {self.ref} to run this command."
            )

    @property
    def has_amqp(self) -> bool:
        return bool(self._endpoint.amqp_url or self._given.amqp)

    async def amqp(self, vhost: str, purpose: str) -> Amqp:
        if self._amqp_endpoint is None:
            given = self._given.amqp
            if not self.has_amqp:
                raise Failure(f"{self.ref} has no amqpUrl, which this command needs. Add it, or give --amqp-url.")
            url, name = await self._reach(self._endpoint.amqp_url or "", given)
            self._amqp_endpoint = replace(self._endpoint, amqp_url=url, server_name=name)
        return await Amqp.connect(self._amqp_endpoint, vhost, purpose)

    def explain(self, error: BrokerError) -> str:
        """The error's message, naming the Service instead of the forwarded port, or why forwarding failed."""
        message = str(error)
        for forward, address in self._forwards:
            local = f"127.0.0.1:{forward.port}"
            if local in message and forward.failure:
                return explain(forward.failure, _OVERRIDE)
            message = message.replace(local, f"{address} (forwarded)")
        if isinstance(error, Unreachable) and message.startswith("Cannot reach"):
            message += " If it has another address from here, give --management-url and --amqp-url."
        return message

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except BrokerError as error:
            raise Failure(self.explain(error)) from None

    async def _reach(self, url: str, given: str | None) -> tuple[str, str | None]:
        """The URL that works from here, and the host name to check its certificate against, if that differs."""
        parts = urlsplit(url)
        if given:
            own = urlsplit(given)
            plain = own._replace(netloc=own.netloc.rpartition("@")[2]).geturl()
            return plain, parts.hostname if _is_loopback(own.hostname or "") else None
        host, kube = parts.hostname or "", self._kube
        name = portforward.service_name(host, self.ref.namespace)
        if name is None or (os.environ.get("KUBERNETES_SERVICE_HOST") and await _resolves(host)):
            return url, None
        try:
            service = await kube.get(path("v1", "services", name.namespace, name.name))
            if service is None and name.certain:
                raise Failure(f"{name}, which {self.ref} names, does not exist. Correct the Broker, {_OVERRIDE}.")
            if service is None:
                return url, None
            port = parts.port or _PORTS[parts.scheme]
            if external := service["spec"].get("externalName"):
                return parts._replace(netloc=f"{external}:{port}").geturl(), host
            if not service["spec"].get("selector"):
                raise Failure(
                    f"{name} selects no pods, so it cannot be forwarded. Give --management-url and --amqp-url."
                )
            pod = await portforward.find_pod(kube, name, service, port)
        except KubeError as error:
            if error.status == 403 and await _resolves(host):
                return url, None
            raise Failure(f"Cannot forward a port to {name}. {explain(error, _OVERRIDE)}") from None
        forward = await self._stack.enter_async_context(portforward.forward(kube, pod))
        self._forwards.append((forward, parts.netloc))
        return parts._replace(netloc=f"127.0.0.1:{forward.port}").geturl(), host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _resolves(host: str) -> bool:
    try:
        return bool(await asyncio.wait_for(asyncio.get_running_loop().getaddrinfo(host, None), 3))
    except (OSError, UnicodeError):
        return False
