"""The tables of docs/electricity.md: python -m tests.benchmarks.electricity [points] [crps]"""

import sys

from tests.plugins.electricity import grids

GATES = ("24:00", "10:00")


def points():
    print("| Series | Gate | Operator | `mixable` | Gain | In 90% intervals |\n" + "|---" * 6 + "|")
    for name in ("Texas", "Spain", "New England"):
        for gate in GATES:
            result = grids.backtest(name, gate, aggregator={"name": "auto", "intervals": [0.9]})
            operator, merged = grids.rmse(result, "operator", "mixable")
            print(
                f"| {name} | {gate} | {operator:.0f} | {merged:.0f} | {1 - merged / operator:.1%} "
                f"| {grids.coverage(result):.1%} |",
                flush=True,
            )


def crps():
    print(
        "| Confidence | Rule | CRPS | All-year expert | Largest regret | Bound |\n"
        + "|---" * 6
        + "|"
    )
    for label, ramps in (("smooth", {}), ("sharp", grids.SHARP)):
        both = grids.specialists(ramps, ["aa", "auto"])
        for rule, result in (("aa", both), *both.rivals.items()):
            merged, all_year = grids.mean_crps(result)
            worst = max(result.regret().values(), key=lambda expert: expert.regret)
            print(
                f"| {label} | `{rule}` | {merged:.2f} | {all_year:.2f} "
                f"| {worst.regret:,.0f} | {worst.bound:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    for table in (points, crps):
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            table()
