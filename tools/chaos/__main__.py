"""Builds the system, plays the faults, and judges. Exits 1 if a promise was broken."""

import argparse
import contextlib
import json
import logging
import shutil
import sys
import time
from pathlib import Path

from tests.support import HttpProxy, TcpProxy, start_rabbitmq
from tests.support.cluster import Cluster
from tools.chaos import promises
from tools.chaos.commands import Draining, Replacing
from tools.chaos.faults import Faults
from tools.chaos.jobs import Jobs
from tools.chaos.operators import Operators
from tools.chaos.outages import Outages
from tools.chaos.rotation import Rotation
from tools.chaos.run import DISTURBANCES, Run, insist
from tools.chaos.scenes import PLAYED, Scene
from tools.chaos.tenant import LONG_JOBS, QUEUES, REPLACED, RESYNC_SECONDS, Tenant
from tools.chaos.traffic import Traffic
from warren.sandbox import ControlPlane

# Every 180 s, RabbitMQ sends again the dead letters that were refused, or not confirmed, at least 180 s before.
_LEDGER_PATIENCE = 400


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, default=Path("build/chaos"))
    args = parser.parse_args()
    if args.faults < 1 or args.minutes < 1:
        parser.error("give at least one fault and one minute")
    for noisy in ("pika", "asyncio"):  # They report each connection that a fault breaks.
        logging.getLogger(noisy).setLevel(logging.CRITICAL)

    run = Run(args.seed)
    with contextlib.ExitStack() as stack:
        play(stack, run, args)
    for what, count in sorted(run.counts.items()):
        print(f"{count:8} {what}")
    broken = {promise for promise, _ in run.violations}
    for promise in dict.fromkeys([*promises.ALL, *broken]):
        print(f"{'BROKEN' if promise in broken else 'held':>8} {promise}")
    print(f"Seed {args.seed}. The logs are in {args.logs}.")
    sys.exit(bool(broken))


def play(stack, run, args):
    run.log("starting a control plane, three RabbitMQ nodes, an old RabbitMQ and three operators")
    plane = stack.enter_context(ControlPlane())
    cluster = Cluster(stack)
    old = stack.enter_context(start_rabbitmq("3.13"))
    management = stack.enter_context(HttpProxy(cluster.management.url))
    amqp = stack.enter_context(TcpProxy(cluster.amqp.url))
    broker = {"managementUrl": management.url, "amqpUrl": amqp.url, "resyncInterval": f"{RESYNC_SECONDS}s"}
    tenants, scenes, namespaces = [], [], {}
    for name, names in PLAYED.items():
        tenant, own = (
            Tenant(name, run, plane, cluster, broker),
            [Scene(each, stack, run, plane, cluster, broker) for each in names],
        )
        tenants.append(tenant)
        scenes += own
        namespaces[name] = [each.world.namespace for each in (tenant, *own)]
    operators = Operators(stack, run, plane, **namespaces)
    stack.callback(keep_logs, args.logs, cluster, operators, management)
    stack.callback(run.over.set)
    stack.callback(run.faults_over.set)
    for each in (*tenants, *scenes):
        each.declare()
        run.log(f"{each.name} has the namespace and vhost {each.world.id}")
    rotation = Rotation(run, scenes[0].world, cluster)
    identities = cluster.queue_identities()

    traffic = [Traffic(run, tenant, cluster) for tenant in tenants]
    workers = [
        kind(run, tenant, each.ledger)
        for tenant, each in zip(tenants, traffic, strict=True)
        for kind in (Jobs, Outages)
    ]
    commands = [*(Replacing(run, tenant) for tenant in tenants), Draining(run, tenants[0], traffic[0].ledger, old)]
    for each in (*traffic, *scenes, *workers):
        each.start()
    editors = [run.repeat(tenant.edit, every=1.5, until=run.faults_over) for tenant in tenants]
    editors += [run.repeat(scene.edit, every=6, until=run.faults_over) for scene in scenes]
    editors += [rotation.start(), *(run.spawn(each.keep_running) for each in commands)]
    operators.watch()
    Faults(
        run, plane=plane, cluster=cluster, operators=operators, tenants=tenants, management=management, amqp=amqp
    ).play(args.faults, args.minutes * 60)
    repaired = time.monotonic()
    run.faults_over.set()
    for editor in editors:
        editor.join()

    for each in (*tenants, *scenes):
        insist(each.calm_down)
    judge_recovery(run, tenants, scenes, repaired, but=REPLACED)
    for thread in [run.spawn(each.finish) for each in (*commands, *workers, rotation)]:
        thread.join()
    judge_recovery(run, tenants, scenes, time.monotonic())
    judge_ledgers(run, [*traffic, *scenes])
    judge_identities(run, tenants, identities, cluster.queue_identities())
    for write in management.writes:
        expected = any(name in write.path for name in ("/scratch-", "/warren.wait.", REPLACED))
        if write.method == "DELETE" and write.path.startswith("/api/queues/") and not expected:
            run.violate(promises.NO_RECREATION, f"an operator sent {write}")
    logs = "".join(operator.process.output() for operator in operators.by_name.values())
    run.counts["deletions that ran out of time"] = logs.count("may be left on the broker")
    for leftover in (each for tenant in tenants for each in tenant.left_behind(logs)):
        run.violate(promises.NO_LEFTOVER, leftover)
    passwords = [password for each in (*tenants, rotation) for password in each.passwords]
    operators.judge([*passwords, cluster.nodes[0].password, old.password])
    run.counts["writes to RabbitMQ by the operators"] = len(management.writes)


