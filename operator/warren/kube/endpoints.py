"""Builds a Broker's endpoint (URLs, login and certificates) from its Secrets and its RabbitmqCluster."""

import re
from dataclasses import replace

from warren.api.base import Json
from warren.api.broker import BrokerSpec
from warren.api.endpoint import Endpoint, OAuthClient
from warren.kube import secrets
from warren.kube.client import Kube, path
from warren.kube.secrets import Missing, Secret


def cluster_urls(cluster: Json, service: Json, *, prefer_tls: bool) -> tuple[str, str | None]:
    """The management and AMQP URLs of a RabbitmqCluster, worked out from its Service, as its status has neither."""
    host = f"{service['metadata']['name']}.{service['metadata']['namespace']}.svc"
    ports = {port.get("name"): port["port"] for port in service["spec"].get("ports", ())}

    def url(plain: tuple[str, str], secure: tuple[str, str]) -> str | None:
        choices = (secure, plain) if prefer_tls else (plain, secure)
        return next((f"{scheme}://{host}:{ports[port]}" for scheme, port in choices if port in ports), None)

    management = url(("http", "management"), ("https", "management-tls"))
    if management is None:
        raise Missing(f"Service {host} has no port named management or management-tls. Use managementUrl instead.")
    config = cluster.get("spec", {}).get("rabbitmq", {}).get("additionalConfig", "")
    prefixes = re.findall(r"^\s*management\.path_prefix\s*=\s*['\"]?/?([\w./~%-]*)", config, re.MULTILINE)
    return management + (f"/{prefixes[-1]}" if prefixes else ""), url(("amqp", "amqp"), ("amqps", "amqps"))


def default_user(secret: Secret) -> tuple[str, str]:
    """The name and password. An external Secret may have just `default_user.conf`, the one key that RabbitMQ reads."""
    lines = (line.partition("=") for line in secret.data.get("default_user.conf", "").splitlines())
    settings = {key.strip(): _setting(value.strip()) for key, _, value in lines}
    return (
        secret.data.get("username") or settings.get("default_user") or secret.value("username"),
        secret.data.get("password") or settings.get("default_pass") or secret.value("password"),
    )


def _setting(text: str) -> str:
    """In rabbitmq.conf, # starts a comment unless the value is in single quotes."""
    quoted = re.match(r"'(.*)'\s*(#|$)", text)
    return quoted[1] if quoted else text.partition("#")[0].strip()


async def _of_cluster(kube: Kube, namespace: str, name: str, *, prefer_tls: bool) -> Endpoint:
    cluster = await kube.get(path("rabbitmq.com/v1beta1", "rabbitmqclusters", namespace, name))
    if cluster is None:
        raise Missing(f"RabbitmqCluster {namespace}/{name} does not exist. Create it, or correct the name.")
    published = cluster.get("status", {}).get("defaultUser", {})
    # With an external Secret, the status still names the default one, which then does not exist.
    external = cluster.get("spec", {}).get("secretBackend", {}).get("externalSecret", {}).get("name")
    secret_name = external or published.get("secretReference", {}).get("name", f"{name}-default-user")
    service_name = published.get("serviceReference", {}).get("name", name)
    secret = await secrets.require(kube, namespace, secret_name)
    service = await kube.get(path("v1", "services", namespace, service_name))
    if service is None:
        raise Missing(f"Service {namespace}/{service_name} does not exist yet. Check the RabbitmqCluster's status.")
    urls = cluster_urls(cluster, service, prefer_tls=prefer_tls)
    return Endpoint(*urls, *default_user(secret))


async def resolve(kube: Kube, namespace: str, spec: BrokerSpec) -> Endpoint:
    if spec.rabbitmq_cluster_ref:
        endpoint = await _of_cluster(kube, namespace, spec.rabbitmq_cluster_ref.name, prefer_tls=spec.tls is not None)
    elif oauth2 := spec.oauth2:
        assert spec.management_url
        secret = await secrets.require(kube, namespace, oauth2.client_secret_ref.name)
        client = OAuthClient(
            oauth2.token_url,
            secret.value("client-id"),
            secret.value("client-secret"),
            tuple(oauth2.scopes or ()),
            tuple(sorted((oauth2.parameters or {}).items())),
        )
        endpoint = Endpoint(spec.management_url, spec.amqp_url, "", "", oauth2=client)
    else:
        ref = spec.credentials_secret_ref
        assert ref and spec.management_url
        secret = await secrets.require(kube, namespace, ref.name)
        endpoint = Endpoint(
            spec.management_url, spec.amqp_url, secret.value(ref.username_key), secret.value(ref.password_key)
        )
    return await with_tls(kube, namespace, spec, endpoint)


async def with_tls(kube: Kube, namespace: str, spec: BrokerSpec, endpoint: Endpoint) -> Endpoint:
    if spec.tls and (ca := spec.tls.ca_secret_ref):
        pem = (await secrets.require(kube, namespace, ca.name)).value(ca.key)
        endpoint = replace(endpoint, ca=pem, oauth2=endpoint.oauth2 and replace(endpoint.oauth2, ca=pem))
    if spec.tls and (client := spec.tls.client_cert_secret_ref):
        pair = await secrets.require(kube, namespace, client.name)
        endpoint = replace(endpoint, client_cert=pair.value("tls.crt"), client_key=pair.value("tls.key"))
    return endpoint
