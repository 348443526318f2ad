"""While all Workers of a vhost are at zero, the probe alone keeps watch for most of the time."""

import re

import pytest

from tests.support import eventually, stays
from tests.support.scaling import TOTALS_LIST, fill, queues, wait_replicas, worker

FOR_METRICS = 2
"""The lists that the metrics read in a minute, whatever the Workers do."""


def lists(proxy):
    return sum(bool(re.search(TOTALS_LIST, each.path)) for each in proxy.requests)


def lists_in_a_minute(world, proxy):
    proxy.requests.clear()
    stays(lambda: world.condition("Worker", "jobs")["status"] == "True", 60, interval=1)
    return lists(proxy)


def wait_until_just_after_a_list(memory, proxy):
    proxy.requests.clear()
    eventually(lambda: lists(proxy))
    memory.time.sleep(1)
    proxy.requests.clear()


@pytest.fixture
def world(make_world, proxy):
    world = make_world(broker={"managementUrl": proxy.url, "resyncInterval": "10m"})
    queues(world, "jobs")
    world.settle(worker("jobs"))
    return world


def test_the_totals_are_read_less_often_until_the_first_message(memory, world, proxy):
    assert lists_in_a_minute(world, proxy) <= 11 + FOR_METRICS
    wait_until_just_after_a_list(memory, proxy)
    fill(world, "jobs", 1)
    eventually(lambda: world.replicas("jobs") == 1 and lists(proxy), timeout=0.5)
    assert lists_in_a_minute(world, proxy) >= 29


def test_the_totals_take_over_at_once_when_the_probe_fails(memory, world, proxy):
    link = memory.tcp_proxy(world.rabbitmq.amqp_url)
    world.settle(world.broker(managementUrl=proxy.url, amqpUrl=link.url, resyncInterval="10m"))
    assert lists_in_a_minute(world, proxy) <= 12 + FOR_METRICS
    wait_until_just_after_a_list(memory, proxy)
    link.refuse()
    fill(world, "jobs", 1)
    eventually(lambda: lists(proxy), timeout=1)
    wait_replicas(world, "jobs", 1)
