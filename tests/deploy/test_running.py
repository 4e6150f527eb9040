import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from cladecast.kafka.settings import KafkaSettings
from tests.broker import QUICK_START, Node, free_ports, wait_for
from tests.deploy.containers import DEPLOY, Image, get, output_of, tool
from tests.deploy.prometheus import RULES, dashboard_queries, metrics_in, watching

TOKEN = "a-token-for-the-tests"
DEMO = {"PAGE_TOKEN": TOKEN, "GRAFANA_PASSWORD": "another", "WATCHLIST": "watchlist.txt"}
DEMO_READS = 3000


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory() as folder:  # Unlike pytest's own, another user can enter it.
        Path(folder).chmod(0o755)
        yield Image(Path(folder))


def compose_config():
    options = "--env-file", os.devnull, "--profile", "demo", "config", "--format", "json"
    compose = tool("docker compose", "docker-compose", probe="version")
    return [*compose, "--file", DEPLOY / "compose/compose.yaml", *options]


def compose_services():
    return json.loads(output_of(compose_config(), env=os.environ | DEMO))["services"]


def kustomized(name):
    resources = yaml.safe_load_all(output_of([*tool("kubectl kustomize"), DEPLOY / "kubernetes" / name]))
    return {(each["kind"], each["metadata"]["name"]): each for each in resources}


def settings_of(resources):
    return next(each["data"] for (kind, _), each in resources.items() if kind == "ConfigMap")


def page_reads(port):
    status, text = get(port, "/api/overview", Authorization=f"Bearer {TOKEN}")
    return status == 200 and sum(sample["reads"] for sample in json.loads(text)["samples"])


@contextlib.contextmanager
def composed_broker(folder, environment):
    """The image turns each KAFKA_SOME_NAME into the property some.name."""
    ports = dict(zip(("19092", "9092", "19093"), free_ports(3), strict=True))
    properties = {
        name[6:].lower().replace("_", "."): re.sub(r"[\w.]+:(\d+)", lambda at: f"127.0.0.1:{ports[at[1]]}", value)
        for name, value in environment.items()
    }
    node = Node(folder, ports, QUICK_START)
    node.format(properties, ())
    try:
        node.start()
        yield {"kafka:19092": f"127.0.0.1:{ports['19092']}"}
    finally:
        node.kill()


def test_compose_has_no_default_password_and_publishes_on_loopback():
    for secret in "PAGE_TOKEN", "GRAFANA_PASSWORD":
        refused = subprocess.run(compose_config(), env=os.environ | DEMO | {secret: ""}, capture_output=True, text=True)
        assert refused.returncode
        assert secret in refused.stderr
    assert {port["host_ip"] for each in compose_services().values() for port in each.get("ports", [])} == {"127.0.0.1"}


