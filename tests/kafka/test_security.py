import asyncio
import contextlib
import json
import os
import re
import urllib.error

import pytest

from cladecast.errors import CladecastError
from cladecast.kafka.client.cluster import prepare, prepare_now
from cladecast.kafka.settings import KafkaSettings
from tests.broker import Topics, wait_for
from tests.conftest import run_cladecast
from tests.following import Command, open_url
from tests.kafka.secured import KEY_PASSWORD, PASSWORD, Right, documented_rights, grant, secured_cluster

RIGHTS = documented_rights()
TAKEN_AWAY = [
    Right("feed", "Write", "transactional id", "cladecast.hits.feed-*"),
    Right("feed", "Read", "topic", "cladecast.hits.feeds"),
    Right("serve", "Read", "group", "cladecast.serve"),
]
HITS = "r1\tA2.1\t100\t150\t0\t0\t1\t150\t1\t150\t1e-70\t278\n"


class Site:
    def __init__(self, cluster, folder, index):
        self.cluster, self.folder, self.index = cluster, folder, index
        for name, secret in ("password", PASSWORD), ("key-password", KEY_PASSWORD), ("wrong", "wrong-s3cret"):
            (folder / name).write_text(f"{secret}\n")

    def topics(self, rights):
        topics = Topics(self.cluster.bootstrap())
        asyncio.run(prepare(topics.settings))
        grant(topics, rights)
        return topics

    def login(self, way, user):
        folder, listener = self.folder, {"mutual TLS": "SSL", "SCRAM-SHA-256": "SASL_PLAINTEXT"}.get(way, "SASL_SSL")
        settings = {"bootstrap": self.cluster.bootstrap(listener), "security_protocol": listener}
        if "SSL" in listener:
            settings["tls_ca"] = folder / "ca.pem"
        if "SASL" in listener:
            return settings | {"sasl_mechanism": way, "sasl_username": user, "sasl_password_file": folder / "password"}
        own = {"tls_cert": folder / f"{user}.pem", "tls_key": folder / f"{user}.key"}
        return settings | own | {"tls_key_password_file": folder / "key-password"}

    def arguments(self, command, way, topics):
        service = ["--index", self.index, "--metrics-port", 0]
        own = {
            "feed": ["-"],
            "serve": service,
            "refine": [*service, "--store", self.folder / topics.settings.prefix, "--every", 0.2],
            "dashboard": ["--port", 0],
        }
        login = (f"--{name.replace('_', '-')}={value}" for name, value in self.login(way, command).items())
        return [command, *own.get(command, []), "--prefix", topics.settings.prefix, *login]


@pytest.fixture(scope="module")
def site(tmp_path_factory, toy_index_path):
    folder = tmp_path_factory.mktemp("secured")
    with secured_cluster(folder) as cluster:
        yield Site(cluster, folder, toy_index_path)


def fetch(command, path):
    address = command.until(lambda: re.search(r"http://[0-9.:]+", command.log))[0]
    with open_url(address + path) as response:
        return response.read().decode()


@pytest.mark.parametrize("way", ["mutual TLS", "SCRAM-SHA-512", "PLAIN"])
def test_every_command_works_with_the_documented_rights_and_shows_no_secret(site, way):
    topics = site.topics(RIGHTS)
    topics.produce("hits", [b"not JSON"])
    with contextlib.ExitStack() as stack:
        serve, refine, dashboard = running = [
            stack.enter_context(Command(*site.arguments(name, way, topics)))
            for name in ("serve", "refine", "dashboard")
        ]
        shown = [run_cladecast(*site.arguments("feed", way, topics), input=HITS).stderr]
        serve.until(lambda: topics.messages("assignments") and topics.messages("rejects"))
        refine.until(lambda: len(topics.latest("profiles")) == 2)
        for method in "lca", "posterior":
            query = f"/api/reads?run=&name=stdin&method={method}&taxid=1"
            dashboard.until(lambda: has_page(dashboard, query))  # noqa: B023
            assert [read["read"] for read in json.loads(fetch(dashboard, query))["reads"]] == ["r1"]
        rejects = run_cladecast(*site.arguments("rejects", way, topics))
        assert json.loads(rejects.stdout)["data"] == "not JSON"
        shown += rejects.stderr, fetch(serve, "/metrics"), fetch(refine, "/metrics")
        for command in running:
            command.stop()
            shown.append(command.log)
    assert "s3cret" not in "".join(shown)


