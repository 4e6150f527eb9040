"""A real Prometheus on the shipped configuration, in a hurry."""

import contextlib
import json
import re
import subprocess
import urllib.parse

import yaml

from tests.broker import free_ports, wait_for
from tests.deploy.containers import DEPLOY, get

RULES = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"][0]["rules"]


def dashboard_queries():
    dashboards = [json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").iterdir()]
    queries = [target["expr"] for each in dashboards for panel in each["panels"] for target in panel["targets"]]
    return [query.replace("$__rate_interval", "1m") for query in queries]


def metrics_in(query):
    bare = re.sub(r'"[^"]*"|\b(by|on) \([^)]*\)|\{[^}]*\}|\[[^]]*\]|offset \w+', " ", query)
    return set(re.findall(r"\b[a-z][\w:]*\b(?!\s*\()", bare)) - {"and", "or", "unless", "bool", "sum", "max", "count"}


class Prometheus:
    def __init__(self, port):
        self._port = port

    def ask(self, path, **parameters):
        status, text = get(self._port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]

    def values(self, query):
        return [float(each["value"][1]) for each in self.ask("query", query=query)["result"]]

    def firing(self):
        return {alert["labels"]["alertname"] for alert in self.ask("alerts")["alerts"] if alert["state"] == "firing"}


@contextlib.contextmanager
def watching(folder, ports):
    """`ports` stands in for the DNS: it has a local port for each name and port that the configuration scrapes."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    for job in config["scrape_configs"]:
        (found,) = job.pop("dns_sd_configs")
        job["static_configs"] = [{"targets": [f"127.0.0.1:{ports[name, found['port']]}" for name in found["names"]]}]
    (folder / "prometheus.yml").write_text(json.dumps(config))
    (folder / "rules.yml").write_text(re.sub(r"for: \w+", "for: 3s", (DEPLOY / "prometheus/rules.yml").read_text()))
    (port,) = free_ports(1)
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder) as process:
        try:
            wait_for(lambda: get(port, "/-/ready")[0] == 200)
            yield Prometheus(port)
        finally:
            process.kill()
