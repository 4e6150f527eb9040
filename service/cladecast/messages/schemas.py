"""The files of `schemas/`. To write them afresh: python -m cladecast.messages.schemas schemas"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cladecast.messages.topics import TOPICS

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_PUBLIC = {kind: (topic, topic.model) for kind, topic in TOPICS.items() if topic.model}


def schema_files() -> dict[str, str]:
    """By file name: a JSON Schema for each topic's message, and an AsyncAPI document that ties them together."""
    documents = {
        f"{kind}.json": {"$schema": _DIALECT} | model.model_json_schema() for kind, (_, model) in _PUBLIC.items()
    }
    documents["asyncapi.json"] = {
        "asyncapi": "3.0.0",
        "info": {
            "title": "cladecast",
            "version": version("cladecast"),
            "description": "A record holds one message, or several as JSON Lines. Read with `read_committed`.",
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {kind: _channel(kind) for kind in _PUBLIC},
        "operations": {
            kind: {"action": "receive" if kind == "hits" else "send", "channel": {"$ref": f"#/channels/{kind}"}}
            for kind in _PUBLIC
        },
    }
    return {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}


def _channel(kind: str) -> dict[str, Any]:
    topic, model = _PUBLIC[kind]
    kept = {"cleanup.policy": [topic.config["cleanup.policy"]]}
    return {
        "address": f"{{prefix}}.{kind}",
        "description": f"Key: {topic.key}.",
        "parameters": {"prefix": {"default": "cladecast"}},
        "messages": {model.__name__: {"payload": {"$ref": f"./{kind}.json"}}},
        "bindings": {
            "kafka": {
                "topicConfiguration": kept
                | {name: value for name, value in topic.config.items() if name == "retention.ms"}
            }
        },
    }


if __name__ == "__main__":
    for file_name, text in schema_files().items():
        Path(sys.argv[1], file_name).write_text(text)
