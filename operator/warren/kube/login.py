"""Finding the cluster as kubectl does: a kubeconfig first, and only without one the pod's service account.

The client library reads the credentials. Where it or Python differs from kubectl, this module follows kubectl,
since whoever can reach a cluster with kubectl expects Warren to reach the same one.
"""

import functools
import ipaddress
import os
import ssl
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import yaml
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import incluster_config, kube_config
from kubernetes.aio.config.config_exception import ConfigException

from warren.api.base import Json
from warren.kube import credential_plugin
from warren.kube.errors import KubeError

_NAMESPACE_FILE = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
_UNTYPED: tuple[Any, Any] = kube_config, incluster_config

Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class Login:
    server: str
    namespace: str
    """The namespace to use when none is given."""
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None = field(repr=False)
    _credentials: Configuration = field(repr=False)
    _acting_as: Headers
    plugin_failure: str | None = None
    """Why the credential plugin gave no credentials. It is tried again when the API server refuses a request."""

    def refused_by(self, status: int) -> bool:
        """Whether this status means that the login is bad. An anonymous request gets 403, not 401."""
        return status == 401 or (status == 403 and not self._credentials.api_key and not self._credentials.cert_file)

    async def headers(self) -> Headers:
        """Call this for each request, since the kubelet replaces a pod's token."""
        try:
            token = await self._credentials.get_api_key_with_prefix("BearerToken")
        except (ConfigException, OSError) as error:
            raise KubeError(0, f"Cannot read the pod's service account token: {error}") from None
        # A token that comes from a file may end in a line break.
        return [("User-Agent", "warren"), *([("Authorization", token.strip())] if token else []), *self._acting_as]


async def load(context: str | None) -> Login:
    from_file, from_pod = _UNTYPED
    found, acting_as, failure = Configuration(), [], None
    home = Path("~/.kube/config").expanduser()
    files = os.environ.get("KUBECONFIG") or (str(home) if home.exists() else None)
    try:
        if files:
            paths, current = _kubeconfigs(files)
            config = from_file.KubeConfigMerger(paths).config
            loader = from_file.KubeConfigLoader(config, context or current, config_base_path=None)
            chosen = loader.current_context["context"]
            user, directory = _entry(config, "user", chosen.get("user"))
            if user.get("exec"):
                try:
                    user |= await credential_plugin.credentials(
                        user, directory, *_entry(config, "cluster", chosen["cluster"])
                    )
                except credential_plugin.PluginFailed as error:
                    failure = str(error)
            user.pop("exec", None)
            await loader.load_and_set(found)
            namespace = chosen.get("namespace") or "default"
            acting_as = _impersonation(user, chosen.get("user"))
        elif context is None and os.environ.get("KUBERNETES_SERVICE_HOST"):
            from_pod.load_incluster_config(found)
            namespace = _NAMESPACE_FILE.read_text().strip()
        else:
            raise KubeError(0, "No kubeconfig was found. Set KUBECONFIG, or try Warren with `warren sandbox`.")
        proxy = found.proxy or proxy_for(found.host, urllib.request.getproxies_environment())
        if proxy and proxy.partition("://")[0] not in ("http", "https", "socks5", "socks5h"):
            raise ConfigException("its proxy's URL must start with http://, https:// or socks5://")
        return Login(found.host, namespace, _tls(found), found.tls_server_name, proxy, found, acting_as, failure)
    except (yaml.YAMLError, UnicodeError):  # Their messages would quote the file, including its secrets.
        raise KubeError(
            0, f"The kubeconfig {files} is not valid YAML in UTF-8. Correct it, or set KUBECONFIG."
        ) from None
    except (ConfigException, OSError, TypeError, ValueError, KeyError, AttributeError) as error:
        source = f"the kubeconfig {files}" if files else "the pod's service account"
        raise KubeError(0, f"Cannot use {source}: {error}. Check KUBECONFIG and --context.") from None


@functools.cache
def _kubeconfigs(files: str) -> tuple[str, str | None]:
    """The files that are not empty, and the first current context in them. The library would take the last.

    The result is cached, so that logging in again after a `kubectl config use-context` leads to the same cluster.
    """
    paths = (Path(name).expanduser() for name in files.split(os.pathsep) if name)
    configs = {str(path): config for path in paths if path.exists() and (config := yaml.safe_load(path.read_text()))}
    if not configs:
        raise ConfigException("it is missing or empty")
    current = next(filter(None, (config.get("current-context") for config in configs.values())), None)
    return os.pathsep.join(configs), current


def _entry(config: Any, kind: str, name: str | None) -> tuple[Json, Path]:
    """A user or cluster of the merged kubeconfigs, and the directory of the file that it is in."""
    entry = next((each for each in config.value[f"{kind}s"] if each["name"] == name), None)
    return (entry.value.get(kind) or {}, Path(entry.path).absolute().parent) if entry else ({}, Path())


def _impersonation(user: Json, name: str | None) -> Headers:
    """The headers for a kubeconfig's `as`. The library ignores it, which would give Warren more rights."""
    values = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups")}
    values |= {f"Extra-{quote(key, safe='')}": extra for key, extra in (user.get("as-user-extra") or {}).items()}
    headers = [(f"Impersonate-{key}", value) for key, each in values.items() for value in each or () if value]
    if not all(isinstance(value, str) and value.isprintable() for _, value in headers):
        raise ConfigException(f"the `as` fields of user {name!r} must be one line of text each")
    return headers


def _tls(found: Configuration) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=found.ssl_ca_cert)
    # Python 3.13 insists on key identifiers, which the CAs of some clusters lack, EKS's among them.
    # Before 3.13, it does not take an intermediate CA as the one to trust.
    tls.verify_flags = tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if found.cert_file:
        tls.load_cert_chain(found.cert_file, found.key_file)
    if not found.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if name := found.tls_server_name:
        # Set here and not on each request, because the connector for SOCKS proxies would ignore it there.
        wrap = tls.wrap_bio
        vars(tls)["wrap_bio"] = lambda *ends, **options: wrap(*ends, **options | {"server_hostname": name})
    return tls


def proxy_for(server: str, proxies: dict[str, str]) -> str | None:
    """The environment's proxy for this URL. kubectl uses none for loopback, and reads ranges in NO_PROXY."""
    url = urlsplit(server)
    proxy, host = proxies.get(url.scheme), url.hostname or ""
    ranges = ("127.0.0.0/8", "::1", *proxies.get("no", "").split(","))
    if not proxy or host == "localhost" or any(_within(host, each.strip()) for each in ranges):
        return None
    if urllib.request.proxy_bypass_environment(url.netloc, proxies):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _within(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
