"""The integration fixtures, in memory and on virtual time. Each test has servers and an operator to itself."""

import contextlib

import pytest

from tests.support.memory import Memory, World


@pytest.fixture
def memory(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Memory(tmp_path, stack)


@pytest.fixture
def plane(memory):
    return memory.control_plane()


@pytest.fixture
def rabbitmq(memory):
    return memory.rabbitmq()


@pytest.fixture
def kube_proxy(memory, plane):
    """All that `operator` says to the API server goes through it."""
    return memory.http_proxy(plane.url)


@pytest.fixture
def operator(memory, kube_proxy):
    return memory.operator(kube_proxy.url)


@pytest.fixture
def make_world(plane, operator, rabbitmq):
    """`make_world(rabbitmq=None, broker=None)`: a World on any broker, with any fields in its Broker."""
    return lambda rabbitmq=rabbitmq, **options: World(plane, rabbitmq, operator, audit=plane, **options)


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def proxy(memory, rabbitmq):
    return memory.http_proxy(rabbitmq.management_url)


@pytest.fixture
def watched(proxy, make_world):
    """A world whose operator reaches RabbitMQ through `proxy`."""
    return make_world(broker={"managementUrl": proxy.url, "resyncInterval": "1s"})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (operator := item.funcargs.get("operator")):
        report.sections.append(("operator log", "\n".join(operator.output().splitlines()[-60:])))
    return report
