"""A real Prometheus on loopback, that scrapes one operator."""

import contextlib
import json
import re

import yaml

from tests import tools
from warren.api.units import seconds
from warren.sandbox import Process, free_port
from warren.sandbox.web import Endpoint


def alert_rules(faster=1):
    """The chart's rules, with each of their durations that many times shorter."""
    text = (tools.CHART / "files/alerts.yaml").read_text()
    return yaml.safe_load(re.sub(r"(for: |\[)(\d+[mh])", lambda m: f"{m[1]}{seconds(m[2]) // faster:.0f}s", text))


@contextlib.contextmanager
def prometheus(operator, directory, rules=None, every="1s"):
    """Yields a function that answers a query with the labels and the value of each series."""
    scrape = {"job_name": "warren", "static_configs": [{"targets": [operator.url.removeprefix("http://")]}]}
    intervals = {"scrape_interval": every, "evaluation_interval": every}
    config = {"global": intervals, "scrape_configs": [scrape], "rule_files": ["rules.yaml"]}
    (directory / "config.yaml").write_text(json.dumps(config))
    (directory / "rules.yaml").write_text(json.dumps(rules or {"groups": []}))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=config.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    api = Endpoint(f"http://{address}")

    def query(expression):
        result = api.request("GET", "/api/v1/query", query={"query": expression})["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in result]

    with Process("prometheus", [tools.prometheus() / "prometheus", *flags], log=directory / "log") as process:
        process.wait_until(lambda: api.answers("/-/ready"))
        yield query
