"""Every generated file. `make manifests` writes them, and a test fails if one is stale."""

from tests.tools import CHART, ROOT, helm, run
from warren.api import crd
from warren.sandbox.process import clean_environment

CRD_FOLDERS = (ROOT / "crds", CHART / "files/crds")
PLAIN = ROOT / "deploy/warren.yaml"

_HEAD = """\
# Written by `make manifests`: the chart with its defaults, and with Users and idle-first scale-down granted.
apiVersion: v1
kind: Namespace
metadata:
  name: warren
  labels:
    pod-security.kubernetes.io/enforce: restricted
"""


def template(*args, chart=CHART, release="warren", namespace="warren"):
    """What Helm renders, with no cluster to ask."""
    env = clean_environment() | {"KUBECONFIG": "/dev/null"}
    return run(helm(), "template", release, chart, f"--namespace={namespace}", *args, env=env)


def plain(chart=CHART):
    return _HEAD + template("--set=rbac.writeSecrets=true,rbac.patchPods=true", chart=chart)


def generated():
    """Each path with its right text, or with None if it must go. The last is rendered from those before it."""
    crds = crd.files()
    for folder in CRD_FOLDERS:
        for name in sorted({*crds, *(path.name for path in folder.iterdir())}):
            yield folder / name, crds.get(name)
    yield PLAIN, plain()


if __name__ == "__main__":
    for path, text in generated():
        if text is None:
            path.unlink()
        else:
            path.write_text(text)
