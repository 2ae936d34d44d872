"""JSON Schema and AsyncAPI for the topics. `python -m mixable.service.schemas DIR` writes them."""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from mixable.rounds.records import RECORDS, MergedRecord
from mixable.service.rejects import Rejected

Schema = dict[str, Any]

_TYPES: dict[str, type] = {**RECORDS, "merged": MergedRecord, "rejected": Rejected}
_KEY = "The series in UTF-8, placed by murmur2. librdkafka needs partitioner=murmur2_random."


def json_schema(topic: str) -> Schema:
    _, definitions = msgspec.json.schema_components([_TYPES[topic]])
    (schema,) = definitions.values()
    # Producers may add fields of their own, and later versions may publish more.
    schema.pop("additionalProperties", None)
    if topic in RECORDS:
        schema |= _one_or_many(schema["properties"])
    return dict(schema)


def _one_or_many(fields: Schema) -> Schema:
    """The rule that the types alone cannot state: `target` and `value`, or their plurals."""

    def form(target: str, kinds: list[str], value: str) -> Schema:
        shape: Schema = {"required": [target], "properties": {target: {"type": kinds}}}
        if "withdrawn" in fields:
            withdrawn = {"required": ["withdrawn"], "properties": {"withdrawn": {"const": True}}}
            shape["anyOf"] = [{"required": [value]}, withdrawn]
        elif value in fields:
            shape["required"].append(value)
        return shape

    one, many = form("target", ["string", "integer"], "value"), form("targets", ["array"], "values")
    one["properties"]["targets"] = many["properties"]["target"] = {"type": "null"}
    many["properties"]["targets"]["minItems"] = 1
    return {"oneOf": [one, many]}


def asyncapi() -> Schema:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "mixable", "version": version("mixable")},
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": {topic: _channel(topic) for topic in _TYPES},
        "operations": {
            topic: {
                "action": "receive" if topic in RECORDS else "send",
                "channel": {"$ref": f"#/channels/{topic}"},
            }
            for topic in _TYPES
        },
    }


def _channel(topic: str) -> Schema:
    message: Schema = {"payload": json_schema(topic)}
    if topic != "rejected":
        message["bindings"] = {"kafka": {"key": {"type": "string", "description": _KEY}}}
    channel = {
        "address": f"{{name}}.{topic}",
        "parameters": {"name": {"description": "The deployment's name."}},
        "messages": {_TYPES[topic].__name__: message},
    }
    if topic not in RECORDS:
        channel["description"] = "Read it with isolation.level=read_committed."
    return channel


def documents() -> dict[str, Schema]:
    """By file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {f"{topic}.json": dialect | json_schema(topic) for topic in _TYPES}
    return schemas | {"asyncapi.json": asyncapi()}


if __name__ == "__main__":
    for file, document in documents().items():
        Path(sys.argv[1], file).write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
