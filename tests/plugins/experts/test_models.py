from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from river import checks, linear_model
from sklearn.linear_model import LinearRegression

import mixable
from mixable.errors import ConfigError
from mixable_experts.adapters import RiverModel, SklearnModel
from mixable_experts.regression import Regression
from mixable_experts.river import MixableRegressor
from mixable_experts.seasonal import SeasonalNaive
from mixable_experts.specialists import Specialists

ON_X = {"features": ("x",), "lags": ()}


def forecasts(model, table, **options):
    result = mixable.backtest(table, models=[model], aggregator="ml-poly", **options)
    assert not result.table.remarks
    return dict(zip(result.experts, result.table.forecasts[:, :, 0].T, strict=True))


def line(count=200, shape=lambda x, t: 3 * x + 5):
    random, steps = np.random.default_rng(0), np.arange(count)
    x = random.uniform(-1, 1, count)
    return {"ds": steps, "y": shape(x, steps) + random.normal(0, 0.01, count), "feature:x": x}


def test_seasonal_naive_follows_the_local_clock_over_a_change():
    paris = ZoneInfo("Europe/Paris")
    times = [datetime(2021, 3, 25, tzinfo=UTC) + timedelta(hours=h) for h in range(24 * 6)]
    hours = [float(time.astimezone(paris).hour) for time in times]
    table, model = {"ds": times, "y": hours}, SeasonalNaive(period="1d")
    (found,) = forecasts(model, table, timezone="Europe/Paris", gate="10:00").values()
    # The gate hides part of yesterday, and the change removes an hour: it looks further back.
    assert found[72:].tolist() == hours[72:]


def test_seasonal_naive_takes_revisions_and_sleeps_past_its_look_back():
    table = {
        "ds": [0, 0, 3, 9],
        "y": [1.0, 2.0, None, None],
        "available_at": [0, 1, 3, 9],
    }
    (found,) = forecasts(SeasonalNaive(period=3, look_back=2), table).values()
    np.testing.assert_equal(found, [np.nan, 2.0, np.nan])


def test_seasonal_naive_keeps_a_bounded_past_even_after_a_mistyped_target():
    from mixable.api import Outcomes, make_game

    model = SeasonalNaive().for_series("s", ZoneInfo("UTC"), make_game("square"))
    targets = np.array([10**9, *range(500)])
    model.learn(Outcomes(series="s", kind="integer", targets=targets, values=np.ones(501)))
    assert len(model.state["past"]) < 12


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e9])
def test_regression_is_weighted_least_squares_in_any_units(scale):
    table = line()
    x, y = table["feature:x"], table["y"]
    table |= {"feature:x": (x + 1000) * scale, "y": y * scale}
    (found,) = forecasts(Regression(**ON_X, half_life=30, penalty=1e-9), table).values()
    weights = 0.5 ** (np.arange(199)[::-1] / 30)
    fitted = np.polyfit(x[:-1], y[:-1], 1, w=np.sqrt(weights))
    assert found[-1] / scale == pytest.approx(np.polyval(fitted, x[-1]), rel=1e-7)


