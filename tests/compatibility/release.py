"""The releases: what was recorded from each, an installation of it, and servers to run it on."""

import contextlib
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import yaml

from tests.matrix.slow_link import SlowLink
from tests.support import HttpProxy, World, start_rabbitmq
from tests.tools import ROOT, run
from warren.sandbox import ControlPlane, Operator
from warren.sandbox.rabbitmq import LINK_PLUGINS

RECORDED_ON = "4.2"
HERE = Path(__file__).parent


@dataclass(frozen=True)
class Release:
    commit: str
    format: int
    """The version of what it stores."""

    def __str__(self):
        return self.commit

    @property
    def has_links_and_retries(self):
        return self.format >= 2

    @property
    def records(self):
        return HERE / "released" / self.commit

    @property
    def checkout(self):
        return ROOT / "build/releases" / self.commit

    def recorded(self, name):
        return json.loads((self.records / f"{name}.json").read_text())

    def install(self):
        """The Python of a virtual environment that has this commit and the dependencies which it pinned."""
        python, done = self.checkout / "venv/bin/python", self.checkout / "installed"
        if not done.exists():
            self.checkout.mkdir(parents=True, exist_ok=True)
            archive = subprocess.run(["git", "archive", self.commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
            subprocess.run(["tar", "-x"], cwd=self.checkout, input=archive.stdout, check=True)
            run(sys.executable, "-m", "venv", "--clear", self.checkout / "venv")
            run(python, "-m", "pip", "install", "--constraint", "requirements.txt", ".[sandbox]", cwd=self.checkout)
            done.touch()
        return python

    def crds(self):
        self.install()
        return [yaml.safe_load(path.read_text()) for path in sorted(self.checkout.glob("crds/*.yaml"))]

    def operator(self, world, *args):
        """Its operator, not yet started."""
        python = self.install()
        operator = Operator(world.plane.operator_kubeconfig, *args)
        operator.process.command[0] = python
        return operator


RELEASES = (Release("24fe912", 1), Release("061cb77", 2))
FIRST, LATEST = RELEASES[0], RELEASES[-1]


class Servers(NamedTuple):
    world: World
    """It has no Broker and no operator."""
    proxy: HttpProxy
    """For the management API."""
    slow_link: SlowLink
    """For the AMQP connections of shovels and federation."""


def _world(plane, rabbitmq):
    """Always with the same id, since the names of Warren's marks hold a digest of the vhost's name."""
    with mock.patch("tests.support.world.secrets") as secrets:
        secrets.token_hex.return_value = "0fe1ea5e"
        return World(plane, rabbitmq, broker=False)


@contextlib.contextmanager
def servers(version, definitions=None):
    """With today's CRDs by default."""
    with start_rabbitmq(version, plugins=LINK_PLUGINS) as rabbitmq, ControlPlane(crds=definitions is None) as plane:
        if definitions:
            plane.install_crds(definitions)
        with (
            HttpProxy(rabbitmq.management_url) as proxy,
            SlowLink(rabbitmq.amqp_port) as slow_link,
            _world(plane, rabbitmq) as world,
        ):
            yield Servers(world, proxy, slow_link)