def test_composes_demo_runs_and_prometheus_sees_all_that_is_asked_of_it(image, tmp_path):
    services, ports = compose_services(), {}
    tool("prometheus")

    def start(name):
        service = services[name]
        environment = {key: addresses.get(value, value) for key, value in service.get("environment", {}).items()}
        for key in environment.keys() & {"CLADECAST_PORT", "CLADECAST_METRICS_PORT"}:
            environment[key] = ports[name, int(service["environment"][key])] = free_ports(1)[0]
        mounts = {volume["target"]: image.volume(volume["source"]) for volume in service.get("volumes", [])}
        return stack.enter_context(image.run(service["command"], environment, mounts))

    with contextlib.ExitStack() as stack:
        addresses = stack.enter_context(composed_broker(tmp_path / "kafka", services["kafka"]["environment"]))
        files = start("demo-files")
        assert files.process.wait(240) == 0, files.log
        serve, refine, dashboard = running = [start(name) for name in ("serve", "refine", "dashboard")]
        for container in running:
            container.until(container.is_healthy)
        prometheus = stack.enter_context(watching(tmp_path, ports))
        wait_for(lambda: prometheus.values("cladecast_ready") == [1, 1] and not prometheus.firing())

        feed = start("demo-feed")
        assert feed.process.wait(240) == 0, feed.log
        dashboard.until(lambda: page_reads(ports["dashboard", 8080]) == DEMO_READS)
        assert get(ports["dashboard", 8080], "/api/overview")[0] == 401
        serve.until(lambda: prometheus.values("sum(cladecast_reads_total)") == [DEMO_READS])
        refine.until(lambda: prometheus.values("cladecast_refine_covered_reads") == [DEMO_READS] * 2)
        known = set(prometheus.ask("label/__name__/values"))
        for query in *dashboard_queries(), *(rule["expr"] for rule in RULES):
            assert metrics_in(query), query
            assert metrics_in(query) <= known, query
            assert prometheus.values(query) or query not in dashboard_queries(), query
        for service in ("serve", 9464), ("refine", 9465):
            output_of([*tool("promtool"), "check", "metrics"], input=get(ports[service], "/metrics")[1])
        wait_for(lambda: prometheus.firing() == {"CladecastWatchlistDetection"}, what="the watchlist's alert alone")

        serve.stop()
        assert not serve.is_healthy()
        wait_for(lambda: "CladecastConsumerDown" in prometheus.firing())
    assert not image.compiled_since()


def test_the_kubernetes_example_is_a_valid_secured_setting():
    resources = kustomized("example")
    settings = {name[10:].lower(): value for name, value in settings_of(resources).items()}
    assert settings.pop("watchlist")
    assert KafkaSettings(**settings).security_protocol == "SASL_SSL"
    assert ("Deployment", resources["ScaledObject", "cladecast-serve"]["spec"]["scaleTargetRef"]["name"]) in resources
    (trigger,) = resources["ScaledObject", "cladecast-serve"]["spec"]["triggers"]
    assert metrics_in(trigger["metadata"]["query"]) <= set().union(*map(metrics_in, dashboard_queries()))


@pytest.mark.parametrize("has_broker", [True, False])
def test_the_pods_are_alive_with_or_without_a_broker_and_stop_cleanly(image, toy_index_path, topics, has_broker):
    resources, prefix = kustomized("base"), topics.settings.prefix
    (image.volume("index") / "index").write_bytes(toy_index_path.read_bytes())
    (image.volume("page") / "token").write_text(TOKEN)
    bootstrap = topics.settings.bootstrap if has_broker else f"127.0.0.1:{free_ports(1)[0]}"
    shared = settings_of(resources) | {"CLADECAST_BOOTSTRAP": bootstrap, "CLADECAST_PREFIX": prefix}
    pods = [each["spec"]["template"]["spec"] for each in resources.values() if "template" in each.get("spec", {})]
    assert len(pods) == 3
    for pod in pods:
        (spec,), (port,) = pod["containers"], free_ports(1)
        environment = shared | {each["name"]: each["value"] for each in spec.get("env", [])}
        environment |= {"CLADECAST_PORT": port, "CLADECAST_METRICS_PORT": port}
        arguments = [re.sub(r"\$\((\w+)\)", lambda found: shared[found[1]], word) for word in spec["args"]]
        mounts = {mount["mountPath"]: image.volume(mount["name"]) for mount in spec["volumeMounts"]}

        def probe(kind, spec=spec, port=port):
            return get(port, spec[f"{kind}Probe"]["httpGet"]["path"], Host="10.1.2.3")[0]

        with image.run(arguments, environment, mounts) as container:
            container.until(lambda: probe("startup") == 200)
            if has_broker or arguments[0] == "dashboard":
                container.until(lambda: probe("readiness") == 200)
            else:
                container.until(lambda: "no broker answers" in container.log)
                assert probe("readiness") == 503
            assert probe("liveness") == 200
            container.stop()
    assert not image.compiled_since()
