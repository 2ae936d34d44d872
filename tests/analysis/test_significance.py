import numpy as np
import pytest
from scipy import stats

from mixable.analysis.significance import DieboldMariano


def rejections(draw, due, known, shift=0.0):
    random, test = np.random.default_rng(0), DieboldMariano(due, known)
    return np.mean([test.p_value(draw(random) + shift) < 0.05 for _ in range(500)])


def test_it_is_the_textbook_statistic():
    differences = np.random.default_rng(0).normal(0.3, 1, 64)
    centred = differences - differences.mean()
    covariances = [centred[lag:] @ centred[: 64 - lag] / 64 for lag in range(5)]
    variance = covariances[0] + 2 * sum((1 - lag / 5) * covariances[lag] for lag in range(1, 5))
    statistic = differences.mean() / np.sqrt(variance / 64) * np.sqrt(63 / 64)
    steps = np.arange(64)
    expected = 2 * stats.t.sf(abs(statistic), 63)
    assert DieboldMariano(steps, steps + 1).p_value(differences) == pytest.approx(expected)


def test_hours_that_share_a_day_do_not_make_chance_look_significant():
    def draw(random):
        return np.repeat(random.normal(size=100), 24) + random.normal(size=2400)

    due = np.repeat(np.arange(100), 24)
    assert 0.02 < rejections(draw, due, due + 1) < 0.09
    assert rejections(draw, due, due + 1, shift=0.4) > 0.9


def test_nor_do_forecasts_that_overlap():
    def draw(random):
        return np.convolve(random.normal(size=419), np.ones(20), "valid")

    assert rejections(draw, np.arange(400), np.arange(400) + 20) < 0.12


@pytest.mark.parametrize(
    ("differences", "expected"),
    [([0.0] * 20, 1), ([2.0] * 20, 0), ([1.0] * 5 + [np.nan] * 15, None), ([np.inf] * 20, None)],
)
def test_degenerate_differences(differences, expected):
    test = DieboldMariano(np.arange(20), np.arange(20))
    assert test.p_value(np.array(differences)) == expected
