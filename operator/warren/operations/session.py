"""An operation's connection to the cluster: it reads resources, and connects to each Broker's RabbitMQ."""

import contextlib
import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast
from urllib.parse import unquote, urlsplit

from warren.api.base import API_VERSION
from warren.api.broker import BrokerSpec
from warren.api.conditions import Verdict
from warren.api.endpoint import Endpoint
from warren.api.kinds import BROKER, QUEUE, VHOST, Kind
from warren.api.queue import QueueSpec
from warren.api.resource import Ref, Resource, T, parse
from warren.api.syntax import is_name
from warren.kube import endpoints, secrets
from warren.kube.client import Kube, path, resource_path
from warren.kube.errors import KubeError
from warren.kube.resources import list_bodies
from warren.operations.connection import BrokerConnection, GivenUrls, explain
from warren.operations.errors import Failure
from warren.operations.gather import allow_list
from warren.operations.login import UserLogin, read_login
from warren.topology.claims.addresses import address_of

_USE_LOGIN = "log in as one of your Users with --login USER"


def _check_broker(login: UserLogin, broker: Ref) -> None:
    """One RabbitMQ's password must not go to another."""
    if broker != login.broker.ref:
        raise Failure(f"{login.user} is a login for {login.broker.ref}, not for {broker}. Give --login a User of that.")


