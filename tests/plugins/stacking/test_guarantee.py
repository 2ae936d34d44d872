"""Regret on the raw data stays within the bound, whatever happens and in whatever order."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mixable
from tests.plugins.stacking.simulated import assert_within_bounds

NAMES = [f"e{i}" for i in range(20)]


def play(mixer, random, width=None):
    """Sleeping, confidence, joins, leaves, wild values, delays, revisions and withdrawals."""

    def value(centre, size=None):
        values = (centre + random.normal(size=size)) * random.choice(
            [1, 1e3, 0], p=[0.9, 0.05, 0.05]
        )
        return np.asarray(values).tolist()

    targets = []
    for target in range(60):
        awake = [name for name in NAMES[: 3 + target // 3] if random.random() < 0.7]
        forecasts = {name: value(10 + NAMES.index(name) % 4, width) for name in awake}
        confidence = {name: random.choice([1, random.uniform(0.01, 1)]) for name in awake}
        if mixer.predict(forecasts, target, confidence=confidence) is not None:
            targets.append(target)
            yield target, forecasts
        for _ in range(random.poisson(1.2) if targets else 0):
            mixer.learn(value(11), int(random.choice(targets[-12:])))
        if targets and random.random() < 0.1:
            mixer.withdraw(int(random.choice(targets)))
        if mixer.weights and random.random() < 0.15:
            mixer.leave(str(random.choice(list(mixer.weights))))


@settings(max_examples=6)
@given(st.integers(0, 2**32))
@pytest.mark.parametrize(
    ("game", "options", "width"),
    [
        ("square", {}, None),
        ("square", {"convex": True, "priors": {"e0": 5, "e1": 0.01}}, None),
        ("square", {"exclude": ["e1"], "intervals": [0.8]}, None),
        ({"name": "pinball", "levels": [0.1, 0.5, 0.9]}, {}, 3),
    ],
)
def test_the_bound_holds_after_every_round(game, options, width, seed):
    mixer = mixable.Mixer(game, {"name": "auto", **options})
    for target, forecasts in play(mixer, np.random.default_rng(seed), width):
        issued = mixer.explain(target)
        assert sum(issued.weights.values()) == pytest.approx(1)
        if width is None:
            mix = sum(weight * forecasts[name] for name, weight in issued.weights.items())
            assert mix + (issued.correction or 0) == pytest.approx(issued.value, abs=1e-6)
        assert_within_bounds(mixer.regret())
    assert mixer.regret().counts["replaced_forecasts"] == 0


def test_the_bound_holds_against_an_adversary():
    mixer = mixable.Mixer()
    for target in range(500):
        forecast = mixer.predict({"no": 0.0, "yes": 1.0}, target)
        mixer.learn(float(forecast < 0.5), target)
        assert_within_bounds(mixer.regret())


@pytest.mark.parametrize("rule", ["ml-poly", "mean"])
@pytest.mark.parametrize("delay", [1, 48])
def test_the_bound_grows_as_the_root_of_time(delay, rule):
    """Outcomes change sides just as they are learnt, which makes eager learners lose steadily."""
    mixer = mixable.Mixer(aggregator={"name": "guard", "rule": rule})
    bounds = []
    for target in range(16_000):
        if target >= delay:
            mixer.learn(float(target // (2 * delay) % 2), target - delay)
        mixer.predict({"no": 0.0, "yes": 1.0}, target)
        if target + 1 in (1000, 16_000):
            assert_within_bounds(mixer.regret())
            bounds.append(mixer.regret()["no"].bound)
    assert bounds[1] < 1.2 * math.sqrt(16) * bounds[0]


def test_the_guard_leaves_a_rule_that_does_badly():
    regrets = []
    for aggregator in ("mean", {"name": "guard", "rule": "mean"}):
        mixer = mixable.Mixer(aggregator=aggregator)
        for target in range(1000):
            mixer.predict({"right": 1.0, "wrong": 3.0}, target)
            mixer.learn(1.0, target)
        regrets.append(mixer.regret()["right"].regret)
    assert regrets[0] == 1000
    assert regrets[1] < 10


@pytest.mark.parametrize("name", ["stack", "correct", "per", "forget", "relative"])
def test_an_unguarded_stack_says_that_it_has_no_bound(name):
    mixer = mixable.Mixer(aggregator=name)
    mixer.predict({"a": 1.0, "b": 2.0}, 0)
    assert "guard" in mixer.regret().verdict()
    assert mixer.regret()["a"].bound is None
