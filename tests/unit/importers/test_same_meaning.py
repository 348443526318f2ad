"""What KEDA and RabbitMQ read differently from Warren means the same after an import, or has a note."""

import pytest

from tests.unit.importers.sources import binding, export, kubernetes, run, said, scaler, specs, theirs
from warren.importers.source import Level


@pytest.mark.parametrize(
    ("host", "vhost"),
    [
        ("amqp://mq//depot", "/depot"),
        ("amqps://mq/north/depot", "north/depot"),
        ("amqp://mq/%2Fdepot", "/depot"),
        ("amqp://mq//", "/"),
        ("http://mq/prefix/depot", "depot"),
    ],
)
def test_the_vhost_is_the_whole_path_over_amqp_and_its_end_over_http(host, vhost):
    assert specs(run(scaler(trigger={"host": host})), "Worker")["w"]["queues"] == [{"name": "Jobs", "vhost": vhost}]


@pytest.mark.parametrize(
    ("trigger", "vhost"), [({"host": "AMQP"}, "garden"), ({"apiHost": "API", "includeUnacked": "true"}, "shed")]
)
def test_keda_1_names_a_variable_in_host(trigger, vhost):
    env = [{"name": "AMQP", "value": "amqp://mq/garden"}, {"name": "API", "value": "http://mq/shed"}]
    workload = kubernetes("Deployment", "w", spec={"template": {"spec": {"containers": [{"name": "c", "env": env}]}}})
    conversion = run(scaler(trigger=trigger) | {"apiVersion": "keda.k8s.io/v1alpha1"}, workload)
    assert specs(conversion, "Worker")["w"]["queues"] == [{"name": "Jobs", "vhost": vhost}]
    assert "does not know" not in said(conversion, Level.NOTE)


@pytest.mark.parametrize(
    ("queue", "mode", "value", "note"),
    [
        ("other", "MessageRate", "2", "may run 50 times as many"),
        ("other", "MessageRate", "100", "adds up the arrivals"),
        ("other", "QueueLength", "5", "adds up the arrivals"),
        ("other", "ExpectedQueueConsumptionTime", "9", "one targetWait of 9 s"),
        ("Jobs", "MessageRate", "2", None),
    ],
)
def test_a_rate_that_now_stands_for_several_queues_has_a_note(queue, mode, value, note):
    second = {"type": "rabbitmq", "metadata": {"queueName": queue, "mode": mode, "value": value}}
    notes = said(run(scaler(second, trigger={"mode": "MessageRate", "value": "100"}), vhost="/"), Level.NOTE)
    assert note in notes if note else "all its queues" not in notes


def cron(start, end):
    trigger = {"type": "cron", "metadata": {"start": start, "end": end, "desiredReplicas": "2"}}
    return run(scaler(trigger), vhost="/")


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("*/2 * 1", "1-31/2 * 1"),
        ("1 * */2", "1 * 0-6/2"),
        ("*/2 * *", "*/2 * *"),
        ("5,* * mon", "* * mon"),
        ("* * 1/2", "* * 1-6/2"),
        ("* * 1-5/2", "* * 1-5/2"),
        ("* * mon-fri", "* * mon-fri"),
    ],
)
def test_a_cron_time_keeps_the_days_that_it_has_in_keda(days, expected):
    conversion = cron(f"0 8 {days}", f"0 18 {days}")
    (schedule,) = specs(conversion, "Worker")["w"]["schedules"]
    assert (schedule["start"], schedule["end"]) == (f"0 8 {expected}", f"0 18 {expected}")
    assert "alternate" not in said(conversion, Level.NOTE)


def test_cron_times_that_do_not_alternate_have_a_note():
    assert "do not alternate" in said(cron("0 8 * * mon-fri", "0 18 * * *"), Level.NOTE)


def test_a_scaled_job_keeps_its_jobs_labels_and_annotations_and_tells_of_its_spare_jobs():
    pod = {"spec": {"containers": [{"name": "c", "image": "app"}]}}
    job = theirs(
        "ScaledJob", "j", minReplicaCount=4, jobTargetRef={"template": pod}, triggers=scaler()["spec"]["triggers"]
    )
    job["metadata"]["labels"] = {"team": "a", "owner": "flux", "app": "j"}
    job["metadata"]["annotations"] = {"scaledjob.keda.sh/job-excluded-labels": "owner,app", "cost": "7"}
    conversion = run(job, vhost="/")
    metadata = specs(conversion, "Worker")["j"]["jobTemplate"]["metadata"]
    assert metadata == {"labels": {"team": "a"}, "annotations": {"cost": "7"}}
    assert "KEDA ran 4 on top" in said(conversion, Level.NOTE)


@pytest.mark.parametrize("lists_internal_exchanges", [True, False])
def test_what_a_federation_link_keeps_on_its_upstream_is_left_out(lists_internal_exchanges):
    name, purpose, source = "federation: dlx -> rabbit@far", {"x-internal-purpose": "federation"}, export()
    source["queues"].append({"name": name, "arguments": purpose})
    source["bindings"] += [binding("dlx", f"{name} B", "k", "exchange"), binding(f"{name} B", name)]
    if lists_internal_exchanges:
        source["exchanges"].append({"name": f"{name} B", "type": "x-federation-upstream", "arguments": purpose})
    conversion = run(source)
    assert conversion.manifests == run(export()).manifests
    assert not said(conversion, Level.LOST)


def test_an_export_from_the_middle_of_a_replace_fails_the_import():
    source = export()
    source["queues"].append({"name": "warren.replace.q.0123abcd"})
    assert "warren replace has not finished" in said(run(source), Level.LOST)


def with_shovel(**keys):
    value = {"src-uri": "amqp://far", "dest-uri": "amqp://far", "src-queue": "a", "dest-queue": "b", **keys}
    return export(parameters=[{"component": "shovel", "name": "s", "value": value}])


def test_a_shovel_that_deletes_itself_after_a_time_is_left_out():
    conversion = run(with_shovel(**{"src-delete-after-duration": 60}))
    assert not specs(conversion, "Shovel") and "deletes itself" in said(conversion, Level.LOST)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (with_shovel(**{"src-protocol": "amqp10"}), "give only src-address"),
        (export(bindings=[binding("amq.topic", "q", "#.#.#")]), "at most 2 #"),
        (export(bindings=[binding("amq.topic", "dlx", "#.#.#", "exchange")]), "at most 2 #"),
    ],
)
def test_what_the_target_would_refuse_fails_the_import(source, problem):
    assert problem in said(run(source, rabbitmq="4.3.5"), Level.LOST)


def test_a_type_that_rabbitmq_would_not_read_has_a_note():
    conversion = run(export(queues=[{"name": "q", "type": "quorum"}, {"name": "dead", "type": "classic"}]))
    assert "The queue 'q': its type quorum is kept" in said(conversion, Level.SOURCE_PROBLEM)
