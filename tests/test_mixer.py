import copy
import math
import pickle
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from mixable import ConfigError, InputError, Mixer, StateError

UNIT = {"name": "square", "low": 0, "high": 1}
ADVICE = {"low": 0.2, "high": 0.8}


def test_values_and_names_come_in_any_usual_form():
    forms = [
        {"a": 1, "b": 3, "c": None},
        {"b": np.float32(3), "a": np.int64(1), "c": math.nan},
        pd.Series({"a": 1.0, "b": 3.0}),
    ]
    for mixer in (Mixer(aggregator="ml-poly"), Mixer(aggregator="ml-poly")):
        forecasts = [mixer.predict(form, target) for target, form in enumerate(forms)]
        assert forecasts == [2.0] * 3
        assert {type(forecast) for forecast in forecasts} == {float}
        forms.reverse()


def test_forecasts_and_confidences_may_be_pandas_series():
    forecasts, confidence = pd.Series({"a": 1.0, "b": 4.0}), pd.Series({"a": 0.5, "b": 1.0})
    assert Mixer(aggregator="ml-poly").predict(forecasts, 0, confidence=confidence) == 3.0


def test_spellings_of_one_instant_are_one_target():
    mixer = Mixer(aggregator="ml-poly", timezone="Europe/Paris")
    mixer.predict(ADVICE, date(2024, 3, 1))
    for spelling in [
        "2024-03-01",
        "2024-03-02 00:00",
        datetime(2024, 3, 1, 23, tzinfo=UTC),
        pd.Timestamp("2024-03-02T00:00:00+01:00"),
        np.datetime64("2024-03-02T00:00:00.000000000"),
    ]:
        mixer.learn(0.7, spelling)
    assert (mixer.regret().scored, mixer.regret().counts["revised"]) == (1, 0)


def test_a_year_can_be_predicted_before_any_of_it_is_learnt():
    mixer, days = Mixer(aggregator="ml-poly"), pd.date_range("2023-01-01", periods=365)
    for day in days:
        mixer.predict(ADVICE, day)
    assert len(mixer.waiting) == 365
    for day in reversed(days):
        mixer.learn(0.7, day)
    assert (mixer.regret().scored, mixer.waiting) == (365, [])


def test_nobody_awake_gives_no_forecast_and_teaches_nothing():
    mixer = Mixer()
    assert mixer.predict({"a": None}, 0) is None
    mixer.learn(1.0, 0)
    assert (mixer.weights, len(mixer.regret())) == ({}, 0)


def test_other_forecasts_replace_a_round_until_its_outcome_is_known():
    mixer = Mixer(aggregator="ml-poly")
    mixer.predict({"a": 1.0}, 0)
    assert mixer.predict({"a": 5.0}, 0) == 5.0
    mixer.learn(4.0, 0)
    assert (mixer.regret().scored, mixer.regret().mean_loss) == (1, 1.0)
    assert mixer.predict({"a": 5.0}, 0) == 5.0
    with pytest.raises(InputError, match="too late"):
        mixer.predict({"a": 4.0}, 0)


def test_an_expert_who_returns_is_a_newcomer_even_to_rounds_still_open():
    mixer = Mixer(UNIT, "aa")
    mixer.predict(ADVICE, 0)
    mixer.learn(0.9, 0)
    mixer.predict(ADVICE, 1)
    mixer.leave("low")
    assert mixer.weights == {"high": 1.0}
    mixer.predict(ADVICE, 2)
    mixer.learn(0.9, 1)
    mixer.learn(0.5, 0)
    assert (mixer.regret()["low"].rounds, mixer.regret()["high"].rounds) == (0, 2)


