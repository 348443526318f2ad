"""Reaching RabbitMQ as a User, with nothing but what is in that User's namespace."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from warren.api.base import API_VERSION
from warren.api.broker import BrokerSpec
from warren.api.conditions import Reason, Verdict, next_status, ready_condition
from warren.api.endpoint import Endpoint
from warren.api.kinds import BROKER, USER
from warren.api.resource import Ref, Resource, parse
from warren.api.syntax import is_name
from warren.kube import secrets
from warren.kube.client import Kube, resource_path
from warren.operations.errors import Failure
from warren.topology.kinds import accounts


@dataclass(frozen=True)
class UserLogin:
    user: Ref
    endpoint: Endpoint
    broker: Resource[BrokerSpec]
    """A stand-in for the User's Broker, which a tenant may not read."""
    rabbitmq: str
    """The digest by which statuses name the RabbitMQ. The id behind it takes the policymaker tag to read."""


async def read_login(kube: Kube, namespace: str, name: str) -> UserLogin:
    ref = Ref(USER.name, namespace, name)
    body = await kube.get(resource_path(ref)) if is_name(name) else None
    if body is None:
        raise Failure(
            f"There is no User {name!r} in namespace {namespace}. --login takes the name of a User resource: "
            f"kubectl get users.warren.dev -n {namespace}"
        )
    user = parse(body)
    secret = await secrets.find(kube, namespace, accounts.secret_name(user))
    notes = secret.annotations if secret else {}
    try:
        summary = accounts.BrokerSummary.model_validate_json(notes.get(accounts.BROKER_ANNOTATION, ""))
    except ValidationError:
        raise _not_written(user) from None
    assert secret is not None
    if not secret.data.get("password"):
        raise Failure(f"The Secret of {ref} has no password to log in with. Give --login a User that has one.")
    try:
        amqp = urlsplit(secret.value("uri"))
        endpoint = Endpoint(
            secret.value("management-uri"),
            f"{amqp.scheme}://{amqp.netloc.rpartition('@')[2]}",
            secret.value("username"),
            secret.value("password"),
            ca=secret.data.get("ca.crt"),
            user_resource=str(ref),
        )
    except (secrets.Missing, ValueError):
        raise _not_written(user) from None
    return UserLogin(ref, endpoint, _stand_in(user, endpoint, summary), summary.rabbitmq)


def _not_written(user: Resource[Any]) -> Failure:
    ready = ready_condition(user.status)
    why = (
        f"It is {ready['reason']}: {ready['message']}"
        if ready and ready["status"] != "True"
        else "Check that the operator runs, and is as new as this command."
    )
    return Failure(f"{user.ref} has no Secret yet that --login can use. {why}")


def _stand_in(user: Resource[Any], endpoint: Endpoint, summary: accounts.BrokerSummary) -> Resource[BrokerSpec]:
    """It allows every vhost, since RabbitMQ itself holds this login to those that the real Broker allows."""
    assert user.broker is not None
    spec = {
        "managementUrl": endpoint.management_url,
        "amqpUrl": endpoint.amqp_url,
        "credentialsSecretRef": {"name": accounts.secret_name(user)},
        "defaultVhost": summary.default_vhost or "(the Broker's defaultVhost)",
        "policyPriority": summary.policy_priority,
        "compactPatterns": summary.compact_patterns,
        "id": summary.id,
        "allow": [{"namespaces": [user.namespace], "vhosts": ["*"], "links": True}],
    }
    metadata = {"name": user.broker.name, "namespace": user.broker.namespace, "generation": 1}
    status = next_status({}, 1, Verdict(Reason.READY, f"As the Secret of {user.ref} describes it."), {}, 0)
    return parse({"apiVersion": API_VERSION, "kind": BROKER.name, "metadata": metadata, "spec": spec, "status": status})
