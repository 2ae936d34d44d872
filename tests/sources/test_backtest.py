"""Models and feeds over history: what they are told, and what their faults cost."""

import asyncio

import numpy as np
import pytest

import mixable
from mixable.api import Model
from mixable.errors import ConfigError, InputError
from mixable.sources import model_runner
from mixable.sources.faults import Backoff
from tests.sources.misfits import HERE, Counter, Grid, Shares, Unsavable, Witness, scaled

ROUNDS = 12
TABLE = {"ds": list(range(ROUNDS)), "y": [5.0] * ROUNDS, "a": [4.0] * ROUNDS}
nan = np.nan


def run(data=TABLE, **options):
    return mixable.backtest(data, aggregator="ml-poly", **options)


def column(result, expert):
    return result.table.forecasts[:, result.experts.index(expert), 0].tolist()


def patience(deed):
    return "1s" if deed in ("hang", "spin") else "1m"


def counter(**options):
    return {"name": f"{HERE}:Counter", **options}


def test_a_model_knows_only_the_outcomes_that_had_come_by_the_cutoff():
    assert column(run(models=[Counter()]), "Counter") == list(range(ROUNDS))
    late = run(models=[Counter()], lead="1", outcome_delay="2")
    assert column(late, "Counter") == [0, 0, *range(ROUNDS - 2)]


def test_a_model_never_sees_the_outcome_of_the_round_in_hand():
    table = {"ds": [1, 2, 3], "cutoff": [1, 2, 3], "available_at": [1, 1, 3], "y": [1.0, 2.0, 3.0]}
    # The second row's outcome was known before its cutoff, so it is history and no round.
    np.testing.assert_equal(column(run(table, models=[Counter()]), "Counter"), [0, nan, 2])


@pytest.mark.parametrize(
    ("deed", "words"),
    [
        ("raise", "ZeroDivisionError: division by zero ("),
        ("exit", "SystemExit"),
        ("die", "ended with the code 3"),
        ("hang", "took over 1s"),
        ("spin", "took over 1s"),
        ("text", "'12.5' is not a number"),
        ("infinity", "a forecast is finite"),
        ("huge", "a forecast is finite"),
        ("list", "has 1 number(s)"),
        ("object", "is not a number"),
        ("confidence", "confidence 7.0"),
    ],
)
def test_a_fault_costs_one_forecast_and_nothing_that_was_learnt(deed, words):
    result = run(models=[counter(deed=deed, at=5, timeout=patience(deed)), Witness()])
    np.testing.assert_equal(column(result, "Counter"), [0, 1, 2, 3, 4, nan, *range(6, ROUNDS)])
    assert column(result, "Witness/count") == list(range(ROUNDS))
    assert np.isfinite(result.merged).all()
    (remark,) = result.table.remarks
    assert "'Counter' failed once" in remark and words in remark


def test_a_fault_in_one_round_spares_the_rest_of_its_pack():
    table = TABLE | {"cutoff": [-1] * ROUNDS}
    values = column(run(table, models=[Counter(deed="raise", at=5)]), "Counter")
    assert np.flatnonzero(np.isnan(values)).tolist() == [5]


def test_an_outcome_that_raises_is_the_only_one_not_learnt():
    table = {"ds": [0, 1, 2, 3], "cutoff": [-1, -1, -1, 2], "y": [1.0] * 4}
    result = run(table, models=[Counter(deed="raise", at=1, during="learn")])
    assert column(result, "Counter") == [0, 0, 0, 2]


def test_a_model_that_always_hangs_is_tried_ever_more_rarely():
    result = run(models=[counter(deed="hang", timeout="1s")])
    assert result.merged[:, 0].tolist() == TABLE["a"]
    assert "failed 3 times" in result.table.remarks[0]


def test_a_rest_ends_with_its_time_even_if_turns_are_left(monkeypatch):
    backoff = Backoff(1.0)
    for _ in range(3):
        backoff.failed()
    assert backoff.sits_out()
    monkeypatch.setattr("time.monotonic", lambda: 1e18)
    assert not backoff.sits_out()


def test_outcomes_kept_for_a_model_out_of_order_are_bounded(monkeypatch):
    monkeypatch.setattr(model_runner, "MOST_UNLEARNT", 3)
    sizes = []
    turn = model_runner.ModelRunner.turn

    def watched(self, series, memory, *arguments, **options):
        sizes.append(sum(len(lesson.reports) for lesson in memory.lessons))
        return turn(self, series, memory, *arguments, **options)

    monkeypatch.setattr(model_runner.ModelRunner, "turn", watched)
    result = run(models=[Unsavable()])
    assert max(sizes) == 3
    assert "holds a set" in result.table.remarks[0]


