"""One node and one RabbitMQ pod for the whole run, and the figures that the run prints at its end."""

import shutil
import time

import pytest

from tests.e2e import messaging
from tests.tools import ROOT
from tools.node import kind, local

NODES = {"local": local, "kind": kind}
IMAGES = {"docker.io/library/warren:dev": ROOT, "docker.io/library/warren-example-worker:dev": ROOT / "examples"}
LOGS = ROOT / "build/e2e"
FIGURES = {}


def pytest_addoption(parser):
    parser.addoption("--node", choices=NODES, default="local", help="What runs the pods.")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for name, value in FIGURES.items():
        terminalreporter.line(f"{name}: {value}")
    terminalreporter.line(f"The logs of the node and its pods are in {LOGS}.")


@pytest.fixture(scope="session")
def figures():
    return FIGURES


@pytest.fixture(scope="session")
def node(request, figures):
    shutil.rmtree(LOGS, ignore_errors=True)
    LOGS.mkdir(parents=True)
    began = time.monotonic()
    with NODES[request.config.getoption("--node")].start(IMAGES, LOGS) as node:
        figures["Building the images and starting the node"] = f"{time.monotonic() - began:.0f} s"
        for tag, size in node.image_bytes.items():
            figures[f"{tag}, uncompressed"] = f"{size / 1e6:.0f} MB"
        yield node


@pytest.fixture(scope="session")
def rabbitmq(node):
    with messaging.start(node) as rabbitmq:
        yield rabbitmq
