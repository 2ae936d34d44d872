from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixable.api import Outcomes, Pack, make_game
from mixable.errors import ConfigError
from mixable.times import DAY, HOUR, instant
from mixable_electricity.pool.model import DemandPool
from mixable_electricity.pool.specialists import trapezoid

PARIS = ZoneInfo("Europe/Paris")
START = instant(datetime(2023, 1, 1), PARIS)
SQUARE = make_game("square").bound(1)


def simulated(days, step=HOUR, seed=0):
    """Demand with a daily cycle, quiet weekends and heating, and an operator 300 too high."""
    random = np.random.default_rng(seed)
    times = Pack(series="s", targets=np.arange(START, START + days * DAY, step), timezone=PARIS)
    weather = np.interp(times.targets, START + np.arange(days) * DAY, random.normal(10, 5, days))
    expected = 5000 + 800 * np.sin(times.hour * np.pi / 12) - 700 * (times.weekday >= 5)
    expected += 100 * np.maximum(12 - weather, 0)
    return Outcomes(
        series="s",
        targets=times.targets,
        timezone=PARIS,
        values=expected + random.normal(0, 30, len(times)),
        features={"temperature": weather, "forecast:operator": expected + 300},
    )


def pool(game=SQUARE, **options):
    return DemandPool(**options).for_series("s", PARIS, game)


