"""The examples of docs/auto.md."""

import re
import tomllib

import numpy as np

from mixable_aggregators.stacking import AGGREGATORS
from tests.needs import ROOT
from tests.plugins.stacking.simulated import grid, merged

PAGE = (ROOT / "docs" / "auto.md").read_text(encoding="utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_python_example_runs():
    exec(example("python"), {})


def test_the_stack_on_the_page_is_auto():
    frame, stack = grid(20), tomllib.loads(example("toml"))["aggregator"]
    np.testing.assert_array_equal(merged(frame, stack), merged(frame))


def test_every_rule_and_option_is_on_the_page():
    for rule in AGGREGATORS:
        options = set(rule.__struct_fields__) - set(rule().protocol())
        for word in (rule.name, *options):
            assert re.search(rf"`{word}\b", PAGE), word