def test_leaving_gives_the_forecasts_of_sleeping_for_ever():
    random = np.random.default_rng(0)
    leaves, sleeps = Mixer(UNIT, "aa"), Mixer(UNIT, "aa")
    for target in range(30):
        if target == 10:
            leaves.leave("c")
        advice = dict(zip("abc" if target < 10 else "ab", random.random(3), strict=False))
        assert leaves.predict(advice, target) == pytest.approx(sleeps.predict(advice, target))
        outcome = random.random()
        for mixer in (leaves, sleeps):
            mixer.learn(outcome, target)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict({"low": math.inf, "high": 1.0}, 1), "'low': values must be finite"),
        (lambda m: m.predict({"low": "0.2", "high": 1.0}, 1), "'low': '0.2' is not a number"),
        (lambda m: m.predict({"low": [1.0, 2.0]}, 1), "has 1 number"),
        (lambda m: m.predict({3: 1.0}, 1), "a name is"),
        (lambda m: m.predict([0.2, 0.8], 1), "mapping"),
        (lambda m: m.predict(ADVICE, 1, confidence={"low": 2}), "from 0 to 1"),
        (lambda m: m.predict(ADVICE, 1, confidence={"low": math.nan}), "from 0 to 1"),
        (lambda m: m.predict(ADVICE, 1, confidence=0.5), "confidence must be a mapping"),
        (lambda m: m.predict(ADVICE, 1.5), "not a time, an integer or a text id"),
        (lambda m: m.predict(ADVICE, "2024-01-01"), "targets are of the kind integer"),
        (lambda m: m.learn(1.0, 99), "never predicted"),
        (lambda m: m.learn(math.inf, 0), "must be finite"),
        (lambda m: m.leave("nobody"), "no expert"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, message, tmp_path):
    mixer = Mixer(aggregator="ml-poly")
    mixer.predict(ADVICE, 0)
    mixer.save(tmp_path / "before")
    with pytest.raises(InputError, match=message):
        call(mixer)
    mixer.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize(
    ("game", "aggregator", "message"),
    [
        ("sqare", "auto", "did you mean 'square'"),
        ("square", "aa", "`low` and `high`"),
        ({"name": "square", "low": 1, "high": 0}, "auto", "must be below"),
        ({"name": "square", "lo": 1}, "auto", "unknown field `lo`"),
        (UNIT, {"name": "aa", "eta": -1}, "eta"),
        (UNIT, {"name": "ml-poly", "priors": {"a": 2}}, "takes no priors"),
        (UNIT, {"name": "ml-poly", "packs": "current"}, "no bound for whole packs"),
        (UNIT, {"name": "aa", "delays": "damped"}, "max_delay"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused_at_once(game, aggregator, message):
    with pytest.raises(ConfigError, match=message):
        Mixer(game, aggregator)


def test_an_outcome_outside_the_range_ends_the_guarantee_and_says_why():
    mixer = Mixer(UNIT, "aa")
    mixer.predict(ADVICE, 0)
    mixer.learn(3.0, 0)
    assert mixer.regret()["low"].bound is None
    assert "no guarantee: an outcome was outside" in str(mixer.regret())


def test_saved_state_resumes_bit_for_bit_with_its_open_rounds(tmp_path):
    random, path = np.random.default_rng(1), tmp_path / "state"
    unbroken, resumed = Mixer(), Mixer()
    for target in range(40):
        advice = dict(zip("abc"[: 1 + target // 15], random.normal(size=3), strict=False))
        assert resumed.predict(advice, target) == unbroken.predict(advice, target)
        if target >= 2:
            outcome = random.normal()
            for mixer in (unbroken, resumed):
                mixer.learn(outcome, target - 2)
        resumed.save(path)
        resumed = Mixer.load(path)
    assert (resumed.weights, resumed.regret()) == (unbroken.weights, unbroken.regret())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda mixer: pickle.loads(pickle.dumps(mixer))])
def test_a_copy_goes_its_own_way(clone):
    mixer = Mixer(UNIT, "aa")
    mixer.predict(ADVICE, 0)
    twin = clone(mixer)
    twin.learn(1.0, 0)
    assert twin.weights["high"] > mixer.weights["high"] == 0.5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: data.replace(b"version\x01", b"version\x09", 1), "format version 9"),
        (lambda data: b"ds,y\n", "not mixable's state"),
    ],
)
def test_a_damaged_state_file_is_refused_by_name(damage, message, tmp_path):
    mixer, path = Mixer(aggregator="ml-poly"), tmp_path / "demand.state"
    mixer.predict(ADVICE, 0)
    mixer.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StateError, match=f"demand.state: .*{message}"):
        Mixer.load(path)


def test_constant_second_guessers_are_plain_experts():
    guessing, plain = Mixer(UNIT, "aa"), Mixer(UNIT, "aa")
    for target, outcome in enumerate([1.0, 0.0, 1.0]):
        merged = guessing.predict({"low": lambda _: 0.2, "high": 0.8}, target)
        assert merged == plain.predict(ADVICE, target)
        guessing.learn(outcome, target)
        plain.learn(outcome, target)


def test_the_bound_holds_against_experts_who_answer_the_merged_forecast():
    experts = {"bolder": lambda p: min(1.3 * p, 1.0), "contrary": lambda p: 1 - p, "even": 0.5}
    mixer, regrets = Mixer(UNIT, "aa"), dict.fromkeys(experts, 0.0)
    for target in range(60):
        merged = mixer.predict(experts, target)
        outcome = float(merged < 0.6)
        mixer.learn(outcome, target)
        for name, expert in experts.items():
            theirs = expert(merged) if callable(expert) else expert
            regrets[name] += (merged - outcome) ** 2 - (theirs - outcome) ** 2
            assert regrets[name] == pytest.approx(mixer.regret()[name].regret, abs=1e-8)
            assert regrets[name] <= mixer.regret()[name].bound


def test_second_guessers_on_a_simplex_get_the_forecast_they_answered():
    mixer = Mixer("brier", "aa")
    merged = mixer.predict({"plain": [0.7, 0.2, 0.1], "rotate": lambda p: np.roll(p, 1)}, 0)
    answered = {"plain": [0.7, 0.2, 0.1], "rotate": np.roll(merged, 1)}
    assert Mixer("brier", "aa").predict(answered, 0) == pytest.approx(merged, abs=1e-9)
    assert mixer.regret().guaranteed


def test_a_second_guesser_with_no_fixed_point_ends_the_guarantee():
    mixer = Mixer(UNIT, "aa")
    mixer.predict({"opposite": lambda p: float(p < 0.5)}, 0)
    assert "no forecast was found" in mixer.regret().verdict()


def test_pandas_missing_value_sleeps_and_teaches_nothing():
    mixer = Mixer(aggregator="ml-poly")
    for target in range(2):
        assert mixer.predict(pd.Series({"a": 1.0, "b": None}, dtype="Float64"), target) == 1.0
        mixer.learn(pd.NA, target)
    assert mixer.waiting == [0, 1]
