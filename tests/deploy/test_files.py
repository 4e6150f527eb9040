import json
import re

import yaml

from tests.deploy.containers import DEPLOY, ROOT, output_of, tool
from tests.deploy.prometheus import RULES, metrics_in

ALERTS = [rule for rule in RULES if "alert" in rule]


def test_the_rules_pass_their_promtool_tests():
    output_of([*tool("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml"])
    output_of([*tool("promtool"), "test", "rules", DEPLOY / "prometheus/rules_test.yml"])


def test_each_alert_is_tested_both_ways_and_has_a_runbook_entry():
    tests = yaml.safe_load((DEPLOY / "prometheus/rules_test.yml").read_text())["tests"]
    tested = {(check["alertname"], "exp_alerts" in check) for test in tests for check in test["alert_rule_test"]}
    names = [rule["alert"] for rule in ALERTS]
    assert tested == {(name, fires) for name in names for fires in (True, False)}
    assert re.findall(r"(?m)^## (\w+)$", (ROOT / "docs/runbook.md").read_text()) == names
    assert [rule["annotations"]["runbook"] for rule in ALERTS] == [f"docs/runbook.md#{name.lower()}" for name in names]


def test_the_operators_resource_holds_the_same_rules():
    assert yaml.safe_load(output_of([DEPLOY / "kubernetes/prometheus-rule"]))["spec"]["groups"][0]["rules"] == RULES


def test_a_misspelt_metric_would_be_seen():
    query = 'sum by (job) (rate(cladcast_reads{job="x"}[5m] offset 1h)) or on (job) up'
    assert metrics_in(query) == {"cladcast_reads", "up"}


def test_grafana_is_given_the_dashboards_folder():
    (provider,) = yaml.safe_load((DEPLOY / "grafana/provisioning/dashboards/cladecast.yaml").read_text())["providers"]
    volumes = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]["grafana"]["volumes"]
    assert f"../grafana/dashboards:{provider['options']['path']}:ro" in volumes
    assert len({json.loads(path.read_text())["uid"] for path in (DEPLOY / "grafana/dashboards").iterdir()}) == 2
