import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, nnls

import mixable
from mixable.analysis.oracles import best_path
from mixable.api import make_game
from tests.analysis.histories import played, waves
from tests.plugins.games.cases import CASES, each, generators, loss


def run(table, game="square"):
    rule = "ml-poly" if make_game(game).convex else "aa"
    return mixable.backtest(table, game=game, aggregator=rule)


@given(generators, st.integers(1, 6), st.integers(1, 3), st.integers(0, 6))
def test_the_shifting_oracle_is_the_best_of_all_paths(random, rounds, experts, switches):
    losses = random.integers(-2, 5, (rounds, experts)).astype(float)
    losses[random.random(losses.shape) < 0.2] = np.nan
    paths = [
        p
        for p in itertools.product(range(experts), repeat=rounds)
        if (np.diff(p) != 0).sum() <= switches
    ]
    totals = np.array([losses[range(rounds), path].sum() for path in paths])
    path = best_path(losses, switches)
    if np.isnan(totals).all():
        assert path is None
    else:
        assert tuple(path) in paths
        assert losses[range(rounds), path].sum() == np.nanmin(totals)


def test_no_switch_is_the_best_expert_and_free_switching_is_the_best_of_each_round():
    table = waves()
    result = run(table)
    losses = table[["a", "b", "c"]].sub(table.y, axis=0) ** 2
    assert result.oracles()["expert"].weights == {"a": 1.0}
    assert result.oracles()["expert"].loss == pytest.approx(1.611, abs=5e-4)
    assert result.oracles(switches=0)["shifting"].loss == pytest.approx(losses.a.mean())
    assert result.oracles(switches=29)["shifting"].loss == pytest.approx(losses.min(axis=1).mean())
    with pytest.raises(mixable.ConfigError, match="switches"):
        result.oracles(switches=-1)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_square_oracles_match_least_squares_at_any_scale_and_with_twins(scale):
    random = np.random.default_rng(0)
    y = 50 + random.normal(size=300)
    x = y[:, None] + random.normal(size=(300, 12)) @ random.normal(size=(12, 12)) + 1
    x[:, 1] = x[:, 0]
    found = run((scale * y, scale * x)).oracles()
    # Non-negative least squares with a row of ones gives the best convex weights, once scaled.
    weights = nnls(np.vstack([x - y[:, None], np.ones(12)]), np.eye(301)[-1])[0]
    convex = np.mean((x @ weights / weights.sum() - y) ** 2)
    linear = np.mean((x @ np.linalg.lstsq(x, y)[0] - y) ** 2)
    assert found["convex"].loss / scale**2 == pytest.approx(convex, rel=1e-7)
    assert found["linear"].loss / scale**2 == pytest.approx(linear, rel=1e-7)
    assert all(oracle.exact for oracle in found.values())
    twins = found["linear"].weights
    assert twins["expert_00"] == pytest.approx(twins["expert_01"])


def test_the_linear_oracle_of_a_long_table_tells_near_twins_apart():
    random = np.random.default_rng(0)
    signal, noise, other = random.normal(size=(3, 7_000))
    y = 5_000 + signal + 0.1 * noise
    x = np.column_stack([5_000 + other, 5_000 + other + 1e-5 * signal, np.full(7_000, 5_000)])
    least = np.mean((x @ np.linalg.lstsq(x, y)[0] - y) ** 2)
    assert least == pytest.approx(0.01, rel=0.1)
    assert run((y, x)).oracles()["linear"].loss == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "bounds", "slack"), [("convex", (0, 1), 1e-5), ("linear", (None, None), 1e-2)]
)
def test_absolute_oracles_match_a_linear_programme(name, bounds, slack):
    random = np.random.default_rng(1)
    y = random.normal(size=60)
    x = y[:, None] + random.standard_t(2, (60, 5))
    rows = np.hstack([x, np.eye(60), -np.eye(60)])
    convex = [np.append(np.ones(5), np.zeros(120))] if name == "convex" else []
    best = linprog(
        np.append(np.zeros(5), np.ones(120) / 60),
        A_eq=[*rows, *convex],
        b_eq=[*y, *[1] * len(convex)],
        bounds=[bounds] * 5 + [(0, None)] * 120,
    )
    assert run((y, x), "absolute").oracles()[name].loss == pytest.approx(best.fun, rel=slack)


@each()
def test_in_every_game_no_mix_beats_the_convex_oracle(case):
    result = run(played(case), case.spec)
    found, game, scored = result.oracles(), case.game, result.scored
    assert ("convex" in found) == (game.name != "simple")
    assert ("linear" in found) == (game.name in ("square", "absolute", "percentage", "pinball"))

    def mean_loss(weights):
        pairs = zip(weights @ scored.forecasts, scored.outcomes, strict=True)
        return np.mean([loss(game, *pair) for pair in pairs])

    with np.errstate(all="ignore"):
        assert found["expert"].loss == pytest.approx(min(map(mean_loss, np.eye(4))))
        if game.convex:
            convex = found["convex"]
            own = np.array([convex.weights.get(name, 0) for name in result.experts])
            assert own.min() >= 0 and own.sum() == pytest.approx(1) and convex.exact
            assert convex.loss == pytest.approx(mean_loss(own))
            others = [*np.random.default_rng(0).dirichlet([0.7] * 4, 30), *np.eye(4)]
            assert convex.loss <= min(map(mean_loss, others)) + 1e-6
            assert found.get("linear", convex).loss <= convex.loss + 1e-9


@each()
def test_with_sleepers_the_summary_agrees_with_the_ledger_in_every_game(case):
    result = run(played(case, asleep=0.3), case.spec)
    summary, ledger = result.summary(), result.regret()
    assert float(summary["loss"]) == pytest.approx(ledger.mean_loss)
    for name, entry in ledger.items():
        assert float(summary["expert_errors"][name]["loss"]) == pytest.approx(entry.mean_loss)
    if convex := summary["oracles"].get("convex"):
        assert not convex["exact"]
        assert float(convex["loss"]) <= float(summary["plain_mean"]["loss"]) + 1e-9


def test_a_specialist_is_not_the_best_expert_but_gets_all_the_weight_while_awake():
    table = waves().assign(rare=lambda t: t.y.where(t.ds < 5))
    found = run(table).oracles()
    assert found["expert"].weights == {"a": 1.0}
    assert found["convex"].weights["rare"] > 0.99
    assert found["convex"].forecasts[:5, 0] == pytest.approx(table.y[:5], abs=1e-2)


def test_each_series_has_its_own_oracles_of_the_experts_it_has():
    one, two = waves().assign(unique_id="1"), waves().assign(unique_id="2", a=np.nan)
    result = run(pd.concat([one, two]))
    assert result.oracles("2")["expert"].weights == {"b": 1.0}
    assert result.oracles("2")["convex"].exact
    pooled = result.summary()["oracles"]["expert"]
    assert pooled["loss"] == pytest.approx((1.611 + 4.397) / 2, abs=1e-3)


def test_experts_who_were_each_ruined_once_still_mix_to_a_finite_loss():
    forecasts = np.array([[0.0, 1.0], [0.0, 1.0], [0.0, 1.0], [0.0, 1.0]])
    found = run((np.array([1.0, 1, 1, 0]), forecasts), CASES["log"].spec).oracles(switches=0)
    assert found["expert"].loss == np.inf and "shifting" not in found
    assert found["convex"].weights["expert_1"] == pytest.approx(0.75, abs=1e-4)
