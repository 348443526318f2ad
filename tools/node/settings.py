"""The node's addresses, and the configuration of each of its programs."""

import json
import subprocess
from pathlib import Path

ADDRESS = "10.77.0.1"
PODS = "10.78.0.0/24"
SERVICES = "10.79.0.0/24"
API_SERVICE = "10.79.0.1"
NAME = "node"

# The API server comes up before anything that talks to it. Paths are relative to the state folder.
FIRST = [
    "containerd --config=containerd.toml",
    "etcd --data-dir=/run/etcd --experimental-watch-progress-notify-interval=500ms",
    f"""kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address={ADDRESS}
        --service-cluster-ip-range={SERVICES} --authorization-mode=RBAC --client-ca-file=node.crt
        --tls-cert-file=node.crt --tls-private-key-file=node.key
        --kubelet-client-certificate=node.crt --kubelet-client-key=node.key
        --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc
        --service-account-key-file=node.crt --service-account-signing-key-file=node.key
        --enable-admission-plugins=OwnerReferencesPermissionEnforcement""",
]
THEN = [
    """kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --root-ca-file=node.crt
        --service-account-private-key-file=node.key --flex-volume-plugin-dir=/var/lib/flex""",
    "kube-scheduler --kubeconfig=kubeconfig --leader-elect=false",
    f"kubelet --kubeconfig=kubeconfig --config=kubelet.json --hostname-override={NAME} --node-ip={ADDRESS}",
    # The size of the connection table belongs to the whole machine; 0 leaves it alone.
    f"""kube-proxy --kubeconfig=kubeconfig --hostname-override={NAME} --cluster-cidr={PODS}
        --conntrack-max-per-core=0 --oom-score-adj=0""",
    "coredns -conf=Corefile",
]


def write(state: Path, *, pause_image: str, cni_plugins: Path) -> None:
    _certificate(state)
    (state / "cni").mkdir()
    user = {"client-certificate": "node.crt", "client-key": "node.key"}
    cluster = {"server": f"https://{ADDRESS}:6443", "certificate-authority": "node.crt"}
    addresses = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
    documents = {
        "kubeconfig": {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": NAME, "cluster": cluster}],
            "users": [{"name": NAME, "user": user}],
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
            "current-context": NAME,
        },
        "kubelet.json": {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"x509": {"clientCAFile": "node.crt"}},
            "clusterDNS": [ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "volumePluginDir": "/var/lib/flex",
            # The machine is taken as it is: no systemd, perhaps swap, perhaps no right to lower OOM scores.
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            "oomScoreAdj": 0,
            # An image that is collected could not be pulled again.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
        },
        "cni/pods.conflist": {
            "cniVersion": "1.0.0",
            "name": "pods",
            "plugins": [{"type": "ptp", "ipam": addresses}],
        },
    }
    for name, document in documents.items():
        (state / name).write_text(json.dumps(document))
    (state / "containerd.toml").write_text(f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{pause_image}"
            disable_apparmor = true
            restrict_oom_score_adj = true
        [plugins."io.containerd.grpc.v1.cri".cni]
            bin_dir = "{cni_plugins}"
            conf_dir = "{state / "cni"}"
    """)
    (state / "Corefile").write_text(f""". {{
        bind {ADDRESS}
        kubernetes cluster.local {{
            kubeconfig {state / "kubeconfig"} {NAME}
        }}
    }}""")


def _certificate(state: Path) -> None:
    """One self-signed certificate is the CA, the API server's, and every component's way in. Pods use RBAC."""
    request = f"""openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout node.key -out node.crt
        -subj /O=system:masters/CN={NAME} -addext keyUsage=critical,keyCertSign,digitalSignature
        -addext subjectAltName=IP:{ADDRESS},IP:{API_SERVICE},DNS:kubernetes.default.svc"""
    subprocess.run(request.split(), cwd=state, check=True, capture_output=True)
