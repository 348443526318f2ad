"""Today's operator takes over from each release."""

import os

import pytest

from tests.compatibility import outputs, state
from tests.compatibility.interface import breaks
from tests.compatibility.promises import Promises
from tests.compatibility.release import RECORDED_ON, RELEASES, servers
from tests.compatibility.under_way import put_under_way
from tests.support import VERSIONS, eventually, forked, resource, stays
from warren.api import crd
from warren.runtime.leader import LEASE_SECONDS
from warren.sandbox import Operator

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)


@pytest.mark.slow
def test_recorded_state_is_taken_over(release, tmp_path):
    with servers(RECORDED_ON) as stack:
        world = stack.world
        state.load(stack, release)
        promises = Promises(world, stack.proxy)
        under_way = put_under_way(stack, release)
        world.delete("Queue", "leaving")
        with Operator(world.plane.operator_kubeconfig) as world.operator:
            promises.hold()
            today = outputs.describe(world, release, forked.run, tmp_path)
            assert breaks(release.recorded("outputs"), today) == []
            assert_nothing_is_lost(promises, under_way)


@pytest.mark.skipif(os.environ.get("WARREN_UPGRADE") != "1", reason="Needs the git history: run `make upgrade`.")
@pytest.mark.parametrize("version", VERSIONS)
def test_an_upgrade_loses_nothing_and_the_release_never_leads_again(release, version):
    with servers(version, release.crds()) as stack, release.operator(stack.world, "--leader-elect") as old:
        world = stack.world
        world.operator = old
        state.make(stack, release)
        promises = Promises(world, stack.proxy)
        world.plane.install_crds(crd.definitions())
        old.stop()
        under_way = put_under_way(stack, release)
        world.delete("Queue", "leaving")

        with Operator(world.plane.operator_kubeconfig, "--leader-elect") as world.operator:
            eventually(lambda: leads(world.operator))
            promises.hold()
            assert_nothing_is_lost(promises, under_way)

            old.start()
            for end in (world.operator.stop, world.operator.kill):
                world.operator.start()
                eventually(lambda: leads(world.operator))
                end()
                old.stop()
                old.start()  # As after a rollback, it has never seen the newer one run.
                world.apply(resource("Queue", f"after-{end.__name__}"))
                stays(lambda: not leads(old), LEASE_SECONDS + 3)
                assert world.queue(f"after-{end.__name__}") is None


def leads(operator):
    return "\nwarren_leader 1.0\n" in operator.metrics()


def assert_nothing_is_lost(promises, under_way):
    for messages in under_way:
        messages.arrive()
    promises.an_edit_takes_effect(limit=5)
    promises.no_message_was_lost()
    promises.delete_resources_still_own_their_objects()
    assert "Traceback" not in promises.world.operator_log()
