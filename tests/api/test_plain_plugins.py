"""Plugins in plain numpy run through the same engine as compiled ones."""

import os
import subprocess
import sys

import numpy as np
import pytest

import mixable
from mixable.api import Aggregator, Game, State


class PlainSquare(Game):
    def loss(self, forecast, outcome):
        return (forecast[0] - outcome[0]) ** 2


class FollowTheLeader(Aggregator):
    totals = State("experts")

    def predict(self, advice):
        leader = np.argmin(np.where(advice.confidence > 0, self.totals, np.inf))
        self.weights[leader] = 1.0
        self.forecast[:] = advice.forecasts[leader]

    def learn(self, advice, outcome):
        losses = np.empty(len(self.totals))
        self.game.losses(advice.forecasts, outcome, losses)
        self.totals[:] += advice.confidence * losses
        return True


class Broken(Aggregator):
    def predict(self, advice):
        self.forecast[:] = np.nan


def table():
    steps = np.arange(30)
    y = 100 + 10 * np.sin(steps)
    return {"ds": steps, "y": y, "far": y + 5, "near": y - 2 + np.sin(2 * steps)}


def test_a_game_needs_only_its_loss():
    plain = mixable.backtest(table(), game=PlainSquare(), aggregator="ml-poly")
    compiled = mixable.backtest(table(), aggregator="ml-poly")
    assert (plain.replay.program.compiled, compiled.replay.program.compiled) == (False, True)
    np.testing.assert_allclose(plain.merged, compiled.merged, rtol=1e-7)


def test_an_aggregator_keeps_its_state_by_name_across_joins_and_saves(tmp_path):
    mixer = mixable.Mixer(aggregator=FollowTheLeader())
    mixer.predict({"x": 1.0, "z": 5.0}, 0)
    mixer.learn(4.0, 0)
    mixer.save(tmp_path / "state")
    with pytest.raises(mixable.ConfigError, match="FollowTheLeader"):
        mixable.Mixer.load(tmp_path / "state")
    mixer = mixable.Mixer.load(tmp_path / "state", aggregator=FollowTheLeader())
    assert mixer.predict({"a": 0.0, "x": 1.0, "z": 5.0}, 1) == 0.0
    mixer.learn(4.0, 1)
    assert mixer.predict({"a": 0.0, "x": 1.0, "z": 5.0}, 2) == 5.0
    assert mixer.regret().verdict() == "no guarantee: this rule states no bound"


def test_a_rule_that_gives_nan_is_replaced_by_the_mean_and_reported():
    mixer = mixable.Mixer(aggregator=Broken())
    assert mixer.predict({"a": 1.0, "b": 3.0}, 0) == 2.0
    assert "not finite" in mixer.regret().verdict()


PLUGIN = """
from mixable.api import Game, kernel
from penalty import penalty

class Custom(Game):
    @kernel
    def loss(self, forecast, outcome):
        return penalty(forecast[0] - outcome[0])
"""
SCRIPT = """
import custom, mixable, pathlib
# As when the package is upgraded under a running process.
source = pathlib.Path("penalty.py")
source.write_text(source.read_text().replace("abs(error)", "error**2"))
mixer = mixable.Mixer(custom.Custom(), "ml-poly")
mixer.predict({"a": 3.0}, 0)
mixer.learn(1.0, 0)
print(mixer._book.learner.program.compiled, mixer.regret().mean_loss)
"""


def test_editing_a_helper_in_another_file_is_not_hidden_by_the_cache(tmp_path):
    (tmp_path / "custom.py").write_text(PLUGIN)
    source = "from mixable.api import helper\n@helper\ndef penalty(error): return abs(error)\n"
    (tmp_path / "penalty.py").write_text(source)
    for loss in (2.0, 4.0):
        output = subprocess.check_output(
            [sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, text=True
        )
        assert output.split() == ["True", str(loss)]


def test_a_read_only_installation_compiles_once_and_says_so(tmp_path):
    (tmp_path / "custom.py").write_text(PLUGIN)
    source = "from mixable.api import helper\n@helper\ndef penalty(error): return error**2\n"
    (tmp_path / "penalty.py").write_text(source)
    # Permissions would not stop root, but a file in the folder's place does.
    (tmp_path / "__pycache__").touch()
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    for announcements in (1, 0):
        done = subprocess.run(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True
        )
        assert done.stdout.split() == [b"True", b"4.0"]
        assert done.stderr.count(b"Compiling") == announcements


def test_a_class_in_place_of_its_object_is_refused():
    with pytest.raises(mixable.ConfigError, match="is a class; call it"):
        mixable.Mixer(game=PlainSquare)
