import json
import re
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

import mixable
from mixable.cli.backtest import backtest
from mixable.cli.main import main
from mixable.report.charts import CHARTS
from tests.analysis.histories import day_ahead, waves
from tests.needs import ROOT, public_data

PAGE = (ROOT / "docs" / "backtest.md").read_text(encoding="utf-8")
PANELS = ["france_65", "price_de", "price_np"]
PANELS += [f"demand_{grid}" for grid in ("ciso", "erco", "isne", "spain", "victoria")]


def blocks(language, page=PAGE):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def run(*arguments, code=0):
    done = CliRunner().invoke(main, ["backtest", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done.stderr if code else done.stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waves()[:20].to_csv("history.csv", index=False)
    waves()[20:].to_csv("today.csv", index=False)
    return tmp_path


def test_the_table_has_mixable_the_mean_each_expert_and_the_oracles():
    waves().to_csv("all.csv", index=False)
    rows = [re.split(r"\s{2,}", line) for line in run("all.csv").splitlines()]
    cells = {row[0]: row[1:] for row in rows if len(row) > 3}
    oracles = [f"best {name}" for name in ("expert", "convex", "linear", "shifting")]
    assert list(cells) == ["", "mixable", "plain mean", "a", "b", "c", *oracles]
    assert cells[""] == ["coverage", "RMSE", "MAE", "MAPE", "gain", "p", "regret", "bound"]
    assert cells["c"][:4] == ["100%", "5.000", "5.000", "5.00%"]
    assert "best convex" not in run("all.csv", "--no-oracles")


def test_json_is_the_summary_and_nothing_else():
    summary = json.loads(run("history.csv", "--json", "--switches", 2, "--report", "r.html"))
    assert summary == mixable.backtest("history.csv").summary(switches=2)
    assert {"rmse", "mae", "rounds", "scored"} <= summary.keys()
    assert all(f"`{key}`" in PAGE for key in summary)


def test_a_daily_job_gives_the_forecasts_of_one_run_even_if_it_is_repeated():
    table = day_ahead(days=8, series=("north", "south"))
    whole = mixable.backtest(table, aggregator="ml-poly").frame
    for count, today in enumerate(sorted(set(table.cutoff))):
        rows = table[table.cutoff.between(today - pd.Timedelta(days=3), today)]
        rows.assign(y=rows.y.where(rows.ds <= today)).to_parquet("rows.parquet")
        options = ["--start", "state"] if count else ["--aggregator", "ml-poly"]
        for _ in range(2):
            run("rows.parquet", *options, "--save", "state", "--out", "out.parquet", "--no-oracles")
            issued = pd.read_parquet("out.parquet").mixable
            assert issued.tolist() == whole.mixable[rows.index].tolist()


def test_options_override_the_configuration_but_keep_its_settings_for_the_same_plugin(folder):
    (folder / "c.toml").write_text(
        '[game]\nname = "absolute"\n[aggregator]\nname = "ml-poly"\ndiscount = 0.9'
    )
    options = "history.csv", "--config", "c.toml", "--json", "--aggregator", "ml-poly, boa"
    summary = json.loads(run(*options, "--game", "square"))
    assert summary["aggregator"] == {"name": "ml-poly", "discount": 0.9}
    assert (summary["game"], list(summary["rivals"])) == ({"name": "square"}, ["boa"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "nowhere/r.html"], "--report: there is no folder nowhere"),
        (["--report", "history.csv"], "--report: history.csv is FILE too"),
        (["--out", "x.csv", "--save", "x.csv"], "--save: x.csv is --out too"),
        (["--out", "today.csv", "--outcomes", "today.csv"], "today.csv is --outcomes too"),
        (["--out", "x.doc"], "end the name with .csv"),
        (["--start", "absent"], "absent: cannot read the state"),
        (["--aggregator", "ml-pol"], "did you mean 'ml-poly'"),
        (["--out", "x.csv", "--report", "r.html", "--report-series", "x"], "no series 'x'"),
        (["--out", "x.csv", "--save", "."], "--save: . is a folder"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(options, message, folder):
    assert message in run("history.csv", *options, code=1)
    assert {path.name for path in folder.iterdir()} == {"history.csv", "today.csv"}


def test_the_manuals_examples_run(folder):
    for line in "".join(blocks("sh")).splitlines():
        run(*shlex.split(line)[2:])
    assert len(pd.read_csv("merged.csv")) == 10
    opera = (ROOT / "docs" / "from-opera.md").read_text(encoding="utf-8")
    for page in (PAGE, opera):
        exec("".join(blocks("python", page)), {})
    assert (folder / "weights.png").stat().st_size > 1000


def test_the_manual_names_every_chart_and_option():
    tables = (ROOT / "docs" / "tables.md").read_text(encoding="utf-8")
    flags = {flag for option in backtest.params for flag in option.opts if flag != "file"}
    assert flags <= set(re.findall(r"--[a-z-]+", PAGE + tables))
    assert all(f"`{name}`" in PAGE for name in CHARTS)


def reported(folder, *arguments):
    summary = json.loads(run(*arguments, "--report", "r.html", "--json"))
    assert (folder / "r.html").stat().st_size < 5_000_000
    assert (folder / "r.html").read_text(encoding="utf-8").count("<figure") >= 8
    return summary


@pytest.mark.parametrize("panel", PANELS)
def test_every_public_panel_gets_a_report_with_no_option(panel, folder):
    summary = reported(folder, public_data(f"panels/{panel}.csv.gz"))
    baselines = pd.read_csv(public_data("panels/baselines.csv"), index_col=0).loc[panel]
    assert summary["plain_mean"]["rmse"] == pytest.approx(baselines.mean_rmse, rel=1e-3)
    oracles = summary["oracles"]
    assert oracles["expert"]["rmse"] == pytest.approx(baselines.best_expert_rmse, rel=1e-3)
    assert oracles["convex"]["rmse"] < min(oracles["expert"]["rmse"], summary["plain_mean"]["rmse"])


def test_bookmakers_odds_get_a_report(folder):
    table = blocks("toml", (ROOT / "docs" / "tables.md").read_text(encoding="utf-8"))[0]
    (folder / "c.toml").write_text(f'[game]\nname = "brier"\nodds = "plain"\n{table}')
    path = public_data("other/football_england_2005_2009.csv.gz")
    summary = reported(folder, path, "--config", "c.toml")
    assert summary["loss"] == pytest.approx(summary["plain_mean"]["loss"], rel=0.01)


def test_a_forecast_hub_gets_a_report(folder):
    table = blocks("toml", (ROOT / "docs" / "tables.md").read_text(encoding="utf-8"))[1]
    (folder / "c.toml").write_text(table)
    truth = public_data("other/flusight_truth_vintages_2023_24.csv.gz")
    path = public_data("other/flusight_2023_24_quantiles.csv.gz")
    summary = reported(folder, path, "--config", "c.toml", "--game", "pinball", "--outcomes", truth)
    assert summary["series"] == 3 and 0.8 < summary["intervals"]["90"]["coverage"] < 1


def test_ml_poly_matches_operas_mlpol_on_its_own_example():
    result = mixable.backtest(public_data("panels/france_65.csv.gz"), aggregator="ml-poly")
    assert result.summary(oracles=False)["rmse"] == pytest.approx(1056.946, abs=1e-3)
