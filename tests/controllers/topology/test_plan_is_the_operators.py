"""`warren plan` against the operator: on random manifests and random edits, both make the same steps and verdicts."""

import logging
import random

import pytest
import yaml

from tests.support import resource
from warren.cli.commands.plan import render
from warren.kube.client import Kube
from warren.manifests.loading import load_valid
from warren.operations.connection import GivenUrls
from warren.operations.plan.forecast import forecast
from warren.operations.session import Session


@pytest.fixture
def plan(memory, world, tmp_path):
    async def run(manifests):
        (file := tmp_path / "topology.yaml").write_text(yaml.safe_dump_all(manifests))
        async with await Kube.connect(None) as kube:
            session = Session(kube, world.namespace, GivenUrls())
            async with session.stack:
                return await forecast(session, load_valid([str(file)], world.namespace))

    return lambda *manifests: memory.run(run(manifests))


def random_manifests(rng, fixed):
    """Some name what does not exist, claim one name, or go through a second Broker for the same RabbitMQ."""

    def maybe(**fields):
        return {name: value for name, value in fields.items() if rng.random() < 0.35}

    def bindings():
        return [{"exchange": rng.choice(["x0", "x1", "amq.topic"]), "routingKeys": rng.sample(["a", "b", "a.#"], 2)}]

    exchanges = [resource("Exchange", f"x{n}", type="topic", **maybe(unroutableQueue=f"lost{n}")) for n in range(2)]
    queues = [
        resource(
            "Queue",
            f"q{n}",
            bindings=bindings(),
            **maybe(
                maxLength=rng.choice([5, 9]), deliveryLimit=3, deadLetter={"exchange": rng.choice(["x1", "absent"])}
            ),
            **fixed[n],
        )
        for n in range(4)
    ]
    return [each for each in (*exchanges, *queues) if rng.random() < 0.8]


@pytest.mark.parametrize("seed", range(6))
def test_the_operator_does_what_the_plan_said(memory, world, plan, caplog, seed):
    rng = random.Random(seed)
    world.settle(world.broker("second", id="second"))
    fixed = [
        {},
        {},
        rng.choice([{}, {"name": "q0"}]),
        rng.choice([{}, {"name": "q1", "brokerRef": {"name": "second"}}]),
    ]
    caplog.set_level(logging.DEBUG, "warren.runtime.controllers.topology.reconcile")
    for turn in range(3):
        manifests = [each for each in random_manifests(rng, fixed) if turn == 1 or "brokerRef" not in each["spec"]]
        # Of two Brokers that claim one new name at once, either may come first.
        for batch in (
            [each for each in manifests if ("brokerRef" in each["spec"]) is second] for second in (False, True)
        ):
            if batch:
                check(memory, world, plan(*batch), batch, caplog)


def check(memory, world, planned, manifests, caplog):
    caplog.clear()
    world.apply(*manifests)
    memory.time.sleep(12)  # Past each wait that ends by itself.
    runs = [each.simulation for each in planned.passes if each.simulation]
    made = {str(record.args[1]) for record in caplog.records if record.msg == "%s: %s" and record.levelname == "DEBUG"}
    assert made == {str(step) for run in runs for step in run.steps}
    for ref, verdict in (item for each in planned.passes for item in each.verdicts.items()):
        condition = world.condition(ref.kind, ref.name)
        assert (condition["reason"], condition["message"]) == (verdict.reason, verdict.message)
        at_risk = world.condition(ref.kind, ref.name, type="AtRisk")
        assert bool(at_risk) == any(run.risks.get(ref) for run in runs)


def test_a_worker_counts_in_the_risks(world, plan):
    world.settle(resource("Queue", "jobs", type="classic", autoDelete=True))
    worker = resource("Worker", "w", queueRefs=[{"name": "jobs"}], scaleTargetRef={"name": "w"}, maxReplicas=3)
    queue = resource("Queue", "jobs", type="classic", autoDelete=True)
    assert not plan(queue).warnings and "QueueExpires" in plan(queue, worker).warnings[0]


def test_a_vhosts_limit_on_queues_is_foreseen(world, plan):
    world.wait_ready("Broker", "default")
    queues = [resource("Queue", name, vhost="small") for name in "ab"]
    vhost = resource("Vhost", "small", limits={"maxQueues": 3})
    with_the_vhost = plan(vhost, *queues)
    world.settle(vhost)
    for planned in (with_the_vhost, plan(*queues)):
        (problem,) = (entry.problem for entry in planned.entries if entry.problem)
        assert problem.reason == "Rejected" and "maxQueues is 3" in problem.message


def test_each_resource_has_one_entry_and_what_happens_to_messages_comes_first(world, plan):
    topic = {"exchange": "amq.topic", "routingKeys": ["a"]}
    world.settle(resource("Queue", "same"), resource("Queue", "zebra", bindings=[topic]), resource("Queue", "limit"))
    planned = plan(
        resource("Queue", "same"),
        resource("Queue", "new", retry={"delays": ["1s", "5s"]}, bindings=[{**topic, "routingKeys": ["```"]}]),
        resource("Queue", "limit", deliveryLimit=30),
        resource("Queue", "zebra"),
    )
    lines = [line.replace(f"{world.namespace}/", "") for line in render.as_text(planned, with_steps=False)]
    assert lines[0] == "~ Queue zebra" and "those messages reach no queue" in lines[1]
    assert lines[3:5] == ["~ Queue limit", "    deliveryLimit: unset → 30"]
    assert (
        lines[5].startswith("+ Queue new  ") and lines[7].startswith("1 to create, 2 to change, ") and len(lines) == 8
    )
    assert "````diff" in render.as_markdown(planned, with_steps=False)
    assert any("to policy warren:" in line for line in render.as_text(planned, with_steps=True))
