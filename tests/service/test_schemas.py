import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixable.errors import BadRecord
from mixable.rounds.messages import decode
from mixable.service.schemas import documents
from mixable.times import zone
from mixable.transports.contract import INPUTS
from tests.brokers import only_on
from tests.deploy.tools import node_file
from tests.needs import ROOT
from tests.service.workload import record, rounds

COMMITTED = {path.name: json.loads(path.read_text()) for path in ROOT.glob("docs/schemas/*")}
VALIDATORS = {
    name.removesuffix(".json"): jsonschema.Draft202012Validator(schema)
    for name, schema in COMMITTED.items()
}


def test_the_committed_files_follow_the_types():
    assert documents() == COMMITTED, "run: python -m mixable.service.schemas docs/schemas"


def test_the_asyncapi_document_meets_its_specification():
    specification = node_file("@asyncapi/specs/schemas/3.0.0-without-$id.json")
    validator = jsonschema.Draft7Validator(json.loads(specification.read_text()))
    validator.validate(COMMITTED["asyncapi.json"])
    assert not validator.is_valid(COMMITTED["asyncapi.json"] | {"operations": {"x": {}}})


@pytest.mark.parametrize("topic", INPUTS)
@given(data=st.data())
def test_a_schema_accepts_the_shapes_that_the_service_does(topic, data):
    choices = {
        "target": [1, "2024-01-05", None, 1.5],
        "targets": [[1], ["id"], [], None],
        "value": [1, [0.5, 0.5], None, "1"],
        "values": [[1], [None]],
        "withdrawn": [True, False],
        "confidence": [0.5, 2],
        "producers_own": [1],
    }
    optional = {name: st.sampled_from(values) for name, values in choices.items()}
    fields = {"series": "s"} | data.draw(st.fixed_dictionaries({}, optional=optional))
    if topic == "forecasts":
        fields["expert"] = "e"
    try:
        accepted = bool(decode(zone("UTC"), topic, json.dumps(fields).encode(), 0))
    except BadRecord:
        accepted = False
    assert VALIDATORS[topic].is_valid(fields) == accepted


@only_on("sqlite")
def test_what_the_service_reads_and_writes_meets_the_schemas(deployment):
    deployment.send([*rounds(range(4)), record("requests", series="nobody", target=1, wait=0)])
    deployment.send([record("outcomes", series="north", target=1, value=1)])
    deployment.drain()
    for topic in (*INPUTS, "merged", "rejected"):
        records = deployment.read(topic)
        assert records
        for each in records:
            VALIDATORS[topic].validate(each)
