"""Every stated bound holds after every step, for every rule and game that go together."""

import os
import zlib

import numpy as np
import pytest

from mixable.api import make_aggregator
from mixable_aggregators import AGGREGATORS
from mixable_aggregators.aa import AA
from mixable_games.square import Square
from tests.plugins.aggregators.match import EVENTS, FADE, BrokenBound, Match, random_options
from tests.plugins.aggregators.pairs import UNIT_SQUARE, WORLDS, names, spec_of, worlds_of
from tests.plugins.games.cases import Case, points

# Raise this to search harder.
EFFORT = int(os.environ.get("MIXABLE_TEST_EFFORT", "1"))
# Of the parts that `auto` is built from, only `guard` must state a bound.
MUST_STATE_A_BOUND = {rule.name for rule in AGGREGATORS} - {"kalman"} | {"auto", "guard"}
VARIANTS = {
    "aa": [{"share": 0.1}, {"share": "decreasing"}, {"charge": "learner"}],
    "variable-share": [{"share": 0.5}],
    "hedge": [{"eta": 3.0}, {"gradient": True}, {"spread": 0.01}],
    "weak-aa": [{"k": 3.0}, {"gradient": True}],
    "adahedge": [{"gradient": True}],
    "squint": [{"gradient": True}, {"rates": 2}],
    "ml-poly": [{"gradient": False}],
    "ml-prod": [{"gradient": False}, {"spread": 4.0}],
    "boa": [{"gradient": False}, {"spread": 4.0}],
    "ogd": [{"gradient": False}],
    "ridge": [{"a": 0.01}],
    "aar": [{"a": 0.01}],
    "mixed-supermartingale": [{"deciders": ["a", "d"]}],
    "defensive": [{"own_loss": {"b": "brier"}}],
}


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def may_lose_its_bound(match):
    rule, remark = match.rule, match.report.remark
    if rule.name not in MUST_STATE_A_BOUND or "infinite" in remark:
        return True
    fades = match.faded < 0
    if isinstance(rule, AA):
        return rule.delays == "damped" and (rule.share or fades or "newcomer" in remark)
    incomplete = match.events & {"sleep", "confidence", "join", "leave", "retire"}
    return fades or (rule.name in ("ridge", "aar") and incomplete)


def test_every_rule_has_a_game_and_every_game_a_world():
    assert all(worlds_of(rule) for rule in names("aggregator"))
    assert {world.spec["name"] for world in WORLDS.values()} == set(names("game"))


@pytest.mark.parametrize("rule", names("aggregator"))
def test_the_plain_protocol(rule):
    for world in worlds_of(rule):
        for seed in range(2 * EFFORT):
            rng = generator(rule, world, seed)
            match = Match(rng, WORLDS[world], spec_of(world), {"name": rule}, greedy=seed % 2)
            report = match.play(20)
            assert report.guaranteed or may_lose_its_bound(match), (world, report.remark)


@pytest.mark.parametrize("rule", names("aggregator"))
def test_features_mixed_at_random(rule):
    worlds = worlds_of(rule)
    runs = EFFORT * (64 if rule == "aa" else max(len(worlds), 12))
    for seed in range(runs):
        rng, world = generator(rule, seed), worlds[seed % len(worlds)]
        spec = (
            {"name": rule} | rng.choice([{}, *VARIANTS.get(rule, [])]) | random_options(rng, rule)
        )
        if rule not in MUST_STATE_A_BOUND:
            spec.pop("priors", None)
        chance = rng.choice([0.2, 0.6])
        events = [event for event in EVENTS if rng.random() < chance]
        if "discount" in make_aggregator(rule).supports and rng.random() < 0.15:
            events.append(FADE)
        try:
            match = Match(rng, WORLDS[world], spec_of(world), spec, events, rng.random() < 0.6)
            report = match.play(36)
            assert report.guaranteed or may_lose_its_bound(match), report.remark
        except AssertionError as error:
            error.add_note(f"seed {seed}: {world}, {spec}, {events}")
            raise


class Boastful(Square):
    """Claims rates that are too large, so that the rules state bounds they cannot keep."""

    def setup(self):
        super().setup()
        self.mixable_eta *= 4
        self.exp_concave_eta *= 16


EXTREMES = Case(UNIT_SQUARE, lambda rng, count: np.arange(count)[:, None] % 2.0, points(0, 1, 2))


def adversary(game, rule):
    return Match(generator(), EXTREMES, game, rule, greedy=True).play(60)


@pytest.mark.parametrize("rule", ["aa", "ewa", "fixed-share", "variable-share"])
def test_the_checks_fail_when_eta_is_too_large(rule):
    assert adversary(UNIT_SQUARE, {"name": rule}).guaranteed
    with pytest.raises(BrokenBound):
        adversary(Boastful(low=0, high=1), {"name": rule})


@pytest.mark.parametrize("rule", ["aa", "ewa", "fixed-share", "variable-share"])
def test_a_users_eta_that_is_too_large_has_no_guarantee(rule):
    assert "too large" in adversary(UNIT_SQUARE, {"name": rule, "eta": 8}).verdict()


@pytest.mark.parametrize("rule", ["defensive", "mixed-supermartingale"])
def test_defensive_rules_notice_that_eta_is_too_large(rule):
    assert "no forecast was safe" in adversary(Boastful(low=0, high=1), {"name": rule}).verdict()


def test_variants_name_real_options():
    for rule, variants in VARIANTS.items():
        for options in variants:
            assert make_aggregator({"name": rule} | options) != make_aggregator(rule)


@pytest.mark.parametrize("rule", sorted(MUST_STATE_A_BOUND))
def test_long_runs_against_an_adversary(rule):
    game = "simple" if rule == "weighted-majority" else UNIT_SQUARE
    assert Match(generator(rule), EXTREMES, game, {"name": rule}, greedy=True).play(250).guaranteed
