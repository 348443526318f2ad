"""Argo CD's application controller and repository server, with a Git repository for them to read."""

from pathlib import Path

import yaml

from tests import tools
from tests.support.world import custom_kind
from warren.sandbox.ports import LOOPBACK, free_port, is_listening
from warren.sandbox.process import Service

NAMESPACE = "argocd"
EXAMPLES = tools.ROOT / "examples/gitops/argocd"
_SCRATCH = ("TLS_DATA_PATH", "SSH_DATA_PATH", "PLUGINSOCKFILEPATH")


def has_only_loopback():
    return [line.split(":")[0].strip() for line in Path("/proc/net/dev").read_text().splitlines()[2:]] == ["lo"]


class ArgoCD(Service):
    def __init__(self, plane):
        assert has_only_loopback(), "Argo CD listens on every interface, so run this with `make argocd`."
        programs = tools.argocd()
        super().__init__("argocd")
        self._plane, self.repository = plane, self.directory / "repository"
        kubeconfig = plane.write_kubeconfig("argocd.kubeconfig", token=plane.token, namespace=NAMESPACE)
        self._env = plane.env | {
            "KUBECONFIG": str(kubeconfig),
            "HOME": str(self.directory),
            "TMPDIR": str(self.directory),
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_ASK_PASS_SOCK": str(self.directory / "askpass.sock"),
            **{f"ARGOCD_{name}": str(self.directory / "scratch") for name in _SCRATCH},
        }
        self._redis_port, self._repo_port = free_port(), free_port()

        def argocd(name, *args):
            command = [programs / "argocd", f"--redis={LOOPBACK}:{self._redis_port}", *args]
            return self._process(name, command, self._env | {"ARGOCD_BINARY_NAME": name})

        redis = [programs / "redis-server", "--bind", LOOPBACK, "--port", str(self._redis_port), "--save", ""]
        self._redis = self._process("redis", redis)
        self._repo_server = argocd("argocd-repo-server", f"--port={self._repo_port}", "--disable-tls")
        self._controller = argocd(
            "argocd-application-controller",
            f"--repo-server={LOOPBACK}:{self._repo_port}",
            "--repo-server-plaintext",
            "--persist-resource-health",
        )

    def start(self):
        def own(api_version, kind, name, **more):
            metadata = {"name": name, "namespace": NAMESPACE, "labels": {"app.kubernetes.io/part-of": "argocd"}}
            return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **more}

        anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
        self._plane.install_crds(
            [custom_kind("argoproj.io", kind, "v1alpha1") for kind in ("Application", "AppProject")]
        )
        self._plane.api.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
            own("v1", "ConfigMap", "argocd-cm", **yaml.safe_load((EXAMPLES / "health.yaml").read_text())),
            own("v1", "Secret", "argocd-secret", stringData={"server.secretkey": "unused"}),
            own("argoproj.io/v1alpha1", "AppProject", "default", spec=anywhere),
        )
        (self.directory / "scratch").mkdir()
        self.repository.mkdir()
        self._git("init", "--initial-branch=main")
        for process, port in ((self._redis, self._redis_port), (self._repo_server, self._repo_port)):
            process.start()
            process.wait_until(lambda port=port: is_listening(port))
        self._controller.start()

    def commit(self, manifests):
        """Makes these the repository's content, and returns the commit."""
        (self.repository / "all.yaml").write_text(yaml.safe_dump_all(manifests))
        self._git("add", ".")
        self._git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Change")
        return self._git("rev-parse", "HEAD").strip()

    def _git(self, *args):
        return tools.run("git", *args, cwd=self.repository, env=self._env)
