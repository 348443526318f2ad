"""Builds the project's Dockerfiles with buildah, on a stand-in for the slim Python image."""

import asyncio
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

from tests.tools import unpack_debs
from tools.node.packages import CACHE, Programs

PYTHON = "3.13"
BASE = f"localhost/python:{PYTHON}"
PAUSE = "localhost/pause:2"  # A new tag has the cached base made again.
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
# What a Dockerfile's shell and RabbitMQ's start scripts call, and the C++ library that RE2 finds in python:slim.
USERLAND = ["base-files", "bash", "coreutils", "dash", "grep", "hostname", "libc-bin", "libstdc++6", "mawk", "sed"]


class Builder:
    def __init__(self, programs: Programs) -> None:
        self._program = programs.conda / "bin/buildah"
        settings = CACHE / ".config/containers"
        settings.mkdir(parents=True, exist_ok=True)
        shutil.copy(programs.conda / "etc/containers/policy.json", settings)
        self._env = {
            "PATH": f"{programs.conda}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(CACHE),
            # It insists on finding netavark, although these builds need no network of their own.
            "CONTAINERS_HELPER_BINARY_DIR": str(programs.debian / "usr/lib/podman"),
        }

    def build(self, tag: str, context: Path) -> None:
        # pip trusts what this machine trusts and uses its index; neither setting stays in the image.
        index = subprocess.run(
            [sys.executable, "-m", "pip", "config", "get", "global.index-url"], capture_output=True, text=True
        )
        index_url = os.environ.get("PIP_INDEX_URL", index.stdout.strip())
        with tempfile.NamedTemporaryFile("w") as pip_conf:
            pip_conf.write(f"[global]\ncert = {CA_BUNDLE}\n")
            pip_conf.write(f"index-url = {index_url}\n" if index_url else "")
            pip_conf.flush()
            # Buildah would raise these limits, which root may not do in a container.
            files, processes = (
                resource.getrlimit(limit)[1] for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC)
            )
            self._buildah(
                *("build", "--isolation=chroot", "--network=host", "--layers", "--pull=never"),
                *(f"--ulimit=nofile={files}", f"--ulimit=nproc={processes}"),
                f"--volume={os.environ.get('PIP_CERT', CA_BUNDLE)}:{CA_BUNDLE}:ro",
                f"--volume={pip_conf.name}:/etc/pip.conf:ro",
                *(f"--build-arg=BASE={BASE}", f"--tag={tag}", context),
            )

    def export(self, tag: str, archive: Path) -> None:
        self._buildah("push", "--quiet", tag, f"docker-archive:{archive}:{tag}")

    def prune(self) -> None:
        """Each change of the source leaves layers behind. Only now and then, since the useful ones go too."""
        if len(self._buildah("images", "--all", "--quiet").split()) > 60:
            self._buildah("rmi", "--prune")

    def make_base(self) -> None:
        if PAUSE in self._buildah("images", "--format={{.Name}}:{{.Tag}}").split():
            return
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            root = Path(scratch, "root")
            unpack_debs(USERLAND, root, self_contained=True)
            for unread in ("doc", "info", "locale", "man"):
                shutil.rmtree(root / "usr/share" / unread, ignore_errors=True)
            (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
            (root / "etc/group").write_text("root:x:0:\n")
            (root / "usr/bin/awk").symlink_to("mawk")
            asyncio.run(_install_python(root / "usr/local"))
            container = self._buildah("from", "scratch")
            self._buildah("copy", container, root, "/")
        self._buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", "--env=LANG=C.UTF-8", container)
        self._buildah("commit", container, BASE)
        # All that a pod's first container has to do is hold its namespaces open.
        self._buildah("config", '--entrypoint=["sleep", "infinity"]', container)
        self._buildah("commit", "--rm", container, PAUSE)

    def _buildah(self, *args: object) -> str:
        # Buildah's mounts, and the caches that it keeps at fixed paths, end with this mount namespace.
        private = 'mount -t tmpfs none /var/lib && mount -t tmpfs none /var/cache && exec "$@"'
        storage = [f"--root={CACHE}/images", f"--runroot={CACHE}/images.run", "--storage-driver=overlay"]
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-c", private, "sh", self._program, *storage, *map(str, args)],
            env=self._env,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"buildah {args[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()


async def _install_python(prefix: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"], [f"python={PYTHON}", "pip"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, alternative_target_prefix="/usr/local", show_progress=False)
