"""Every first-party plugin passes the suite, and each check catches the fault that it is for."""

from datetime import UTC, datetime
from typing import ClassVar

import numpy as np
import pytest
from click.testing import CliRunner

from mixable.api import Aggregator, Feed, Game, Guarantee, Model, Outcome, Position, State
from mixable.cli.main import main
from mixable.sources.listing import list_plugins
from mixable.testing import checks
from mixable.testing.samples import interpreted
from mixable_games.square import Square


@pytest.fixture(autouse=True)
def uncompiled():
    """Compiling every rule would take minutes. The rules' own tests cover that."""
    with interpreted():
        yield


def failures(plugin):
    failed = set()
    for check in checks(plugin):
        try:
            check()
        except AssertionError:
            failed.add(check.test.__name__)
    return failed


@pytest.mark.parametrize("name", sorted({offer.name for offer in list_plugins()[0]}))
def test_first_party_plugins_conform(name):
    for check in checks(name):
        if "compiled" not in str(check):
            check()


def boastful(claim, factor):
    class Boastful(Square):
        examples = ({"low": 0, "high": 10},)

        def setup(self):
            super().setup()
            setattr(self, claim, getattr(self, claim) * factor)

    return Boastful


class Steep(Square):
    def gradient(self, forecast, outcome, out):
        out[0] = 3 * (forecast[0] - outcome[0])


class Concave(Square):
    def loss(self, forecast, outcome):
        return np.sqrt(forecast[0] - outcome[0])


class Rule(Aggregator):
    def predict(self, advice):
        self.mix(advice, advice.confidence)

    def mix(self, advice, weights):
        self.weights[:] = weights / weights.sum()
        self.forecast[:] = self.weights @ advice.forecasts


class Wakeful(Rule):
    def predict(self, advice):
        self.mix(advice, np.ones(len(self.weights)))


class Partial(Rule):
    def predict(self, advice):
        self.mix(advice, advice.confidence * (1 + np.arange(len(self.weights))))


class Overconfident(Rule):
    def guarantee(self):
        return Guarantee(np.zeros(len(self.experts)))


class Secretive(Rule):
    unused = State("experts")

    def setup(self):
        self.seen = [0]

    def predict(self, advice):
        super().predict(advice)
        self.seen[0] += 1
        self.forecast[0] *= 1 - 1 / (1 + self.seen[0])


class Last(Model):
    def learn_one(self, round, outcome):
        self.state["last"] = outcome

    def predict_one(self, round):
        return self.state.get("last")


class Sleeper(Last):
    def predict_one(self, round):
        return None


class Needy(Last):
    def predict_one(self, round):
        return round.features["temperature"]


class Restless(Last):
    def predict_one(self, round):
        self.state["asked"] = self.state.get("asked", 0) + 1
        return 1.0


class Forgetful(Last):
    def save(self):
        return {}


class Batchy(Last):
    def learn(self, outcomes):
        self.state["last"] = outcomes.values.mean()


class Gossip(Last):
    shared: ClassVar = {}

    def setup(self):
        self.state = self.shared


class Stubborn(Last):
    def revise(self, outcomes):
        int(outcomes.values[0])


class Days(Feed):
    order: tuple[int, ...] = (1, 2, 3)
    hasty: bool = False
    value: str | float = 1.0

    def read(self, position):
        for day in (day for day in self.order if day > (position or 0)):
            at = datetime(2020, 1, day, tzinfo=UTC)
            items = Outcome(series="s", target=at, value=self.value, at=at), Position(day)
            yield from reversed(items) if self.hasty else items


