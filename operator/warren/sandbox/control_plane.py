"""etcd, kube-apiserver and kube-controller-manager on loopback: a cluster with no node."""

import base64
import os
import secrets
import ssl
from collections.abc import Sequence
from pathlib import Path

import yaml

from warren.api import crd
from warren.sandbox import programs
from warren.sandbox.certificates import Authority
from warren.sandbox.kubeapi import KubeApi, Object
from warren.sandbox.ports import LOOPBACK, free_port
from warren.sandbox.process import Process, Service, clean_environment, run
from warren.sandbox.web import Endpoint

OPERATOR_USER = "warren-operator"

CONTROLLERS = (
    "namespace-controller",
    "garbage-collector-controller",
    "clusterrole-aggregation-controller",
    "serviceaccount-controller",
    "deployment-controller",
    "replicaset-controller",
)


class ControlPlane(Service):
    """Deployments get their pods, which stay Pending. Warren's CRDs are installed unless `crds` is false.

    `kubeconfig` and `operator_kubeconfig` both grant everything, under two user names.
    """

    def __init__(
        self,
        *,
        crds: bool = True,
        controllers: Sequence[str] = CONTROLLERS,
        apiserver_args: Sequence[str] = (),
    ) -> None:
        self.bin = programs.kubernetes()
        super().__init__("kubernetes")
        self._wants_crds = crds
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.authority = Authority(self.directory)
        self.serving = self.authority.issue("apiserver")
        self.token, self.operator_token = secrets.token_hex(16), secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig("kubeconfig", token=self.token)
        self.operator_kubeconfig = self.write_kubeconfig("operator.kubeconfig", token=self.operator_token)
        tls = ssl.create_default_context(cafile=self.authority.certificate)
        self.api = KubeApi(Endpoint(self.url, f"Bearer {self.token}", tls))
        # Any user of the machine can connect to loopback, so etcd asks for a key from our private directory.
        self._etcd_authority = Authority(self.directory, "etcd-ca")
        self._etcd_keys = self._etcd_authority.issue("etcd")
        self.etcd_url = f"https://{LOOPBACK}:{free_port()}"
        etcd_tls = ssl.create_default_context(cafile=self._etcd_authority.certificate)
        etcd_tls.load_cert_chain(*self._etcd_keys)
        self.etcd_api = Endpoint(self.etcd_url, tls=etcd_tls)
        self.etcd = self._etcd()
        self.apiserver = self._apiserver(apiserver_args)
        self.controller_manager = self._controller_manager(controllers)

    @property
    def env(self) -> dict[str, str]:
        """An environment in which kubectl, helm and warren reach this cluster and no other."""
        return clean_environment() | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "kubectl-cache"),
            "PATH": f"{self.bin}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            **{f"HELM_{kind}_HOME": str(self.directory / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        }

    def start(self) -> None:
        self.etcd.start()
        self.etcd.wait_until(lambda: self.etcd_api.answers("/health"))
        self.start_apiserver()
        # The garbage collector looks for new kinds only every 30 s, so they come first.
        if self._wants_crds:
            self.install_crds(crd.definitions())
        self.controller_manager.start()

    def start_apiserver(self) -> None:
        self.apiserver.start()
        self.apiserver.wait_until(lambda: self.api.endpoint.answers("/readyz"))

    def stop_apiserver(self) -> None:
        """At once: a graceful stop would wait a minute for open watches."""
        self.apiserver.kill()

    def install_crds(self, definitions: Sequence[Object]) -> None:
        """Apply CustomResourceDefinitions and wait until their kinds are served, and discovery lists them."""
        self.api.apply(definitions)

        def served(spec: Object) -> bool:
            version = f"{spec['group']}/{next(each['name'] for each in spec['versions'] if each['served'])}"
            answers = self.api.endpoint.answers(f"/apis/{version}/{spec['names']['plural']}")
            return answers and self.api.has_kind(f"{version}/{spec['names']['kind']}")

        self.apiserver.wait_until(lambda: all(served(each["spec"]) for each in definitions))

    def kubectl(self, *args: str | Path, input: str | None = None) -> str:
        """Run kubectl and return its output. A failure raises SandboxError with what it said."""
        return run(self.bin / "kubectl", *args, env=self.env, input=input)

    def helm(self, *args: str | Path, input: str | None = None) -> str:
        return run(self.bin / "helm", *args, env=self.env, input=input)

    def write_kubeconfig(self, name: str, *, token: str, server: str | None = None, namespace: str = "default") -> Path:
        """A kubeconfig for another identity, such as a service account, or for a proxy at `server`."""
        authority = base64.b64encode(self.authority.certificate.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        context = {"cluster": "warren-sandbox", "user": "warren-sandbox", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "warren-sandbox",
            "clusters": [{"name": "warren-sandbox", "cluster": cluster}],
            "users": [{"name": "warren-sandbox", "user": {"token": token}}],
            "contexts": [{"name": "warren-sandbox", "context": context}],
        }
        path = self.directory / name
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))
        return path

    def _etcd(self) -> Process:
        peer = f"https://{LOOPBACK}:{free_port()}"
        flags = [
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        ]
        for listener in ("--", "--peer-"):
            flags += [
                f"{listener}client-cert-auth",
                f"{listener}trusted-ca-file={self._etcd_authority.certificate}",
                f"{listener}cert-file={self._etcd_keys.certificate}",
                f"{listener}key-file={self._etcd_keys.key}",
            ]
        return self._process("etcd", [self.bin / "etcd", *flags])

    def _apiserver(self, extra: Sequence[str]) -> Process:
        tokens = self.directory / "tokens.csv"
        tokens.write_text(
            f"{self.token},admin,admin,system:masters\n"
            f"{self.operator_token},{OPERATOR_USER},{OPERATOR_USER},system:masters\n"
        )
        signing = self.authority.issue("service-accounts", hosts=())
        flags = [
            f"--etcd-servers={self.etcd_url}",
            f"--etcd-cafile={self._etcd_authority.certificate}",
            f"--etcd-certfile={self._etcd_keys.certificate}",
            f"--etcd-keyfile={self._etcd_keys.key}",
            # On etcd 3.4 the cache needs progress reports so frequent that they cost a tenth of a core.
            "--watch-cache=false",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            # The `kubernetes` Service may not point at loopback.
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--tls-cert-file={self.serving.certificate}",
            f"--tls-private-key-file={self.serving.key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing.certificate}",
            f"--service-account-signing-key-file={signing.key}",
        ]
        return self._process("kube-apiserver", [self.bin / "kube-apiserver", *flags, *extra])

    def _controller_manager(self, controllers: Sequence[str]) -> Process:
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]
        return self._process("kube-controller-manager", [self.bin / "kube-controller-manager", *flags])