def on(data, day):
    return data.take(data.local // DAY == (day - date(1970, 1, 1)).days)


def answers(data, day, model=None, gap=0):
    """Each expert's forecasts of a day and its confidence, having learnt up to `gap` before it."""
    model, asked = model or pool(), on(data, day)
    model.learn(data.take(data.targets < asked.targets[0] - gap))
    answer = model.predict(asked)
    parts = answer.value.swapaxes(0, 1), answer.confidence.T
    return [dict(zip(model.experts(), part, strict=True)) for part in parts]


def error(data, day, expert, **options):
    return np.abs(answers(data, day, **options)[0][expert] - on(data, day).values).mean()


@pytest.mark.parametrize("step", [HOUR, HOUR // 4])
@pytest.mark.parametrize("day", [date(2023, 3, 26), date(2023, 10, 29)])
def test_the_operators_bias_is_corrected_on_clock_change_days(day, step):
    assert error(simulated(310, step), day, "operator-long", gap=14 * HOUR) < 60


def test_naive_experts_repeat_the_same_local_time():
    data = simulated(100)
    values, _ = answers(data, date(2023, 3, 29), gap=14 * HOUR)
    assert values["last-week"] == pytest.approx(on(data, date(2023, 3, 22)).values)
    yesterday, before = (on(data, date(2023, 3, day)).values for day in (28, 27))
    assert values["last-day"] == pytest.approx([*yesterday[:10], *before[10:]])


def test_temperature_is_used_when_given():
    data, days = simulated(300), [date(2023, 10, day) for day in range(10, 15)]
    errors = [
        sum(error(data, day, "lags-long", model=pool(temperature=name)) for day in days)
        for name in ("temperature", "absent")
    ]
    assert errors[0] < errors[1] / 2


def test_a_public_holiday_is_foreseen():
    data = simulated(320)
    for month, day in [(4, 10), (5, 1), (5, 8), (5, 18), (5, 29), (7, 14), (8, 15), (11, 1)]:
        data.values[np.isin(data.targets, on(data, date(2023, month, day)).targets)] -= 1000
    told, untold = (
        error(data, date(2023, 11, 1), "lags-long", model=pool(holidays=country))
        for country in ("FR", None)
    )
    assert told < 200 < 800 < untold


def test_a_wild_value_counts_as_missing():
    data, day = simulated(200), date(2023, 7, 10)
    last = np.searchsorted(data.targets, on(data, day).targets[0]) - 1
    found = []
    for values in ([2.1e9, 0, 1e49, -5000], np.nan):
        data.values[[last, last - 30, 500, 600]] = values
        found.append(answers(data, day)[0])
    np.testing.assert_equal(*found)
    assert np.isfinite(found[0]["lags-long"]).all()


def test_a_gap_over_the_same_day_of_last_week_does_little_harm():
    data, day = simulated(200), date(2023, 7, 10)
    last = np.searchsorted(data.targets, on(data, day).targets[0]) - 1
    data.values[last - 200 : last - 150] = np.nan
    assert error(data, day, "lags-long") < error(data, day, "last-day") / 5


def test_batches_revisions_forecasts_and_restarts_leave_no_trace():
    data = simulated(90)
    past, asked = data.take(slice(-24)), data.take(slice(-24, None))
    straight, devious, restarted = pool(), pool(), pool()
    straight.learn(past)
    wrong = past.take(np.arange(len(past)))
    wrong.values[-50:] += 500
    for rows in np.array_split(np.random.default_rng(0).permutation(len(past)), 5):
        devious.learn(wrong.take(rows))
        devious.predict(asked)
    devious.revise(past.take(slice(-50, None)))
    restarted.load(devious.save())
    np.testing.assert_array_equal(restarted.predict(asked).value, straight.predict(asked).value)


def test_history_survives_a_finer_step_and_stops_growing():
    model, hourly = pool(), simulated(1000)
    model.learn(hourly.take(slice(-48)))
    model.learn(simulated(1000, HOUR // 4).take(slice(-4 * 48, -4 * 24)))
    assert model.save()["values"].nbytes < 1_000_000
    repeated = model.predict(hourly.take(slice(-24, None))).value[:, 1]
    assert repeated == pytest.approx(hourly.values[-8 * 24 : -7 * 24])


def test_experts_sleep_without_what_they_need():
    data, model = simulated(60), pool(operator="absent")
    assert model.predict(data.take(slice(24))) is None
    _, confidence = answers(data, date(2023, 2, 20), model)
    assert not confidence["operator-long"].any()
    assert confidence["lags-long"].all()
    _, confidence = answers(data, date(2023, 2, 20), gap=20 * DAY)
    assert not np.any(list(confidence.values()))


def test_only_naive_experts_speak_in_the_first_two_weeks():
    _, confidence = answers(simulated(20), date(2023, 1, 14))
    assert [name for name, trust in confidence.items() if trust.any()] == ["last-day", "last-week"]


def test_specialists_foresee_the_weekend_from_a_morning_gate():
    data, sunday = simulated(200), date(2023, 7, 9)
    assert error(data, sunday, "all-year", gap=14 * HOUR) < 100


def test_confidence_ramps_over_the_ends_of_a_season_and_of_the_day():
    data, day = simulated(350), date(2023, 12, 16)
    _, smooth = answers(data, day)
    assert smooth["sep-nov"] == pytest.approx(0.5, abs=0.03)
    assert smooth["dec-feb-night"][[22, 23, 0, 6, 7, 8]].tolist() == [0, 0.5, 1, 1, 0.5, 0]
    assert smooth["sep-nov-night"] == pytest.approx(smooth["sep-nov"] * smooth["dec-feb-night"])
    _, sharp = answers(data, day, pool(families=("specialists",), season_ramp=0, hour_ramp=0))
    assert len(sharp) == 21
    assert (sum(sharp.values()) == 3).all()


@settings(derandomize=True)
@given(st.floats(0, 23.99), st.integers(0, 23), st.integers(1, 23), st.floats(0.1, 30))
def test_a_trapezoid_falls_with_the_distance_round_the_circle(hour, start, length, ramp):
    copies = hour + 24 * np.arange(-1, 3)
    distance = np.abs(copies - np.clip(copies, start, start + length)).min()
    found = trapezoid(np.array([hour]), (start, (start + length) % 24), 24, ramp)
    assert found == pytest.approx(max(1 - distance / ramp, 0), abs=1e-9)


def test_quantiles_and_distribution_functions_cover_as_they_claim():
    data, days = simulated(300), [date(2023, 10, day) for day in range(1, 21)]
    quantiles = make_game({"name": "pinball", "levels": [0.1, 0.9]}).bound(2)
    grid = np.arange(3000, 9001, 10)
    crps = make_game({"name": "crps", "grid": grid.tolist()}).bound(len(grid) - 1)
    inside = []
    for day in days:
        low, high = answers(data, day, pool(quantiles))[0]["lags-long"].T
        inside += list((low < on(data, day).values) & (on(data, day).values < high))
    assert 0.7 < np.mean(inside) < 0.92
    cdf = answers(data, days[-1], pool(crps))[0]["lags-long"]
    assert grid[(cdf < 0.9).sum(axis=1)] == pytest.approx(high, abs=6)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        (SQUARE, {"holidays": "Atlantis"}, "Atlantis"),
        (SQUARE, {"holidays": "US-XX"}, "US-XX"),
        (SQUARE, {"families": ()}, "families"),
        (make_game("brier"), {}, "brier"),
    ],
)
def test_bad_options_are_refused(game, options, message):
    with pytest.raises(ConfigError, match=message):
        pool(game, **options)
