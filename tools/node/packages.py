"""The node's programs, fetched by package name into the cache. Nothing is installed on the machine."""

import contextlib
import itertools
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from tests.tools import debs
from warren.sandbox.programs import cache_directory, conda

CACHE = cache_directory() / "e2e"


@dataclass(frozen=True)
class Programs:
    conda: Path
    debian: Path

    def environment(self) -> dict[str, str]:
        libraries = self.debian / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
        folders = [self.debian / folder for folder in ("usr/sbin", "usr/bin", "bin")]
        return {
            "PATH": ":".join(map(str, [*folders, self.conda / "bin", "/usr/sbin:/usr/bin:/sbin:/bin"])),
            "LD_LIBRARY_PATH": str(libraries),
            "XTABLES_LIBDIR": str(libraries / "xtables"),
        }


def fetch() -> Programs:
    debian = debs(
        "node-debian", "containerd", "runc", "containernetworking-plugins", "iptables", "iproute2", "netavark"
    )
    # The package's install script, which never runs, would choose between nft and legacy.
    for name in itertools.product(("iptables", "ip6tables"), ("", "-save", "-restore")):
        with contextlib.suppress(FileExistsError):
            (debian / "usr/sbin" / "".join(name)).symlink_to("xtables-nft-multi")
    return Programs(conda("node", "etcd=3.4", "kubernetes-server=1.34", "coredns", "buildah"), debian)
