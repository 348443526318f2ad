"""The chart and its companions, checked with their own tools and no cluster."""

import json
import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import warren
from tests import tools
from tests.tools import CHART, ROOT, run
from tools import manifests


def rendered(*args):
    found = filter(None, yaml.load_all(manifests.template("--set=crds.install=false", *args), yaml.CSafeLoader))
    return {each["kind"]: each for each in found}


@pytest.mark.parametrize("chart", [CHART, ROOT / "examples/chart"], ids=["warren", "example"])
def test_lint(chart):
    assert "0 chart(s) failed" in run(tools.helm(), "lint", "--strict", chart, env={"KUBECONFIG": "/dev/null"})


def test_generated_files_are_fresh():
    stale = [path for path, text in manifests.generated() if not path.exists() or path.read_text() != text]
    assert stale == [], "Run `make manifests`."


def test_the_chart_has_the_package_s_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == warren.__version__


def test_the_image_pins_every_dependency():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines[1:])}
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"Run `make pins`: {needed} is pinned to {pin}."


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("replicaCount=2", "replicaCount"),
        ("log.format=xml", "log/format"),
        ("watchNamespaces={Shop}", "watchNamespaces"),
        ("defaultBroker.enabled=true", "defaultBroker/spec"),
        ("rbac.scaleTargets[0].apiGroup=apps,rbac.scaleTargets[0].resources={*}", "scaleTargets"),
        ("serviceAccount.create=false", "serviceAccount.name is needed"),
        ("watchNamespaces={shop},defaultBroker.enabled=true,defaultBroker.spec.id=a", "not in watchNamespaces"),
    ],
)
def test_bad_values_are_refused(values, complaint):
    with pytest.raises(AssertionError, match=f"(?s)\nError: .*{complaint}"):
        rendered("--set", values)


def test_no_crd_is_a_hook_for_tools_that_would_delete_it_at_each_sync():
    text = manifests.template("--set=defaultBroker.enabled=true,defaultBroker.spec.id=a")
    found = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    assert [each["kind"] for each in found if "helm.sh/hook" in each["metadata"].get("annotations", {})] == ["Broker"]


def test_only_several_replicas_get_a_budget_and_spreading():
    for replicas, expected in ((1, False), (2, True)):
        objects = rendered(f"--set=replicas={replicas}")
        assert ("PodDisruptionBudget" in objects) is expected
        assert ("topologySpreadConstraints" in objects["Deployment"]["spec"]["template"]["spec"]) is expected


def test_spreading_asks_for_no_zone_label_and_keeps_the_affinity_that_is_given():
    given = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {}}]}}
    pod = rendered(f"--set-json=affinity={json.dumps(given)}")["Deployment"]["spec"]["template"]["spec"]
    assert [each["topologyKey"] for each in pod["topologySpreadConstraints"]] == ["kubernetes.io/hostname"]
    assert "topology.kubernetes.io/zone" in json.dumps(pod["affinity"].pop("podAntiAffinity"))
    assert pod["affinity"] == given


def test_listed_namespaces_need_nothing_cluster_wide():
    objects = rendered("--set=watchNamespaces={shop,billing}")
    assert all("namespace" in each["metadata"] for each in objects.values())
    args = objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
    assert args[-2:] == ["--namespace=shop", "--namespace=billing"]


def test_alerts_fire_when_they_should(tmp_path):
    rule = rendered("--set=prometheusRule.enabled=true,prometheusRule.runbookUrl=https://wiki.example")
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rule["PrometheusRule"]["spec"]))
    cases = (ROOT / "tests/integration/chart/alert_cases.yaml").read_text()
    (tmp_path / "cases.yaml").write_text(cases)
    assert "SUCCESS" in run(tools.prometheus() / "promtool", "test", "rules", "cases.yaml", cwd=tmp_path)

    runbooks = (ROOT / "docs/operating/runbooks.md").read_text()
    for alert in rule["PrometheusRule"]["spec"]["groups"][0]["rules"]:
        assert re.search(rf"alertname: {alert['alert']}\b", cases)
        assert f"\n## {alert['alert']}\n" in runbooks
        assert alert["annotations"]["runbook_url"] == f"https://wiki.example#{alert['alert'].lower()}"


def test_each_metric_that_an_alert_fires_on_has_a_panel():
    alerts, panels = ((CHART / "files" / name).read_text() for name in ("alerts.yaml", "dashboard.json"))
    assert set(re.findall(r"warren_\w+", alerts)) <= set(re.findall(r"warren_\w+", panels))


def test_the_workflows_are_valid():
    workflows = list((ROOT / ".github/workflows").iterdir())
    assert workflows
    assert run(tools.actionlint(), *workflows) == ""


def test_a_job_in_a_container_lets_git_read_the_checkout_before_it_runs_anything():
    workflows = (yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/workflows/*.yaml"))
    jobs = [job for workflow in workflows for job in workflow["jobs"].values() if "container" in job]
    assert jobs
    for job in jobs:
        assert "safe.directory" in next(step["run"] for step in job["steps"] if "run" in step)


def test_a_network_policy_that_limits_egress_lets_dns_through_on_openshift_too():
    values = ("--set-json", 'networkPolicy={"enabled": true, "egress": [{"ports": [{"port": 6443}]}]}')
    policy = yaml.safe_load(
        run(tools.helm(), "template", CHART, *values, "--show-only", "templates/network-policy.yaml")
    )
    dns = {(each["port"], each["protocol"]) for each in policy["spec"]["egress"][0]["ports"]}
    assert dns == {(port, protocol) for port in (53, 5353) for protocol in ("UDP", "TCP")}
