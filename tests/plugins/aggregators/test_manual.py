"""The page on rules keeps up with the rules."""

import doctest

from mixable_aggregators import AGGREGATORS
from tests.needs import ROOT

PAGE = ROOT / "docs/rules.md"


def test_the_example_prints_what_it_shows():
    failed, tried = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (failed, tried > 0) == (0, True)


def test_every_rule_and_option_is_named():
    words = {word for rule in AGGREGATORS for word in (rule.name, *rule.__struct_fields__)}
    text = PAGE.read_text(encoding="utf-8")
    assert {word for word in words if f"`{word}`" not in text} == set()