def judge_recovery(run, tenants, scenes, repaired, but=None):
    """Goes on well past the limit, to tell late from never."""
    limit, first_late = 2 * RESYNC_SECONDS, None
    while True:
        elapsed = time.monotonic() - repaired
        try:
            faults = [fault for tenant in tenants for fault in tenant.faults_in_status(but)]
            faults += [fault for scene in scenes for fault in scene.faults_in_status()]
            faults = faults or [fault for tenant in tenants for fault in tenant.faults_on_broker(but)]
        except DISTURBANCES as error:
            faults = [repr(error)]
        if faults and elapsed > limit:
            if not first_late:
                run.log(f"late: {faults}")
            first_late = first_late or faults
        if not faults or elapsed > 5 * limit:
            break
        time.sleep(1)
    outcome = f"still wrong: {faults}" if faults else "all truly Ready"
    run.log(f"{elapsed:.0f} s after the last fault, {outcome}")
    if first_late:
        run.violate(promises.RECOVERY, f"after {limit} s: {first_late}")


def judge_ledgers(run, applications):
    for each in applications:
        each.stop_publishing()
    deadline, waiting = time.monotonic() + _LEDGER_PATIENCE, applications
    while waiting and time.monotonic() < deadline:
        time.sleep(2)
        for each in waiting:
            each.collect()
        before, waiting = waiting, [each for each in waiting if each.ledger.missing()]
        if waiting != before or before is applications:
            run.log(f"messages yet to be found: { {each.ledger.name: len(each.ledger.missing()) for each in waiting} }")
    for ledger in (each.ledger for each in applications):
        if late := len(ledger.missing()):
            run.violate(promises.ARRIVAL, f"{ledger.name}: {late}, of which a search found {ledger.search()}")
        if lost := ledger.missing():
            run.violate(promises.NO_LOSS, f"{ledger.name}: {len(lost)}, such as {list(lost.items())[:20]}")
        run.counts["messages confirmed"] += len(ledger.confirmed)
        run.counts["messages acknowledged"] += len(ledger.acknowledged)
        run.counts["messages found in queues afterwards"] += len(ledger.found)
        if not (ledger.confirmed and ledger.acknowledged):
            run.violate("the harness works", f"{ledger.name} had no traffic to judge")


def judge_identities(run, tenants, before, after):
    assert all(f"{tenant.world.vhost}_{name}" in before for tenant in tenants for name in (*QUEUES, LONG_JOBS))
    for name, identity in before.items():
        if after.get(name) != identity and "warren.wait." not in name and REPLACED not in name:
            run.violate(promises.NO_RECREATION, f"{name} was {identity} and is {after.get(name)}")


def keep_logs(directory, cluster, operators, management):
    directory.mkdir(parents=True, exist_ok=True)
    for node in cluster.nodes:
        shutil.copy(node.server.log, directory / f"{node.node.partition('@')[0]}.log")
    for name, operator in operators.by_name.items():
        shutil.copy(operator.log, directory / f"{name}.log")
    (directory / "samples.json").write_text(json.dumps(operators.samples))
    lines = (f"{w.time:%T.%f} {w.status} {w.method} {w.path} {w.body.decode()}\n" for w in management.writes)
    (directory / "writes.log").write_text("".join(lines))


main()
