"""A broker with TLS, SASL and the authorizer, and the rights that docs/security.md gives each command."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import admin

from tests.broker import Cluster, wait_for

COMMANDS = ("feed", "serve", "refine", "dashboard", "rejects")
PASSWORD, KEY_PASSWORD = "sasl-s3cret", "key-s3cret"

_LISTENERS = {"SSL": "SSL", "MISNAMED": "SSL", "SASL_SSL": "SASL_SSL", "SASL_PLAINTEXT": "SASL_PLAINTEXT"}
_SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"


class Right(NamedTuple):
    command: str
    operation: str
    resource: str
    name: str


def documented_rights():
    page = (Path(__file__).parents[2] / "docs" / "security.md").read_text()
    return [
        Right(command, operation, resource, name)
        for command, operations, resource, names in re.findall(r"\| `(\w+)` \| (.+) \| (.+) \| (`clade.+) \|", page)
        for operation in operations.split(", ")
        for name in re.findall("`(.+?)`", names)
    ]


def make_certificates(folder):
    def issue(name, *options, password=None):
        locked = ["-passout", f"pass:{password}"] if password else ["-noenc"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key", *locked]
        command = ["openssl", "req", "-x509", "-subj", f"/CN={name}", "-out", f"{name}.pem", *key, *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"
    for name in "ca", "other-ca":
        issue(name, "-addext", "keyUsage=keyCertSign")
    for name in COMMANDS:
        issue(name, *signed, password=KEY_PASSWORD)
    for name, host in ("broker", "IP:127.0.0.1"), ("misnamed", "DNS:elsewhere.invalid"):
        issue(name, *signed, "-addext", f"subjectAltName={host}")
        (folder / f"{name}.store").write_text("".join((folder / f"{name}.{end}").read_text() for end in ("key", "pem")))


def secured_cluster(folder):
    """Each command has a user of its name. The PLAINTEXT listener is the administrator's."""
    make_certificates(folder)
    protocols = {"CONTROLLER": "PLAINTEXT", "PLAINTEXT": "PLAINTEXT"} | _LISTENERS
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in COMMANDS)
    properties = {
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.store",
        "listener.name.misnamed.ssl.keystore.location": folder / "misnamed.store",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{_PLAIN} {users};",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": _SCRAM,
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": _SCRAM,
    }
    logins = [
        f"--add-scram=SCRAM-SHA-{bits}=[name={name},password={PASSWORD}]" for name in COMMANDS for bits in (256, 512)
    ]
    return Cluster(folder, listeners=_LISTENERS, properties=properties, format_options=logins)


def grant(topics, rights):
    bindings = [
        admin.AclBinding(
            admin.ResourceType[right.resource.upper().replace(" ", "_")],
            right.name.replace("cladecast", topics.settings.prefix).removesuffix("*"),
            "PREFIXED" if right.name.endswith("*") else "LITERAL",
            f"User:{right.command}",
            "*",
            right.operation,
            "ALLOW",
        )
        for right in rights
    ]
    client = admin.AdminClient(topics.config)
    for granted in client.create_acls(bindings).values():
        granted.result()
    every = admin.AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    wait_for(lambda: set(bindings) <= set(client.describe_acls(every).result()))
