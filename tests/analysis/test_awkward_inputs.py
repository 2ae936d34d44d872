"""Inputs that have tripped other tools of this kind."""

import numpy as np
import pandas as pd
import pytest

import mixable
from tests.analysis.histories import waves

RULES = ["auto", "ml-poly", "boa"]
AVERAGING = ["ml-poly", "boa"]
EXPERTS = ["a", "b", "c"]


def merged(table, **options):
    return mixable.backtest(table, **options).merged[:, 0]


def advice(table, t, order=EXPERTS):
    return {name: table[name][t] for name in order}


@pytest.mark.parametrize("rule", RULES)
def test_an_empty_cell_sleeps_and_an_empty_row_teaches_nothing(rule, tmp_path):
    table = waves()
    table.loc[10, "b"] = table.loc[20, EXPERTS] = np.nan
    table.to_csv(tmp_path / "gaps.csv", index=False)
    result = mixable.backtest(tmp_path / "gaps.csv", aggregator=rule)
    a, b, c = result.weights[10]
    assert b == 0 and a + c == pytest.approx(1)
    assert result.frame["mixable"].is_null().to_list() == [t == 20 for t in range(30)]
    assert result.summary()["nobody_awake"] == 1
    without = merged(table.drop(index=20), aggregator=rule)
    assert np.delete(result.merged[:, 0], 20) == pytest.approx(
        without, rel=1e-3 * (rule == "auto") + 1e-12
    )


@pytest.mark.parametrize("rule", RULES)
def test_a_missing_outcome_is_forecast_but_neither_scored_nor_learnt(rule):
    table = waves()
    table.loc[[7, 8], "y"] = np.nan
    result = mixable.backtest(table, aggregator=rule)
    summary = result.summary()
    assert (summary["rounds"], summary["scored"], result.regret().scored) == (30, 28, 28)
    assert np.isfinite(result.merged).all() and np.isfinite(result.weights).all()
    if rule in AVERAGING:
        table.loc[[7, 8], EXPERTS] += 1
        assert merged(table, aggregator=rule)[9:] == pytest.approx(result.merged[9:, 0], rel=1e-12)


@pytest.mark.parametrize("rule", RULES)
def test_experts_are_matched_by_name(rule, tmp_path):
    table, mixer, state = waves(), mixable.Mixer(aggregator=rule), tmp_path / "state"
    whole = mixable.backtest(table, aggregator=rule)
    for t in range(30):
        forecast = mixer.predict(advice(table, t, "abc" if t < 15 else "cab"), t)
        assert forecast == whole.merged[t, 0]
        assert [mixer.explain(t).weights[name] for name in EXPERTS] == whole.weights[t].tolist()
        mixer.learn(table.y[t], t)
    mixable.backtest(table[:15], aggregator=rule).save(state)
    later = table[15:][["ds", "y", "c", "a", "b"]]
    assert merged(later, start=state).tolist() == whole.merged[15:, 0].tolist()


@pytest.mark.parametrize("rule", RULES)
def test_a_perfect_expert_divides_nothing_by_zero(rule):
    result = mixable.backtest(waves().assign(d=lambda table: table.y), aggregator=rule)
    assert result.weights.sum(axis=1) == pytest.approx(np.ones(30))
    best = result.oracles()["expert"]
    assert (best.weights, best.loss) == ({"d": 1.0}, 0)
    assert result.oracles()["convex"].loss == 0
    assert "'d' merely copies the outcome" in str(result)


@pytest.mark.parametrize("rule", RULES)
def test_when_all_are_perfect_the_weights_stay_equal(rule):
    table = waves().assign(**dict.fromkeys(EXPERTS, lambda table: table.y))
    result = mixable.backtest(table, aggregator=rule)
    assert result.weights == pytest.approx(np.full((30, 3), 1 / 3))
    assert result.merged[:, 0] == pytest.approx(table.y, rel=1e-12)
    assert "nan" not in str(result)


@pytest.mark.parametrize("rule", RULES)
def test_values_the_size_of_a_national_load_give_the_same_weights(rule):
    small, large = waves(), waves()
    large[["y", *EXPERTS]] *= 500
    result = mixable.backtest(large, aggregator=rule)
    assert result.weights == pytest.approx(
        mixable.backtest(small, aggregator=rule).weights, abs=1e-6
    )
    if rule in AVERAGING:
        assert result.frame.mixable.between(
            large[EXPERTS].min(axis=1), large[EXPERTS].max(axis=1)
        ).all()


def test_a_rule_that_needs_a_range_says_when_it_is_broken():
    large = waves()
    large[["y", *EXPERTS]] *= 500
    result = mixable.backtest(
        large, game={"name": "square", "low": 0, "high": 200}, aggregator="aa"
    )
    assert result.weights.sum(axis=1) == pytest.approx(np.ones(30))
    assert "no guarantee: an outcome was outside the game's range" in str(result)


@pytest.mark.parametrize("rule", RULES)
def test_one_new_row_gives_the_last_row_of_a_full_run(rule, tmp_path):
    table, state = waves(), tmp_path / "state"
    mixable.backtest(table[:29], aggregator=rule).save(state)
    last = mixable.backtest(table[29:], start=state).frame
    pd.testing.assert_frame_equal(last, mixable.backtest(table, aggregator=rule).frame[29:])


@pytest.mark.parametrize("rule", RULES)
def test_a_lone_expert_has_all_the_weight(rule):
    table = waves()[["ds", "y", "a"]]
    result = mixable.backtest(table, aggregator=rule)
    assert result.weights == pytest.approx(np.ones((30, 1)))
    assert result.summary()["oracles"]["convex"]["weights"] == {"default": {"a": 1.0}}
    if rule in AVERAGING:
        assert result.merged[:, 0] == pytest.approx(table.a, rel=1e-15)


@pytest.mark.parametrize("rule", RULES)
def test_outcomes_that_come_late_or_never(rule):
    table = waves().assign(available_at=lambda table: table.ds.replace({15: 19}))
    table.loc[10:12, "y"] = np.nan
    result = mixable.backtest(table, aggregator=rule)
    assert result.regret().mean_loss == pytest.approx(
        ((result.frame.mixable - table.y) ** 2).mean()
    )
    assert result.summary()["unscored"] == 3
    assert (
        mixable.backtest(table, aggregator=rule, expire_rounds=10).regret().counts["expired"] == 3
    )

    mixer = mixable.Mixer(aggregator=rule)
    for t in range(30):
        mixer.predict(advice(table, t), t)
        for known in table.ds[table.available_at == t]:
            mixer.learn(table.y[known], known)
    assert mixer.waiting == [10, 11, 12] and mixer.regret().scored == 27


@pytest.mark.parametrize("rule", RULES)
def test_asking_again_changes_nothing(rule):
    table, mixer = waves(), mixable.Mixer(aggregator=rule)
    whole = mixable.backtest(table, aggregator=rule)
    for t in range(30):
        answers = {mixer.predict(advice(table, t), t) for _ in range(5 if t == 20 else 1)}
        assert answers == {whole.merged[t, 0]}
        mixer.learn(table.y[t], t)
    assert mixer.regret() == whole.regret()
