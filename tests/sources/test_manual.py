"""The examples on the pages about plugins and about the models that are built in."""

import doctest
import re
import tomllib

import numpy as np
import pytest

import mixable
from mixable.testing import check, checks
from tests.needs import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def history(**columns):
    hours = np.arange(24 * 25)
    warmth = 10 + 5 * np.sin(hours / 30)
    return {
        "ds": np.datetime64("2021-01-04T00:00", "us") + hours.astype("timedelta64[h]"),
        "y": 70_000 - 900 * warmth,
        "feature:temperature": warmth,
        **columns,
    }


@pytest.mark.parametrize("name", ["PerDegree", "Meter", "Quartic", "Winners"])
def test_the_example_classes_conform(name, tmp_path, monkeypatch):
    (code,) = (code for code in blocks("plugins.md", "python") if f"class {name}(" in code)
    (tmp_path / f"example_{name}.py").write_text(code)
    (tmp_path / "readings").write_text("2020-01-01T10:00Z 5\n2020-01-01T11:00Z 6\n")
    monkeypatch.syspath_prepend(tmp_path)
    options = {"path": str(tmp_path / "readings")} if name == "Meter" else {}
    check({"name": f"example_{name}:{name}", **options})


def test_the_example_function_conforms_under_its_own_name(tmp_path, monkeypatch):
    (code,) = (code for code in blocks("plugins.md", "python") if "def rule_of_thumb" in code)
    (tmp_path / "example_function.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    spec = {"name": "example_function:rule_of_thumb", "slope": -900}
    check(spec)
    assert str(checks(spec)[0]).startswith("expert rule_of_thumb(slope=-900) ")


def test_the_example_configuration_runs_its_function(tmp_path, monkeypatch):
    (code,) = (code for code in blocks("plugins.md", "python") if "def rule_of_thumb" in code)
    (tmp_path / "my_models.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    models = tomllib.loads(blocks("plugins.md", "toml")[0])["experts"]
    table = history(unique_id=["de-north"] * 600)
    result = mixable.backtest(table, models=models, aggregator="ml-poly", gate="10:00")
    assert result.experts == ("rule_of_thumb", "yesterday")
    assert result.regret()["rule_of_thumb"].mean_loss == pytest.approx(0)


def test_every_model_of_the_example_pool_forecasts():
    models = tomllib.loads(blocks("experts.md", "toml")[0])["experts"]
    result = mixable.backtest(history(), models=models, aggregator="ml-poly", gate="10:00")
    assert not result.table.remarks
    awake = {name.partition("/")[0] for name, found in result.regret().items() if found.rounds}
    assert awake == {model["name"] for model in models}


def test_the_river_session_prints_what_it_shows():
    failed, tried = doctest.testfile(str(ROOT / "docs/experts.md"), module_relative=False)
    assert tried and not failed