def test_regression_finds_a_weekly_shape_a_day_ahead():
    hours = np.arange(24 * 70)
    load = 100 + 20 * np.sin(hours * np.pi / 12) - 15 * (hours // 24 % 7 >= 5)
    times = np.datetime64("2021-01-04T00:00") + hours.astype("timedelta64[h]")
    noisy = load + np.random.default_rng(0).normal(0, 2, len(hours))
    (found,) = forecasts(Regression(), {"ds": times, "y": noisy}, gate="10:00").values()
    assert np.abs(found - load)[-168:].max() < 2


def test_regression_can_correct_an_outside_expert():
    table = line()
    table["vendor"] = table.pop("feature:x")
    found = forecasts(Regression(features=("forecast:vendor",), lags=()), table)["regression"]
    assert np.abs(found - table["y"])[-50:].max() < 0.05


def test_specialists_are_awake_and_accurate_in_their_own_regions():
    table = line(400, lambda x, t: np.abs(x))
    found = forecasts(Specialists(over="x", low=-1, high=1, scales=(2,)), table)
    assert [name.partition("/")[2] for name in found] == ["-0.5 to 0.5", "-1 to 0", "0 to 1", "all"]
    x, errors = (
        table["feature:x"][200:],
        {k: np.abs(v - table["y"])[200:] for k, v in found.items()},
    )
    assert (np.isnan(errors["specialists/0 to 1"]) == (x < 0)).all()
    assert np.nanmax(errors["specialists/0 to 1"]) < 0.05 < errors["specialists/all"].mean()


def test_a_window_forgets_what_lies_before_it():
    table = line(200, lambda x, t: np.where(t < 100, x, -x))
    inner = {"name": "regression", "penalty": 1e-6, **ON_X}
    found = forecasts(Specialists(windows=(40,), model=inner), table)
    errors = {name: np.abs(values - table["y"])[140:].max() for name, values in found.items()}
    assert errors["specialists/all, last 40"] < 0.05 < errors["specialists/all"]


def test_sklearn_is_fitted_on_the_window_before_the_latest_refit():
    table = line(95)
    model = SklearnModel(estimator=LinearRegression(), window=50, refit=20, **ON_X)
    (found,) = forecasts(model, table).values()
    x = table["feature:x"][:, None]
    fitted = LinearRegression().fit(x[30:80], table["y"][30:80])
    assert np.isnan(found[:20]).all()
    assert found[80:] == pytest.approx(fitted.predict(x[80:]))


def test_river_gives_what_the_estimator_would_by_itself():
    table, alone, expected = line(60), linear_model.LinearRegression(), []
    for x, y in zip(table["feature:x"], table["y"], strict=True):
        expected.append(alone.predict_one({"x": x}))
        alone.learn_one({"x": x}, y)
    model = RiverModel(estimator="river.linear_model:LinearRegression", scale=False, **ON_X)
    assert forecasts(model, table)["river"][1:] == pytest.approx(expected[1:])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SklearnModel(estimator="sklearn.linear_model:Rigde"), "Rigde"),
        (RiverModel(estimator="river.linear_model:LinearRegression", parameters={"l3": 1}), "l3"),
        (Specialists(over="x"), "`low` and `high`"),
        (Specialists(over="hour", scales=(10**6,)), "may make 1000"),
        (SeasonalNaive(period=0), "not above 0"),
    ],
)
def test_bad_options_are_refused(model, words):
    with pytest.raises(ConfigError, match=words):
        forecasts(model, line())


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "sklearn", None)
    with pytest.raises(ConfigError, match=r"mixable\[sklearn\]"):
        forecasts(SklearnModel(estimator="sklearn.linear_model:Ridge"), line())


def test_mixable_passes_rivers_own_checks():
    (parameters,) = MixableRegressor._unit_test_params()
    checks.check_estimator(MixableRegressor(**parameters))


def test_a_river_regressor_stays_small():
    regressor = MixableRegressor(aggregator="ml-poly")
    for t in range(500):
        regressor.learn_one({"a": t + np.cos(t), "b": t - 2.0}, float(t))
    assert regressor.mixer.regret().scored == 500
    assert regressor._raw_memory_usage < 5_000


def test_as_a_river_regressor_it_gives_the_mixers_numbers():
    regressor, mixer = MixableRegressor(aggregator="ml-poly"), mixable.Mixer(aggregator="ml-poly")
    for t in range(30):
        x, y = {"a": t + np.cos(t), "b": t - 2.0}, float(t)
        assert regressor.predict_one(x) == mixer.predict(x, t)
        regressor.predict_one({"a": 0.0, "b": 1.0})
        regressor.learn_one(x, y)
        mixer.learn(y, t)
