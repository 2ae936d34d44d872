"""Every installed rule and game: in each interface, through a restart, and over a long run."""

import numpy as np
import polars as pl
import pytest

import mixable
from mixable import Mixer
from mixable.learning.regret import regret_report
from tests.plugins.aggregators.pairs import (
    WORLDS,
    column,
    each_plugin,
    named,
    names,
    plain,
    play,
    spec_of,
    worlds_of,
)
from tests.rounds.harness import Service

# Each rule meets the first of its games, and one more. Each game meets `aa` and `auto`.
PAIRS = sorted(
    {(rule, worlds_of(rule)[k]) for rule in names("aggregator") for k in (0, -1)}
    | {(rule, world) for rule in ("aa", "auto") for world in worlds_of(rule)}
    | {("defensive", "brier")}
)
each_pair = pytest.mark.parametrize(("rule", "world"), PAIRS)


def history(world, length=30):
    """Experts come in out of the order of their names, and some sleep."""
    rng, case = np.random.default_rng(0), WORLDS[world]
    forecasts = np.array([case.forecasts(rng, 4) for _ in range(length)])
    outcomes = np.array([rng.choice(case.outcomes(rng)) for _ in range(length)])
    forecasts[:8, 0] = forecasts[:15, 2] = forecasts[rng.random(length) < 0.3, 3] = np.nan
    advice = [
        {name: plain(x) for name, x in named(row).items() if not np.isnan(x[0])}
        for row in forecasts
    ]
    return forecasts, advice, outcomes


def table(forecasts, outcomes):
    columns = {"ds": np.arange(len(outcomes)), "y": column(outcomes)}
    return pl.DataFrame(columns | named(map(column, forecasts.swapaxes(0, 1))))


def table_of_components(forecasts, outcomes):
    """The other form for vectors, with a column for each component."""
    columns = {"ds": np.arange(len(outcomes))}
    for name, values in ({"y": outcomes} | named(forecasts.swapaxes(0, 1))).items():
        parts = {f"{name}:c{k}": part for k, part in enumerate(values.T)}
        columns |= parts if len(parts) > 1 else {name: values[:, 0]}
    return pl.DataFrame(columns)


@each_pair
def test_the_interfaces_agree(rule, world):
    forecasts, advice, outcomes = history(world)
    mixer = Mixer(spec_of(world), rule)
    merged = play(mixer, advice, column(outcomes))

    result = mixable.backtest(table(forecasts, outcomes), game=spec_of(world), aggregator=rule)
    assert column(result.merged).tolist() == merged.tolist()
    assert result.regret().experts == mixer.regret().experts

    service = Service(spec_of(world), rule)
    for target, (row, outcome) in enumerate(zip(advice, outcomes, strict=True)):
        for expert, value in row.items():
            service.forecast(expert, target, value)
        service.idle(60 * 10**6)
        service.restart()
        service.outcome(target, plain(outcome))
    service.idle(1)
    assert [record["value"] for record in service.merged] == merged.tolist()
    assert regret_report(service.book.learner).experts == mixer.regret().experts


@each_pair
def test_saving_and_loading_changes_no_bit(rule, world, tmp_path):
    _, advice, outcomes = history(world)
    mixer = Mixer(spec_of(world), rule)
    play(mixer, advice[:10], column(outcomes[:10]))
    mixer.predict(advice[10], 10)
    mixer.save(tmp_path / "state")
    results = []
    for each in (mixer, Mixer.load(tmp_path / "state")):
        merged = play(each, advice[11:], column(outcomes[11:]), first=11)
        each.learn(plain(outcomes[10]), 10)
        each.learn(plain(outcomes[0]), 3)
        each.save(tmp_path / "later")
        results.append((merged.tolist(), each.regret(), (tmp_path / "later").read_bytes()))
    assert results[0] == results[1]


def scales(world):
    """Probabilities and returns have no unit. Their worlds reach 0 and 1 instead."""
    spec = WORLDS[world].spec
    return (1e-6, 1e9) if {"low", "grid"} & spec.keys() or spec["name"] == "cover" else (1,)


@pytest.mark.parametrize(
    ("rule", "world", "scale"),
    [(*run, scale) for run in each_plugin() for scale in scales(run[1])],
)
def test_a_million_rounds_stay_finite(rule, world, scale):
    rng, case, spec = np.random.default_rng(1), WORLDS[world], spec_of(world)
    spec |= {key: np.multiply(spec[key], scale) for key in ("low", "high", "grid") if key in spec}
    forecasts = case.forecasts(rng, 5000) * (scale if "low" in spec else 1)
    outcomes = case.outcomes(rng) * scale
    # Two experts of unequal skill, so that the totals drift apart without end.
    forecasts = forecasts[rng.integers(len(forecasts), size=(10**6, 2)) // [1, 2000]]
    frame = table_of_components(forecasts, outcomes[rng.integers(len(outcomes), size=10**6)])
    result = mixable.backtest(frame, game=spec, aggregator=rule)
    report = result.regret()
    assert np.isfinite(result.merged).all()
    assert (report.scored, report.counts["replaced_forecasts"]) == (10**6, 0)
    assert not np.isnan(result.replay.learner(0).copies).any()
    for entry in report.values():
        assert entry.bound is None or entry.regret <= entry.bound + 1e-6 * abs(entry.bound)
