"""How to reach Kafka: one set of options for every command."""

import os
import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cladecast.errors import InputError
from cladecast.settings import Settings

_TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]
_SECRET_VARIABLES = {"sasl_password": "CLADECAST_SASL_PASSWORD", "tls_key_password": "CLADECAST_TLS_KEY_PASSWORD"}


class KafkaSettings(Settings):
    """Holds no secret: passwords are read from the environment or their files when a connection is made."""

    bootstrap: str = Field("127.0.0.1:9092", description="Brokers, as HOST:PORT with commas between.")
    prefix: _TopicName = Field("cladecast", description="The start of every topic's and group's name.")
    hits_topic: _TopicName | None = Field(
        None, description="Use this input topic and not <prefix>.hits, to replay a run under a new prefix."
    )
    partitions: int = Field(4, ge=1, le=1024, description="For the topics that are missing.")
    replication_factor: int | None = Field(
        None, ge=1, le=100, description="For the topics that are missing. Default: the cluster's."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="SSL is TLS; the broker's certificate is always verified."
    )
    tls_ca: Path | None = Field(None, description="The authorities to trust, in PEM. Default: the system's.")
    tls_cert: Path | None = Field(None, description="Our certificate for mutual TLS, in PEM.")
    tls_key: Path | None = Field(None, description="Its private key, if that is in a file of its own.")
    tls_key_password_file: Path | None = Field(None, description="Or set CLADECAST_TLS_KEY_PASSWORD.")
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] | None = Field(
        None, description="Default: SCRAM-SHA-512."
    )
    sasl_username: str | None = Field(None, description="The user to log in as.")
    sasl_password_file: Path | None = Field(None, description="Or set CLADECAST_SASL_PASSWORD.")

    @field_validator("bootstrap")
    @classmethod
    def _hosts_and_ports(cls, given: str) -> str:
        addresses = [address.strip() for address in given.split(",")]
        for address in addresses:
            found = re.fullmatch(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?", address)
            if not found or int(found[1] or 0) > 65535:
                raise ValueError("expected HOST:PORT, with no scheme or user name")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _credentials_are_used(self) -> Self:
        given = {name: f"--{name.replace('_', '-')}" for name, value in self if value is not None}
        for name, variable in _SECRET_VARIABLES.items():
            if os.environ.get(variable):
                if f"{name}_file" in given:
                    raise ValueError(f"give {variable} or {given[f'{name}_file']}, not both")
                given[f"{name}_file"] = variable
        for family, protocols in ("tls_", ("SSL", "SASL_SSL")), ("sasl_", ("SASL_SSL", "SASL_PLAINTEXT")):
            ignored = [shown for name, shown in given.items() if name.startswith(family)]
            if ignored and self.security_protocol not in protocols:
                raise ValueError(
                    f"{self.security_protocol} would ignore {', '.join(ignored)}; "
                    f"set --security-protocol to {' or '.join(protocols)}"
                )
        if self.tls_cert is None and (key := given.get("tls_key") or given.get("tls_key_password_file")):
            raise ValueError(f"{key} needs --tls-cert")
        if "SASL" in self.security_protocol and not {"sasl_username", "sasl_password_file"} <= given.keys():
            raise ValueError("SASL needs --sasl-username, and CLADECAST_SASL_PASSWORD or --sasl-password-file")
        if (self.security_protocol, self.sasl_mechanism) == ("SASL_PLAINTEXT", "PLAIN"):
            raise ValueError("PLAIN without TLS would send the password in the clear; use SASL_SSL, or SCRAM")
        return self

    def topic(self, kind: str) -> str:
        if kind in ("feeds", "fed"):  # They say what the hits topic holds, so they go where it goes.
            return f"{self.topic('hits')}.{kind}"
        return self.hits_topic if kind == "hits" and self.hits_topic else f"{self.prefix}.{kind}"

    def security(self) -> dict[str, Any]:
        """The arguments that every aiokafka client and connection takes."""
        return {
            "security_protocol": self.security_protocol,
            "ssl_context": self._tls_context() if "SSL" in self.security_protocol else None,
            "sasl_mechanism": self.sasl_mechanism or "SCRAM-SHA-512",
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self._secret("sasl_password"),
        }

    def _secret(self, name: str) -> str:
        path: Path | None = getattr(self, f"{name}_file")
        try:
            return path.read_text("utf-8-sig").rstrip("\r\n") if path else os.environ.get(_SECRET_VARIABLES[name], "")
        except (OSError, UnicodeError):
            # Not even the path is shown, since it may be a password given by mistake.
            raise InputError(f"--{name.replace('_', '-')}-file is not a readable UTF-8 file") from None

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key, self._secret("tls_key_password"))
        except OSError as error:
            files = ", ".join(str(path) for path in (self.tls_ca, self.tls_cert, self.tls_key) if path)
            raise InputError(f"cannot load {files} for TLS: {error}. Is each PEM, and the password right?") from None
        return context