@pytest.mark.parametrize(
    ("plugin", "check"),
    [
        (boastful("mixable_eta", 1.05), "is_as_mixable_as_it_claims"),
        (boastful("exp_concave_eta", 1.3), "is_as_exp_concave_as_it_claims"),
        (boastful("spread", 0.95), "keeps_within_its_spread"),
        (Steep(), "is_convex_with_that_gradient_if_it_says_so"),
        (Concave(), "has_a_loss_for_all_that_it_accepts"),
        (Wakeful, "forecasts_and_gives_sleepers_no_weight"),
        (Wakeful, "takes_no_notice_of_experts_yet_to_come"),
        (Partial, "treats_experts_alike_whatever_their_names"),
        (Overconfident, "keeps_the_bound_that_it_reports"),
        (Secretive, "resumes_from_saved_state"),
        (Sleeper, "forecasts_once_it_has_a_history"),
        (Needy, "answers_or_sleeps_with_no_history_or_no_features"),
        (Restless, "learns_nothing_from_being_asked"),
        (Forgetful, "resumes_from_saved_state"),
        (Batchy, "learns_the_same_however_outcomes_are_split"),
        (Gossip, "keeps_each_series_apart"),
        (Stubborn, "takes_revisions_and_withdrawals"),
        (Days(value="high"), "yields_records_that_can_be_used"),
        (Days(order=(2, 1, 3)), "yields_in_order_of_time"),
        (Days(hasty=True), "loses_nothing_when_it_resumes"),
    ],
)
def test_a_fault_fails_its_check(plugin, check):
    (found,) = (each for each in checks(plugin) if each.test.__name__ == check)
    with pytest.raises(AssertionError):
        found()


@pytest.mark.parametrize("plugin", [Rule, Last, Days])
def test_the_plugins_that_those_faults_were_put_into_pass(plugin):
    assert not failures(plugin)


class Unweighted(Rule):
    def predict(self, advice):
        self.forecast[:] = advice.forecasts[0]


class Returning(Rule):
    def predict(self, advice):
        self.weights[:] = advice.confidence / advice.confidence.sum()
        return self.weights @ advice.forecasts


class Unreturning(Rule):
    def learn(self, advice, outcome):
        pass


class Unindexed(Game):
    def loss(self, forecast, outcome):
        return (forecast - outcome) ** 2


class Root(Game):
    def loss(self, forecast, outcome):
        return abs(forecast[0] - outcome[0]) ** 0.5


class Listing(Feed):
    async def read(self, position):
        return []


class Busy(Days):
    every = "0s"


class Singular(Model):
    def predict_one(self, round):
        return self.solve()

    def solve(self):
        return np.linalg.solve(np.zeros((1, 1)), np.ones(1))


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("mixable.api:Model", "it must define the method `predict_one`"),
        ("mixable.api:Feed", "it must define the method `read`"),
        ("mixable.api:Game", "it must define the method `loss`"),
        ("mixable.api:Aggregator", "it must define the method `predict`"),
        (f"{__name__}:Unweighted", "must write into `self.weights[:]`"),
        (f"{__name__}:Returning", "must write into `self.forecast[:]`"),
        (f"{__name__}:Unreturning", "`learn` must return True"),
        (f"{__name__}:Unindexed", "`loss` must return one number"),
        (f"{__name__}:Root", "`convex = True` (the default) does not hold"),
        (f"{__name__}:Listing", "`read` must be a generator"),
        (f"{__name__}:Busy", "every: it must be above 0"),
        (
            f"{__name__}:Singular",
            f"({__file__}, line {Singular.solve.__code__.co_firstlineno + 1}; raised in ",
        ),
    ],
    ids=lambda text: text.rpartition(":")[2] if ":" in text else "",
)
def test_a_beginners_slip_is_named(path, words):
    result = CliRunner().invoke(main, ["check", path])
    assert result.exit_code == 1 and words in result.output


def test_the_command_says_what_failed():
    arguments = ["check", "seasonal-naive", "--option"]
    passed, failed = (CliRunner().invoke(main, [*arguments, o]) for o in ("period=2d", "period=3"))
    assert passed.exit_code == 0 and "All 7 checks passed" in passed.output
    assert failed.exit_code == 1 and 'a duration such as "7d"' in failed.output
    unknown = CliRunner().invoke(main, ["check", "sqare"])
    assert unknown.exit_code == 1 and "did you mean 'square'" in unknown.output