def has_page(command, path):
    with contextlib.suppress(urllib.error.HTTPError):
        return json.loads(fetch(command, path))["reads"]


def test_scram_without_tls_takes_its_password_from_the_environment(site, monkeypatch):
    topics = site.topics(RIGHTS)
    monkeypatch.setenv("CLADECAST_SASL_PASSWORD", PASSWORD)
    login = site.login("SCRAM-SHA-256", "rejects") | {"sasl_password_file": None}
    assert asyncio.run(prepare_now(KafkaSettings(prefix=topics.settings.prefix, **login))) == {"rejects": 1}


@pytest.mark.parametrize(
    ("way", "change", "message"),
    [
        ("mutual TLS", {"tls_ca": "other-ca.pem"}, "TLS with .* certificate verify failed"),
        ("SCRAM-SHA-512", {"tls_ca": None}, "TLS with .* certificate verify failed"),
        ("mutual TLS", {"bootstrap": "MISNAMED"}, "certificate is not valid for '127.0.0.1'"),
        ("mutual TLS", {"tls_key_password_file": "wrong"}, "the password right"),
        ("mutual TLS", dict.fromkeys(["tls_cert", "tls_key", "tls_key_password_file"]), "certificate"),
        ("SCRAM-SHA-512", {"sasl_password_file": "wrong"}, "refused the login of 'feed'"),
        ("SCRAM-SHA-256", {"sasl_password_file": "wrong"}, "refused the login of 'feed'"),
        ("PLAIN", {"sasl_password_file": "wrong"}, "refused the login of 'feed'"),
        ("SCRAM-SHA-256", {"bootstrap": "SASL_SSL"}, "--security-protocol"),
        ("SCRAM-SHA-512", {"bootstrap": "PLAINTEXT"}, "--security-protocol"),
    ],
)
def test_a_wrong_credential_is_named_and_not_shown(site, way, change, message):
    change = {
        name: site.cluster.bootstrap(value) if name == "bootstrap" else value and site.folder / value
        for name, value in change.items()
    }
    with pytest.raises(CladecastError, match=message) as raised:
        asyncio.run(prepare_now(KafkaSettings(**site.login(way, "feed") | change)))
    assert "s3cret" not in str(raised.getrepr(chain=True, style="native"))


def test_a_service_stops_at_a_wrong_password_and_even_its_traceback_hides_it(site):
    arguments = [*site.arguments("serve", "PLAIN", site.topics(RIGHTS)), "--sasl-password-file", site.folder / "wrong"]
    with Command("--debug", *arguments) as serve:
        assert serve.process.wait(240) == 1
        assert "refused the login of 'serve'" in serve.log
        assert "s3cret" not in serve.log


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tls_ca": "ca.pem"}, "PLAINTEXT would ignore --tls-ca"),
        ({"security_protocol": "SSL", "sasl_username": "me"}, "SSL would ignore --sasl-username"),
        ({"security_protocol": "SSL", "tls_key": "key"}, "--tls-key needs --tls-cert"),
        ({"security_protocol": "SASL_SSL", "sasl_username": "me"}, "SASL needs"),
        ({"bootstrap": "me:s3cret@host:9092"}, "no scheme or user name"),
        (
            {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "PLAIN"}
            | {"sasl_username": "me", "sasl_password_file": "file"},
            "in the clear",
        ),
    ],
)
def test_credentials_that_would_be_ignored_or_exposed_are_refused(settings, message):
    with pytest.raises(ValueError, match=message) as raised:
        KafkaSettings(**settings)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("right", RIGHTS if os.environ.get("EVERY_ACL") else TAKEN_AWAY, ids=" ".join)
def test_without_a_right_a_command_is_refused_and_says_so(site, right):
    if right.command == "dashboard" and right.name.endswith(("assignments", "refined")):
        pytest.skip("needed only for the lists of reads")
    topics = site.topics(set(RIGHTS) - {right})
    topics.produce("hits", [b"not JSON", {"read": "r0", "refs": ["A2.1"]}])
    if right.name.endswith((".fed", ".feeds")):  # Only a sample that has notes is read back.
        run_cladecast("feed", "-", *topics.options, input=HITS.replace("r1", "r2"))
    with Command(*site.arguments(right.command, "PLAIN", topics)) as command:
        command.process.stdin.write(HITS.encode())
        command.process.stdin.close()
        wait_for(lambda: command.process.poll() is not None or "Kafka trouble" in command.log, 240)
        assert command.process.poll() == 1, command.log
        assert "ACL" in command.log
        assert "Traceback" not in command.log