class Session:
    def __init__(self, kube: Kube, namespace: str, urls: GivenUrls, login: str | None = None) -> None:
        """`login` names a User in the namespace, whose Secret is used instead of the Broker's."""
        self.kube = kube
        self.urls = urls
        self.namespace = namespace
        self.stack = contextlib.AsyncExitStack()
        self.new_labels: dict[str, Mapping[str, str]] = {}
        """By namespace: labels that are about to be applied."""
        self._labels: dict[str, Mapping[str, str]] = {}
        self._connections: dict[Ref, BrokerConnection] = {}
        self._addresses: set[object] = set()
        self._login_name = login
        self._login: UserLogin | None = None

    def fresh(self, namespace: str) -> "Session":
        """One with the same rights and connections of its own."""
        return Session(self.kube, namespace, self.urls, self._login_name)

    async def sees_all_namespaces(self) -> bool:
        try:
            await self.kube.request("GET", path(API_VERSION, QUEUE.plural, None), query={"limit": "1"})
        except KubeError as error:
            if error.status != 403:
                raise
            return False
        return True

    async def disconnect(self) -> None:
        self._connections.clear()
        self._login = None  # It may be rotated before the next connection.
        await self.stack.aclose()

    async def login(self) -> UserLogin | None:
        if self._login_name and not self._login:
            self._login = await read_login(self.kube, self.namespace, self._login_name)
        return self._login

    async def find(self, kind: Kind[T], namespace: str, name: str) -> Resource[T] | None:
        ref = Ref(kind.name, namespace, name)
        if ref.kind == BROKER.name and namespace != self.namespace and (login := await self.login()):
            _check_broker(login, ref)
            return cast(Resource[T], login.broker)
        try:
            body = await self.kube.get(resource_path(ref))
        except KubeError as error:
            if error.status == 403 and ref.kind == BROKER.name and namespace != self.namespace:
                raise Failure(explain(error, f"or {_USE_LOGIN}")) from None
            raise
        return parse(body) if body else None

    async def all(self, kind: Kind[T], namespace: str | None) -> list[Resource[T]]:
        return [parse(body) async for body in list_bodies(self.kube, kind, [namespace] if namespace else [])]

    async def all_visible(self, kind: Kind[T], namespaces: set[str]) -> tuple[list[Resource[T]], bool]:
        """List across the cluster or, if that is forbidden, in `namespaces`. The flag says whether it is all."""
        try:
            return await self.all(kind, None), True
        except KubeError as error:
            if error.status != 403:
                raise
        found: list[Resource[T]] = []
        for namespace in sorted(namespaces):
            found += await self.all(kind, namespace)
        return found, False

    async def find_queue(self, name: str) -> Resource[QueueSpec] | None:
        return await self.find(QUEUE, self.namespace, name) if is_name(name) else None

    async def queue(self, name: str) -> Resource[QueueSpec]:
        queue = await self.find_queue(name)
        if queue is None:
            raise await self.no_such_queue(name)
        return queue

    async def no_such_queue(self, name: str) -> Failure:
        try:
            queues = await self.all(QUEUE, self.namespace)
        except KubeError as error:
            if error.status != 403:
                raise
            queues = []
        meant = [q.name for q in queues if name in (q.object_name, q.status.get("deadLetterQueue"))]
        meant = meant or difflib.get_close_matches(name, [queue.name for queue in queues], 1)
        remedy = f"Did you mean {meant[0]!r}?" if meant else "Check --namespace, or list them: warren status -A"
        return Failure(f"There is no Queue {name!r} in namespace {self.namespace}. {remedy}")

    async def broker(self, ref: Ref) -> Resource[BrokerSpec]:
        broker = await self.find(BROKER, ref.namespace, ref.name)
        if broker is None:
            raise Failure(f"{ref} does not exist. Create it, or check brokerRef and --namespace.")
        return broker

    async def connect(self, broker: Resource[BrokerSpec]) -> BrokerConnection:
        if broker.ref not in self._connections:
            self.check_overrides([broker])
            if login := await self.login():
                _check_broker(login, broker.ref)
            endpoint = await self._endpoint(broker, login)
            connection = BrokerConnection(self.kube, self.urls, self.stack, broker, endpoint)
            with connection.explaining():
                await connection.open(login.rabbitmq if login else None)
            self._connections[broker.ref] = connection
        return self._connections[broker.ref]

    def check_overrides(self, brokers: Iterable[Resource[BrokerSpec]]) -> None:
        """One Broker's password must not go to another's RabbitMQ, nor its queues be looked for there."""
        addresses = {*self._addresses, *map(address_of, brokers)}
        if (self.urls.management or self.urls.amqp) and len(addresses) > 1:
            raise Failure(
                "--management-url and --amqp-url stand for one RabbitMQ, but this involves Brokers with different "
                "addresses. Leave them out, or narrow the command to one."
            )
        self._addresses = addresses

    async def refusal(self, broker: Resource[BrokerSpec], namespace: str, vhost: str) -> Verdict | None:
        """Why the Broker does not let the namespace use the vhost."""
        assert broker.spec is not None
        may_be_own = vhost == namespace != broker.namespace and any(each.own_vhost for each in broker.spec.allow or ())
        vhosts = await self.all(VHOST, namespace) if may_be_own else []
        return await allow_list.refusal(broker.ref, broker.spec, namespace, vhost, False, vhosts, self.labels)

    async def labels(self, spec: BrokerSpec, namespace: str) -> Mapping[str, str] | None:
        if not any(entry.namespace_selector for entry in spec.allow or ()):
            return None
        if namespace not in self._labels:
            body = await self.kube.get(path("v1", "namespaces", None, namespace))
            self._labels[namespace] = body["metadata"].get("labels", {}) if body else {}
        return {
            "kubernetes.io/metadata.name": namespace,
            **self._labels[namespace],
            **self.new_labels.get(namespace, {}),
        }

    async def _endpoint(self, broker: Resource[BrokerSpec], user: UserLogin | None) -> Endpoint:
        spec = broker.spec
        if spec is None:
            raise Failure(f"{broker.ref} is not valid: {'; '.join(map(str, broker.problems))}")
        urls = [urlsplit(url) for url in (self.urls.management, self.urls.amqp) if url]
        login = next(((unquote(u.username), unquote(u.password or "")) for u in urls if u.username), None)
        if user and login:
            raise Failure("--login and a URL with user:password@ in it are two logins. Leave one of them out.")
        if user:
            return user.endpoint
        try:
            if login and (spec.management_url or self.urls.management):
                own = Endpoint(spec.management_url or "", spec.amqp_url, *login)
                return await endpoints.with_tls(self.kube, broker.namespace, spec, own)
            endpoint = await endpoints.resolve(self.kube, broker.namespace, spec)
        except secrets.Missing as error:
            raise Failure(str(error)) from None
        except KubeError as error:
            remedy = "" if login else f"{_USE_LOGIN}, or give a login of your own in --management-url"
            raise Failure(f"Cannot read the credentials of {broker.ref}. {explain(error, remedy)}") from None
        return replace(endpoint, username=login[0], password=login[1]) if login else endpoint
