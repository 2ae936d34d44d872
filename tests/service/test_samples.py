"""State that an earlier release saved must still load. `samples.py` wrote these."""

import base64
import gzip
import json

import pytest

import mixable
from mixable.config import Config
from mixable.learning.saved import FORMAT_VERSION
from mixable.service.processor import Processor
from mixable.service.state.contents import new_rounds
from mixable.transports.contract import INPUTS, Stored
from tests.service.operating import in_memory, play, published
from tests.service.samples import AGGREGATORS, CUT, RECORDS, sample

pytestmark = [
    pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1)),
    pytest.mark.parametrize("aggregator", AGGREGATORS),
]


def test_a_saved_file_goes_on(aggregator, version, tmp_path):
    (tmp_path / "file").write_bytes(
        gzip.decompress(sample("state", aggregator, version).read_bytes())
    )
    mixer = mixable.Mixer.load(tmp_path / "file")
    assert (mixer.regret().scored, len(mixer.waiting)) == (2, 2)
    mixer.learn(100.0, mixer.waiting[0])
    assert mixer.regret().scored == 3
    assert mixer.predict(dict.fromkeys("abc", 100.0), "2020-09-14") == pytest.approx(100, abs=5)


def test_a_deployments_saved_entries_go_on(aggregator, version):
    pairs = json.loads(gzip.decompress(sample("entries", aggregator, version).read_bytes()))
    entries = {base64.b64decode(key): base64.b64decode(value) for key, value in pairs}
    ends = [sum(topic == each[0] for each in RECORDS[:CUT]) for topic in INPUTS]
    config = Config(name="sample", aggregator=aggregator)
    processor = Processor(config, 0, 1, new_rounds(config), Stored(entries, True, [0, 0, 0], ends))
    assert processor.offsets == ends
    later = published(play(processor.rounds, RECORDS[CUT:]))
    expected = dict(list(in_memory(RECORDS, aggregator).items())[4:])
    # The default's tuning may change between releases without a new format.
    assert later == pytest.approx(expected, rel=0.02 if aggregator == "auto" else 1e-12)
