import doctest

from mixable_games import GAMES
from tests.needs import ROOT

PAGE = ROOT / "docs" / "games.md"


def test_the_examples_run_as_shown():
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert attempted and not failed


def test_every_game_is_described():
    text = PAGE.read_text(encoding="utf-8")
    assert [game.name for game in GAMES if f"| `{game.name}` |" not in text] == []
