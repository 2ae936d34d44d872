"""From the smallest tables to the largest, as multiples of River's rounds per second."""

from tests.benchmarks.timing import (
    as_rows,
    backtest_job,
    make_table,
    mixer_job,
    print_header,
    print_row,
    rates,
    river_job,
)

# Rounds, experts and series.
SIZES = [
    *((rounds, 10, 1) for rounds in (30, 1_000, 100_000, 10_000_000)),
    *((100_000, experts, 1) for experts in (2, 30, 100, 1_000)),
    *((3_000_000, 10, series) for series in (100, 100_000)),
]
MOST_FOR_AUTO = 100_000


def main():
    ml_poly = "`backtest`", "With delays and sleepers", "`Mixer`"
    print_header("Rounds", "Experts", "Series", *ml_poly, "`backtest`, `auto`")
    for rounds, experts, series in SIZES:
        rows = as_rows(make_table(min(rounds // series, 100_000), experts))
        jobs = {
            "river": river_job(rows),
            "plain": backtest_job(make_table(rounds, experts, series), "ml-poly"),
            "messy": backtest_job(make_table(rounds, experts, series, messy=True), "ml-poly"),
            "mixer": mixer_job(rows, "ml-poly"),
        }
        if rounds <= MOST_FOR_AUTO:
            jobs["auto"] = backtest_job(make_table(rounds, experts, series), "auto")
        river, *ours = rates(jobs, turns=3).values()
        blank = [""] * ("auto" not in jobs)
        print_row(rounds, experts, series, *(rate / river for rate in ours), *blank)
