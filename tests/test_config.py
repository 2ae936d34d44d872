import os
import re
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixable.config import load_config
from mixable.errors import ConfigError
from tests.needs import ROOT


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "demand.toml"

    def load(text, need_name=True, **variables):
        path.write_text(text)
        with mock.patch.dict(os.environ, {f"MIXABLE_{k}": v for k, v in variables.items()}):
            return load_config(path, need_name=need_name)

    return load


def test_only_the_name_is_required_and_not_even_that_for_a_backtest(load):
    config = load('name = "demand"')
    assert (config.transport, config.timezone) == ("sqlite:///mixable.db", "UTC")
    assert (config.game, config.aggregator) == ("square", "auto")
    assert load("", need_name=False).name == ""


def test_options_with_no_name_are_those_of_the_default(load):
    assert load('name = "d"\n[game]\nlow = 0').game == {"name": "square", "low": 0}


def test_the_environment_overrides_the_file(load):
    config = load(
        'name = "d"\ngame = "square"\n[aggregator]\nname = "auto"\nrate = 1\n[rounds]\nwait = "1s"',
        NAME="2027",
        TRANSPORT="kafka://a:1,[::1]:2",
        GAME_LOW="0.5",
        AGGREGATOR="aa",
        ROUNDS_WAIT="2m",
        ROUNDS_EXPERTS='["a", "b"]',
        TOPICS_PARTITIONS="4",
        SECURITY_SASL="SCRAM-SHA-512",
        SECURITY_USERNAME="007",
        SECURITY_PASSWORD='"1234"',
        # Kubernetes sets these for a Service called mixable.
        PORT="tcp://10.0.0.1:80",
        SERVICE_HOST="10.0.0.1",
    )
    assert (config.name, config.transport) == ("2027", "kafka://a:1,[::1]:2")
    assert config.game == {"name": "square", "low": 0.5}
    assert config.aggregator == {"name": "aa", "rate": 1}
    assert (config.rounds.wait, config.rounds.experts) == ("2m", ("a", "b"))
    assert (config.topics.partitions, config.security.username) == (4, "007")
    assert config.security.password.reveal() == '"1234"'
    assert "1234" not in repr(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "name is missing"),
        ("name = ", "not a TOML file: .*line 1|not a TOML file: .*end of document"),
        ('name = "a b"', "name: use up to 200 letters"),
        ("name = 3", "name: expected `str`"),
        ('nmae = "d"', "unknown key `nmae`"),
        ('[rounds]\nwiat = "1s"', "rounds: unknown key `wiat`"),
        ('[rounds]\nwait = "soon"', "rounds: wait: 'soon' is not a duration"),
        ('timezone = "Paris"', "timezone: 'Paris'"),
        ('transport = "localhost:9092"', "transport: expected"),
        ('transport = "kafka://host:99999"', "transport: expected"),
        ('transport = "kafka://me:hunter2@host:9092"', "credentials go in"),
        ("[topics]\npartitions = 0", "topics.partitions: expected `int` >= 1"),
        ("[runtime]\ncommit_interval = 0", "runtime: commit_interval: must be between"),
        ('[security]\npassword = "hunter2"', "security.password does not belong in this file"),
        ('[security]\nsasl = "PLAIN"', "security: .*in the clear"),
        ('[security]\nusername = "me"', "security: .*needs sasl"),
        ("x = " + "[" * 5000, "not a TOML file"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_the_file_and_the_key(load, text, message):
    with pytest.raises(ConfigError, match=f"demand.toml: .*({message})") as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_a_mistake_in_the_environment_names_the_variable(load):
    with pytest.raises(ConfigError, match=r"MIXABLE_SECURITY_PASWORD.*unknown key") as raised:
        load('name = "d"', SECURITY_PASWORD="hunter2")
    assert "hunter2" not in str(raised.value)


def test_a_missing_file_is_named():
    with pytest.raises(ConfigError, match=r"nowhere\.toml: No such file"):
        load_config("nowhere.toml")


KEYS = "name timezone game rounds rounds.wait topics.retention runtime.grace security security.tls"
VALUES = ["1", "-1.5", "nan", "inf", '"x"', '""', "true", "[]", "{}", "{a = 1}", "2027-01-01"]


@given(st.sampled_from(KEYS.split()), st.sampled_from(VALUES), st.booleans())
def test_any_value_gives_a_configuration_or_a_config_error(load, key, value, from_environment):
    with suppress(ConfigError):
        if from_environment:
            load("", need_name=False, **{key.replace(".", "_").upper(): value})
        else:
            load(f"{key} = {value}", need_name=False)


@pytest.mark.parametrize("page", ["service.md", "operations.md"])
def test_the_examples_in_the_manual_load(load, page):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert load(example).name
