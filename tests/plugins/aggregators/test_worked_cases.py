"""The worked cases of the rules that `tests/learning/test_vectors.py` leaves out."""

import pytest

from mixable import Mixer
from tests.learning.test_vectors import CASES, close
from tests.plugins.aggregators.pairs import UNIT_SQUARE, named, state


def started(game, rule, experts=3):
    """The cases count every expert from the start, awake or not."""
    mixer = Mixer(game, rule)
    for name in named(range(experts)):
        mixer.join(name)
    return mixer


def rounds_of(case, mixer):
    for target, round_ in enumerate(CASES[case]["rounds"]):
        forecasts = named(round_["x"] + round_.get("bits", []))
        mixer.predict(forecasts, target, confidence=named(round_.get("c", ())))
        yield round_, mixer.explain(target)
        mixer.learn(round_["y"], target)


@pytest.mark.parametrize(
    ("case", "game", "rule"),
    [
        ("weighted-majority", "simple", {"name": "weighted-majority", "priors": named([5, 4, 4])}),
        ("fixed-share", UNIT_SQUARE, {"name": "fixed-share", "share": 0.15}),
        ("weak-aa-pinball", {"name": "pinball", "levels": 0.9, "low": 10, "high": 20}, "weak-aa"),
        ("adahedge-absolute", "absolute", "adahedge"),
        ("boa", "square", "boa"),
        ("ml-prod", "square", "ml-prod"),
        ("ogd", "square", "ogd"),
        ("squint", "absolute", {"name": "squint", "spread": 10}),
        ("squint", {"name": "absolute", "low": 10, "high": 20}, "squint"),
    ],
)
def test_weights_and_forecasts(case, game, rule):
    mixer = started(game, rule, 0 if "priors" in rule else 3)
    for expected, merged in rounds_of(case, mixer):
        assert merged.value == close(expected["forecast"])
        assert [merged.weights.get(name, 0) for name in named("abc")] == close(expected["weights"])
    final, unit = CASES[case].get("final", {}), CASES[case]["config"].get("S", 1)
    if "R" in final:
        assert (state(mixer).regret / unit).tolist() == close(final["R"])
        assert (state(mixer).squares / unit**2).tolist() == close(final["V"])
    if "Delta" in final:
        assert mixer.regret()["e0"].bound == close(2 * final["Delta"])
    if "bound" in final:
        assert [entry.bound for entry in mixer.regret().values()] == close(final["bound"])


@pytest.mark.parametrize(
    ("case", "game"),
    [
        ("df-square-log", UNIT_SQUARE),
        ("df-square-log", "log"),
        ("df-brier-log", "brier"),
        ("df-brier-log", "kl"),
    ],
)
def test_defensive_forecasting(case, game):
    for expected, merged in rounds_of(case, Mixer(game, "defensive")):
        assert merged.value == close(expected["forecast"])
        weights = expected["weights"]
        assert list(merged.weights.values()) == close([sum(weights[0::2]), sum(weights[1::2])])


def test_the_mixed_supermartingale():
    mixer = Mixer(UNIT_SQUARE, {"name": "mixed-supermartingale", "deciders": ["e2", "e3"]})
    for expected, merged in rounds_of("mixed-supermartingale", mixer):
        assert merged.value == close(expected["forecast"])
        assert merged.extras == {"decision": close(expected["decision"])}


@pytest.mark.parametrize(
    "rule",
    [{"name": "ridge"}, {"name": "aar"}, {"name": "kalman", "rho": 1, "delta": 0.01}],
    ids=lambda rule: rule["name"],
)
def test_linear_weights(rule):
    for expected, merged in rounds_of("linear-weights", Mixer("square", rule | {"a": 1})):
        assert merged.value == close(expected[rule["name"]])
