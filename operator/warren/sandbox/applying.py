"""What a user's manifests need in the sandbox: their namespaces and vhosts, and Brokers that lead to its RabbitMQ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from warren.api.base import API_VERSION
from warren.api.default_vhost import ROOT_VHOST, MayNameVhost, vhost_of
from warren.api.following import broker_of
from warren.api.kinds import BROKER, VHOST, WORKER
from warren.api.resource import Ref, Resource, is_kind
from warren.manifests.loading import Manifests
from warren.sandbox.kubeapi import Object
from warren.sandbox.rabbitmq import RabbitMQ

DEFAULT_BROKER = Ref(BROKER.name, "default", "default")
# The user's files may well have a Secret `rabbitmq` of their own, with another password.
_SECRET = "sandbox-rabbitmq"
_KEPT_FIELDS = ("defaultVhost", "id", "policyPriority", "compactPatterns", "allow")


def _places(resource: Resource[Any]) -> Iterator[tuple[Ref, MayNameVhost]]:
    """Each Broker that it names, with what may name a vhost of it."""
    if resource.broker:
        yield resource.broker, resource
    elif is_kind(resource, WORKER) and resource.spec:
        yield from ((broker_of(entry, resource.namespace), entry) for entry in resource.spec.queues)
        yield from ((broker_of(entry, resource.namespace), entry) for entry in resource.spec.streams)


def _object(api_version: str, kind: str, namespace: str | None, name: str, **fields: object) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


@dataclass(frozen=True)
class Setup:
    prerequisites: list[Object]
    """Namespaces, and the Brokers with their logins."""
    vhosts: set[str]
    """Those that resources use, and no Vhost declares."""
    default_vhost: str
    resources: list[Ref]
    """All that has to become Ready."""

    @classmethod
    def of(cls, manifests: Manifests, rabbitmq: RabbitMQ) -> Self:
        given = {each.ref: each.spec for each in manifests.resources if is_kind(each, BROKER) and each.spec}
        places = [(each.namespace, *place) for each in manifests.resources for place in _places(each)]
        brokers = list(dict.fromkeys([DEFAULT_BROKER, *given, *(broker for _, broker, _ in places)]))
        resources = list(dict.fromkeys([*brokers, *(each.ref for each in manifests.resources)]))
        others = (each.body.get("metadata") for each in manifests.others)
        namespaces = {ref.namespace for ref in resources}
        namespaces |= {str(each["namespace"]) for each in others if isinstance(each, dict) and each.get("namespace")}
        objects = [_object("v1", "Namespace", None, name) for name in sorted(namespaces)]
        for ref in brokers:
            if ref in given:
                own = manifests.documents[ref].body["spec"]
                spec = {name: own[name] for name in _KEPT_FIELDS if name in own}
            else:
                tenants = sorted({namespace for namespace, broker, _ in places if broker == ref} - {ref.namespace})
                spec = {"allow": [{"namespaces": tenants, "vhosts": ["*"], "links": True}]} if tenants else {}
            objects += _broker(ref, spec, rabbitmq)
        default = given[DEFAULT_BROKER].default_vhost if DEFAULT_BROKER in given else ROOT_VHOST
        used = {default, *(vhost_of(subject, given.get(broker)) for _, broker, subject in places)}
        declared = {each.object_name for each in manifests.resources if each.ref.kind == VHOST.name}
        return cls(objects, used - declared - {ROOT_VHOST}, default, resources)


def _broker(ref: Ref, spec: Object, rabbitmq: RabbitMQ) -> list[Object]:
    login = {"username": rabbitmq.username, "password": rabbitmq.password}
    address = {
        "managementUrl": rabbitmq.management_url,
        "amqpUrl": rabbitmq.amqp_url,
        "credentialsSecretRef": {"name": _SECRET},
        # Someone who experiments should not wait half a minute to see drift repaired.
        "resyncInterval": "5s",
    }
    return [
        _object("v1", "Secret", ref.namespace, _SECRET, stringData=login),
        _object(API_VERSION, BROKER.name, ref.namespace, ref.name, spec=spec | address),
    ]
