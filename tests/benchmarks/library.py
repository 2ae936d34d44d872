"""`backtest` and `Mixer` beside River's EWARegressor, and beside their targets."""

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

ROUNDS = 1_000_000
UNIT = {"name": "square", "low": 0, "high": 1}
RIVER, PLAIN = "River", "`backtest`, `ml-poly`"


def cases(experts):
    """Each job, what it is compared with, and its targets at 10 and at 100 experts."""
    table = make_table(ROUNDS, experts)
    many, messy = make_table(ROUNDS, experts, 10_000), make_table(ROUNDS, experts, messy=True)
    rows = as_rows(table)
    return {
        RIVER: (river_job(rows), RIVER, ("", "")),
        PLAIN: (backtest_job(table, "ml-poly"), RIVER, (50, 100)),
        "The same, from pandas": (backtest_job(table.to_pandas(), "ml-poly"), RIVER, (50, 100)),
        "The same as 10,000 series": (backtest_job(many, "ml-poly"), PLAIN, (0.5, 0.5)),
        "The same with delays and sleepers": (backtest_job(messy, "ml-poly"), PLAIN, (0.5, 0.5)),
        "`backtest`, `aa`": (backtest_job(table, "aa", UNIT), RIVER, (20, 40)),
        "`backtest`, `auto`": (backtest_job(table[: len(rows) * 5], "auto"), RIVER, (0.4, "")),
        "`Mixer`, `ml-poly`": (mixer_job(rows, "ml-poly"), RIVER, (2, 5)),
        "`Mixer`, `auto`": (mixer_job(rows, "auto"), RIVER, ("", "")),
    }


def main():
    print_header("Interface", "Experts", "Rounds per second", "Against", "Times", "Target")
    for column, experts in enumerate((10, 100)):
        jobs = cases(experts)
        found = rates({name: job for name, (job, *_) in jobs.items()})
        for name, (_, peer, targets) in jobs.items():
            print_row(name, experts, found[name], peer, found[name] / found[peer], targets[column])
