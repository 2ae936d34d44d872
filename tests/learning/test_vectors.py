"""Worked cases and counterexamples, through `Mixer`."""

import json
import math

import pytest

from mixable import Mixer
from tests.needs import ROOT

CASES = {
    case["id"]: case for case in json.loads((ROOT / "tests/vectors.json").read_text())["cases"]
}
OURS = [name for name, case in CASES.items() if case["config"]["rule"] in ("aa", "ewa", "ml_poly")]
UNIT_SQUARE = {"name": "square", "low": 0, "high": 1}


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def named(values):
    return {f"e{index}": value for index, value in enumerate(values)}


def mixer_for(config):
    game, rule = {"name": config["game"]}, {"name": config["rule"].replace("_", "-")}
    if "prior" in config:
        rule["priors"] = named(config["prior"])
        if config["game"] in ("square", "absolute"):
            game["low"], game["high"] = config.get("range", (0, 1))
    if "grid" in config:
        game["grid"] = config["grid"]
    options = {
        "share": "share",
        "charge": "charge",
        "packs": "packs",
        "delay": "delays",
        "D": "max_delay",
    }
    return Mixer(game, rule | {ours: config[key] for key, ours in options.items() if key in config})


def check_round(mixer, target, expected):
    merged = mixer.explain(target)
    assert merged.value == close(expected["forecast"])
    weights = [merged.weights.get(name, 0.0) for name in named(expected["x"])]
    assert weights == close(expected["weights"])


def play_rounds(mixer, rounds):
    for number, round_ in enumerate(rounds):
        items = {f"{number}.{k}": item for k, item in enumerate(round_.get("items", [round_]))}
        if "join" in round_:
            mixer.join(f"e{len(round_['items'][0]['x']) - 1}", round_["join"])
        if "leave" in round_:
            mixer.leave(f"e{round_['leave']}")
        mixer.predict_pack(
            {target: named(item["x"]) for target, item in items.items()},
            confidence={target: named(item.get("c", ())) for target, item in items.items()},
            discount=round_.get("discount", 1.0),
        )
        for target, item in items.items():
            check_round(mixer, target, item)
            before = mixer.regret()
            mixer.learn(item["y"], target)
            after = mixer.regret()
            if "loss" in item:
                total = after.mean_loss * after.scored - (before.mean_loss or 0) * before.scored
                assert total == close(item["loss"])


def play_events(mixer, events):
    for event in events:
        if "open" in event:
            mixer.predict(named(event["x"]), event["open"])
            check_round(mixer, event["open"], event)
        else:
            mixer.learn(event["y"], event["settle"])


@pytest.mark.parametrize("name", OURS)
def test_worked_case(name):
    case = CASES[name]
    mixer = mixer_for(case["config"])
    if "events" in case:
        play_events(mixer, case["events"])
    else:
        play_rounds(mixer, case["rounds"])
    final, report = case["final"], mixer.regret()
    assert report.factor == close(case["config"].get("C", 1))
    if "R" in final:
        ((rule, _),) = mixer._book.learner.rules()
        assert (rule.regret.tolist(), rule.squares.tolist()) == (
            close(final["R"]),
            close(final["V"]),
        )
        return
    expected = named(zip(final["regret"], final["bound"], strict=True))
    assert {name: (entry.regret, entry.bound) for name, entry in report.items()} == {
        name: (close(float(regret)), close(bound))
        for name, (regret, bound) in expected.items()
        if regret is not None
    }


def worst(mixer):
    return max(mixer.regret().values(), key=lambda entry: entry.regret)


def delayed_blocks(rounds, **options):
    """The largest regret along the way, and the last, with every outcome 48 rounds late."""
    mixer = Mixer(UNIT_SQUARE, {"name": "aa", **options})
    outcomes = [1.0 if t < 48 else float((t - 48) // 96 % 2) for t in range(rounds)]
    largest = 0.0
    for t in range(rounds + 48):
        if t >= 48:
            mixer.learn(outcomes[t - 48], t - 48)
            largest = max(largest, worst(mixer).regret) if t % 8 == 7 else largest
        if t < rounds:
            mixer.predict({"never": 0.0, "always": 1.0}, t)
    return largest, worst(mixer)


@pytest.mark.parametrize(("rounds", "regret"), [(960, 430.0), (1920, 894.9)])
def test_eager_updates_under_delay_lose_without_limit(rounds, regret):
    _, last = delayed_blocks(rounds, delays="eager")
    assert (round(last.regret, 1), last.bound) == (regret, None)


@pytest.mark.parametrize(
    ("options", "bound"), [({}, 16.6), ({"delays": "damped", "max_delay": 48}, 44.7)]
)
def test_pooled_and_damped_updates_keep_their_bounds_there(options, bound):
    largest, last = delayed_blocks(960, **options)
    assert largest <= 12.0 + 1e-9
    assert round(last.bound, 1) == bound


def play_packs(packs, mode):
    """The mixer, and its plain total regret to the better expert."""
    mixer = Mixer(UNIT_SQUARE, {"name": "aa", "packs": mode})
    for number, (size, outcome) in enumerate(packs):
        targets = [f"{number}.{k}" for k in range(size)]
        mixer.predict_pack(dict.fromkeys(targets, {"never": 0.0, "always": 1.0}))  # noqa: RUF024
        for target in targets:
            mixer.learn(outcome, target)
    report = mixer.regret()
    return mixer, report.scored * (report.mean_loss - min(e.mean_loss for e in report.values()))


@pytest.mark.parametrize(("pairs", "regret"), [(50, 308.0), (100, 616.0)])
def test_averaging_packs_bounds_the_means_but_not_the_total(pairs, regret):
    mixer, total = play_packs([(1, 0.0), (10, 1.0)] * pairs, "current")
    assert round(total, 1) == regret
    assert worst(mixer).regret <= worst(mixer).bound == close(math.log(2) / 2)


def test_a_growing_pack_rescales_the_weights_before_it_is_predicted():
    mixer, total = play_packs([(1, 0.0)] * 3 + [(100, 1.0)], "incremental")
    assert (round(total, 1), round(worst(mixer).bound, 1)) == (23.4, 34.7)
    # The weights from before the rescaling would have lost far more.
    stale, _ = play_packs([(1, 0.0)] * 3, "incremental")
    forecast = stale.predict({"never": 0.0, "always": 1.0}, "next")
    early = stale.regret()
    assert round(3 * early.mean_loss - 3 + 100 * (1 - forecast) ** 2, 1) == 96.4