def test_what_a_model_prints_stays_off_standard_output(capfd):
    assert column(run(models=[counter(deed="print")]), "Counter") == [1.0] * ROUNDS
    out, err = capfd.readouterr()
    assert not out and "{not json" in err


def test_a_forecast_that_the_game_refuses_sleeps():
    table = {"ds": [1, 2, 3], "y": [0, 1, 2]}
    result = run(table, game="brier", models=[Shares()])
    assert np.isnan(result.merged[:, 0]).tolist() == [False, True, False]
    assert "unlike [0.5, 0.3, 0.9]" in result.table.remarks[0]


def test_a_plain_function_is_a_model_by_import_path_or_as_it_is():
    table = {"ds": [1, 2], "y": [1.0, 2.0], "feature:x": [3.0, 4.0]}
    result = run(table, models=[{"name": f"{HERE}:scaled", "label": "twice", "factor": 2}, scaled])
    assert (column(result, "twice"), column(result, "scaled")) == ([6, 8], [3, 4])
    assert result.frame["twice"].to_list() == [6, 8]


def test_a_model_forecasts_only_its_own_series():
    table = {"unique_id": ["fr", "de"], "ds": [1, 1], "y": [1.0, 2.0], "a": [1.0, 2.0]}
    np.testing.assert_equal(column(run(table, models=[counter(series="f*")]), "Counter"), [0, nan])


@pytest.mark.parametrize(
    "model", [{"name": "regression", "features": ["temprature"]}, counter(series="elsewhere")]
)
def test_a_model_that_never_wakes_is_remarked_on(model):
    (remark,) = run(models=[model | {"label": "idle"}, Witness()]).table.remarks
    assert remark.startswith("the expert 'idle' slept in every round")


def test_an_async_model_runs_where_a_loop_is_already_running():
    async def notebook():
        return run(models=[Witness()])

    assert column(asyncio.run(notebook()), "Witness/count") == list(range(ROUNDS))


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ([counter(deeds="raise")], "unknown field `deeds`"),
        ([{"name": f"{HERE}:scaled", "fator": 2}], "fator"),
        (["seasonal-naiv"], "did you mean 'seasonal-naive'"),
        ([f"{HERE}:Absent"], "cannot be imported"),
        (["no_such_module:f"], "cannot be imported"),
        ([f"{HERE}:Grid"], "not a subclass of Model"),
        ([Grid()], r"Grid\(.* is not an instance of Model"),
        ([Counter], "Counter'> is not an instance of Model"),
        ([counter(), counter()], "give each its own label"),
        ([counter(label="a")], "two are called 'a'"),
        ([counter(timeout="soon")], "not a duration"),
    ],
)
def test_a_slip_in_the_configuration_is_refused(models, words):
    with pytest.raises(ConfigError, match=words):
        run(models=models)


def test_a_feed_gives_rounds_and_a_history_that_had_none():
    result = run(None, feeds=[Grid()], models=[Witness()])
    # The first gate is at hour 34, and each hour's outcome comes an hour later.
    assert column(result, "Witness/count")[::24] == list(range(35, 35 + 7 * 24, 24))
    assert column(result, "Witness/revised")[0] == 2
    assert result.frame.columns[:5] == ["unique_id", "ds", "cutoff", "y", "a"]


@pytest.mark.parametrize("deed", ["raise", "die", "hang", "spin", "object"])
def test_a_feed_that_fails_is_reported_and_keeps_what_it_gave(deed, tmp_path):
    (trouble := tmp_path / "trouble").touch()
    feed = {
        "name": f"{HERE}:Grid",
        "deed": deed,
        "trouble": str(trouble),
        "timeout": patience(deed),
    }
    result = run(None, feeds=[feed, {"name": f"{HERE}:Grid", "label": "short", "days": 3}])
    assert "the feed 'Grid' failed once" in result.table.remarks[0]
    assert len(result.merged) >= (7 if deed == "object" else 2) * 24


def test_an_endless_feed_is_left_out():
    with pytest.raises(InputError, match=r"no forecast and no request.*never ends"):
        run(None, feeds=[f"{HERE}:Ticker"])


def test_what_learn_one_returns_is_ignored():
    class Fluent(Model):
        def predict_one(self, round):
            return self.state.get("last", 0.0)

        def learn_one(self, round, outcome):
            self.state["last"] = outcome
            return self

    assert column(run(models=[Fluent()]), "Fluent") == [0, *[5] * (ROUNDS - 1)]
