"""When rounds close, and what repeats, revisions and bad records do."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixable import ConfigError, StateError
from mixable.learning.regret import regret_report
from mixable.rounds.partition import Partition
from mixable.times import DAY, HOUR, MINUTE, SECOND, instant_text
from tests.rounds.harness import NOON, Service

GATE, TOMORROW = "2024-03-01T18:00:00Z", "2024-03-02T08:00:00Z"


def values(service):
    return [record["value"] for record in service.merged]


def test_experts_who_answer_hours_apart_all_count_and_the_round_closes_at_its_cutoff():
    service = Service()
    service.forecast("early", TOMORROW, 10, cutoff=GATE)
    service.idle(5 * HOUR)
    service.restart()
    service.forecast("slow", "2024-03-02T09:00:00+01:00", 20, cutoff="2024-03-01 18:00")
    service.idle(HOUR)
    assert service.merged == []
    service.idle(1)
    weights = {"early": 0.5, "slow": 0.5}
    assert service.merged == [
        {
            "series": "grid",
            "target": TOMORROW,
            "cutoff": GATE,
            "value": 15,
            "weights": weights,
            "at": GATE,
        }
    ]


@pytest.mark.parametrize("cutoff", [None, "2024-03-01T11:00:00Z"])
def test_with_no_cutoff_ahead_a_round_closes_after_the_wait(cutoff):
    service = Service()
    service.forecast("a", TOMORROW, 10, cutoff=cutoff)
    service.idle(29 * SECOND)
    service.forecast("b", TOMORROW, 20, cutoff=cutoff)
    service.idle(2 * SECOND)
    service.forecast("late", TOMORROW, 90, cutoff=cutoff)
    service.idle(MINUTE)
    assert values(service) == [15]
    assert (service.partition.counts["late"], service.rejected) == (1, [])


def test_a_forecast_stamped_like_the_last_is_late_once_their_round_has_closed():
    service = Service()
    for expert in "ab":
        service.forecast(expert, TOMORROW, 10, cutoff=GATE)
    service.partition.advance(NOON + DAY)
    service.forecast("c", TOMORROW, 90, cutoff=GATE)
    assert (values(service), service.partition.counts["late"]) == ([10], 1)


def test_a_newer_forecast_replaces_the_older_and_null_takes_it_back():
    service = Service()
    for expert, value in [("a", 10), ("b", 20), ("c", 90), ("a", 30), ("a", 30), ("c", None)]:
        service.forecast(expert, 1, value)
    service.idle(MINUTE)
    assert (values(service), service.partition.counts["repeated"]) == ([25], 1)


def test_confidence_scales_an_experts_weight():
    service = Service()
    service.forecast("sure", 1, 10)
    service.forecast("unsure", 1, 20, confidence=0.25)
    service.forecast("asleep", 1, 99, confidence=0)
    service.idle(MINUTE)
    assert service.merged[0]["weights"] == {"sure": 0.8, "unsure": 0.2}


def test_a_round_closes_early_once_the_listed_experts_have_answered():
    service = Service(experts=("a", "b"))
    service.forecast("a", TOMORROW, 10, cutoff=GATE)
    service.idle(MINUTE)
    assert service.merged == []
    service.forecast("b", TOMORROW, 20, cutoff=GATE)
    service.idle(1)
    assert values(service) == [15]


def test_a_forecast_with_no_cutoff_joins_the_next_open_round():
    service = Service()
    service.forecast("a", TOMORROW, 30, cutoff="2024-03-02T06:00:00Z")
    service.forecast("a", TOMORROW, 10, cutoff=GATE)
    service.forecast("b", TOMORROW, 20)
    service.idle(DAY)
    assert values(service) == [15, 30]


def test_an_outcome_closes_its_rounds_unseen_and_later_forecasts_do_not_count():
    service = Service()
    for cutoff in (GATE, "2024-03-02T06:00:00Z"):
        service.forecast("a", TOMORROW, 10, cutoff=cutoff)
        service.forecast("b", TOMORROW, 20, cutoff=cutoff)
    service.outcome(TOMORROW, 20)
    service.outcome("2024-03-02T09:00:00Z", 20)
    service.forecast("cheat", TOMORROW, 20, cutoff="2024-03-02T07:00:00Z")
    service.forecast("cheat", "2024-03-02T09:00:00Z", 20)
    service.idle(DAY)
    assert (values(service), regret_report(service.book.learner).scored) == ([15, 15], 2)


def test_a_whole_day_fits_in_one_record():
    service = Service()
    service.send("forecasts", expert="a", targets=[1, 2, 3], values=[10, None, 30])
    service.send("forecasts", expert="b", targets=[1, 2], values=[20, 20], confidence=[1, 0.5])
    service.idle(MINUTE)
    assert values(service) == [15, 20, 30]


def test_a_backfilled_series_keeps_its_own_clock_beside_a_live_one():
    service = Service()
    old = {"series": "old", "cutoff": "2016-07-01T10:00:00Z"}
    service.forecast("a", "2016-07-02", 10, at="2016-07-01T08:00:00Z", **old)
    service.forecast("a", TOMORROW, 5)
    service.idle(MINUTE)
    service.forecast("b", "2016-07-02", 20, at="2016-07-01T09:59:00Z", **old)
    assert values(service) == [5]
    service.idle(MINUTE + 1)
    assert values(service) == [5, 15]


def test_a_straggler_with_an_old_time_does_not_hold_a_live_gate_back():
    service = Service()
    service.forecast("a", TOMORROW, 10, cutoff=GATE)
    service.now += 5 * HOUR
    service.outcome("2024-02-28T08:00:00Z", 1, at="2024-02-28T09:00:00Z")
    service.idle(HOUR + 1)
    assert values(service) == [10]


def played(*outcomes):
    service = Service({"name": "square", "low": 0, "high": 30}, "aa")
    service.forecast("a", 1, 10)
    service.forecast("b", 1, 20)
    service.idle(MINUTE)
    for fields in outcomes:
        service.send("outcomes", target=1, **fields)
        service.restart()
    assert len(service.merged) == 1
    report = regret_report(service.book.learner)
    return pytest.approx([*service.book.weights().values(), report["a"].regret, report.scored])


def test_repeats_revisions_and_withdrawals_leave_what_the_last_word_alone_would():
    twelve, withdrawn = {"value": 12}, {"withdrawn": True}
    assert played(twelve).expected != played()
    assert played(twelve, twelve, {"value": None}).expected == played(twelve)
    assert played({"value": 19}, twelve).expected == played(twelve)
    assert played(twelve, withdrawn).expected == played()
    assert played({"value": 19}, withdrawn, twelve).expected == played(twelve)


def test_an_expired_round_takes_no_outcome_and_is_never_published_again():
    service = Service()
    service.forecast("a", TOMORROW, 10)
    service.idle(31 * DAY)
    service.restart()
    service.outcome(TOMORROW, 12)
    service.forecast("a", TOMORROW, 10)
    service.idle(DAY)
    assert (values(service), service.reasons) == ([10], ["expired", "expired"])
    assert regret_report(service.book.learner).counts["expired"] == 1


def test_an_expert_in_shadow_is_scored_with_no_weight_until_it_is_let_in():
    service = Service(shadow=("new",))

    def play(target):
        service.forecast("old", target, 10)
        service.forecast("new", target, 20)
        service.outcome(target, 21)
        return regret_report(service.book.learner)

    service.forecast("new", 0, 20)
    service.idle(MINUTE)
    trial = play(1)["new"]
    assert (trial.regret, trial.bound, trial.mean_loss, trial.shadow) == (120, None, 1, True)
    service.settings = Service(shadow=("old",)).settings
    service.restart()
    report = play(2)
    assert [record["weights"] for record in service.merged] == [{"old": 1}, {"new": 1}]
    assert (report["new"].regret, report["new"].rounds, report["old"].rounds) == (0, 1, 1)


def test_an_expired_round_stays_closed_while_its_target_has_others():
    service = Service(expire_rounds=1)
    for cutoff in (1, 2, 1):
        service.forecast("a", 5, 10, cutoff=cutoff)
        service.idle(MINUTE)
    assert [record["cutoff"] for record in service.merged] == [1, 2]


def test_integer_targets_in_sequence_are_never_forecast_twice_but_random_ones_are_all_served():
    in_sequence = [step + lead for step in range(0, 200, 2) for lead in (1, 0)]
    shuffled = random.Random(0).sample(range(10**6), 200)
    for targets in (in_sequence * 2, shuffled):
        service = Service(expire_rounds=50)
        for target in targets:
            service.forecast("a", target, 1.0)
            service.idle(MINUTE)
        assert [record["target"] for record in service.merged] == targets[:200]


@pytest.mark.parametrize("kind", ["time", "integer", "text"])
def test_state_levels_off_when_outcomes_never_come_and_experts_change_names(kind):
    service = Service(expire="1d", expire_rounds=24, retire="1d", retire_rounds=24)
    sizes = []
    for hour in range(400):
        target = {"time": instant_text(service.now), "integer": hour, "text": f"id{hour}"}[kind]
        if hour % 5:
            service.forecast(f"model-{hour // 10:03}", target, 1.0)
        else:
            service.outcome(target, 1.0)
        service.idle(HOUR)
        service.commit()
        sizes.append(sum(map(len, service.state.values())))
    assert max(sizes[300:]) <= 1.02 * max(sizes[150:250])


@pytest.mark.parametrize(
    ("fallback", "value", "status"),
    [(None, None, "no-forecast"), (7.0, 7.0, "fallback"), ("last-outcome", 3.0, "fallback")],
)
def test_a_requested_round_with_nobody_awake_says_so_once(fallback, value, status):
    service = Service(fallback=fallback)
    service.outcome("2024-03-01T11:00:00Z", 3.0)
    for _ in range(2):
        service.send("requests", target=TOMORROW, cutoff=GATE)
        service.idle(DAY)
    assert [(r["value"], r["status"]) for r in service.merged] == [(value, status)]


GOOD = {"series": "grid", "expert": "b", "target": TOMORROW, "value": 1}


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (None, "empty"),
        (b'{"series":"grid","tar', "bad-json"),
        (b"\xff\xfe", "bad-json"),
        (b'{"note":' + b"[" * 100_000, "bad-json"),
        (b" " * 1_000_001, "too-large"),
        (b"[1]", "bad-field"),
        (GOOD | {"value": float("nan")}, "bad-json"),
        (GOOD | {"value": 1e200}, "bad-value"),
        (GOOD | {"value": "12"}, "bad-field"),
        (GOOD | {"value": [1, 2]}, "bad-value"),
        (GOOD | {"value": []}, "bad-value"),
        (GOOD | {"confidence": 1.5}, "bad-field"),
        (GOOD | {"expert": "x" * 257}, "bad-field"),
        (GOOD | {"wait": "30s" + " " * 62}, "bad-field"),
        (GOOD | {"at": GATE + " " * 64}, "bad-field"),
        (GOOD | {"target": "2024-02-30T08:00:00Z"}, "bad-target"),
        (GOOD | {"target": "9999-12-31"}, "bad-target"),
        (GOOD | {"target": 7}, "bad-target"),
        (GOOD | {"cutoff": "soon"}, "bad-cutoff"),
        (GOOD | {"cutof": GATE}, "bad-field"),
        (GOOD | {"at": "2042-03-01T12:00:00Z"}, "future"),
        (GOOD | {"at": "2024-04-01T12:00:00Z"}, "future"),
        (GOOD | {"target": None, "targets": [TOMORROW], "values": []}, "bad-field"),
        ({"series": "grid", "expert": "b", "target": TOMORROW}, "bad-field"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_record_is_refused_with_its_reason_and_changes_nothing(payload, reason):
    service = Service()
    service.forecast("a", TOMORROW, 10, cutoff=GATE, trace_id="a producer's own field")
    service.write(
        "forecasts", json.dumps(payload).encode() if isinstance(payload, dict) else payload
    )
    assert (service.reasons, service.merged) == ([reason], [])
    service.idle(DAY)
    assert values(service) == [10]


def test_the_usable_part_of_a_record_is_used():
    service = Service()
    service.send("forecasts", expert="a", targets=[1, 2, 3], values=[10, 1e99, 30])
    service.idle(MINUTE)
    assert values(service) == [10, 30]
    assert str(service.rejected[0]).startswith("1 of 3 targets were refused, the first being 2")


def test_each_limit_refuses_what_passes_it_and_spares_the_rest():
    service = Service(max_experts=2, max_open_rounds=2, max_series=2)
    for expert, target in [("a", 1), ("b", 1), ("c", 1), ("a", 2), ("a", 3)]:
        service.forecast(expert, target, 10)
    for series in ("second", "third"):
        service.forecast("a", 1, 10, series=series)
    service.idle(MINUTE)
    assert service.reasons == ["too-many-experts", "too-many-rounds", "too-many-series"]
    assert len(service.merged) == 3


def test_state_of_another_rule_is_refused():
    service = Service()
    service.forecast("a", 1, 10)
    service.commit()
    with pytest.raises(StateError, match="never mixed"):
        Partition(*Service(aggregator={"name": "ml-poly", "gradient": False}).settings).restore(
            service.state
        )


def test_a_fallback_of_the_wrong_shape_is_refused():
    with pytest.raises(ConfigError, match=r"rounds\.fallback"):
        Service(fallback=(1.0, 2.0))


TARGETS = st.integers(0, 6).map(lambda hours: instant_text(NOON + hours * HOUR))
NUMBERS = st.sampled_from([None, 0, 1.5, -3e49, 3e49, 1e-300, 1e60, [1], [1, 2]])
FIELDS = {"cutoff": TARGETS, "at": TARGETS, "confidence": st.sampled_from([0, 1e-300, 0.5])}
STEPS = st.one_of(
    st.tuples(
        st.just("forecasts"),
        st.fixed_dictionaries(
            {"expert": st.sampled_from("abc"), "target": TARGETS, "value": NUMBERS}, optional=FIELDS
        ),
    ),
    st.tuples(
        st.just("outcomes"),
        st.fixed_dictionaries(
            {"target": TARGETS, "value": NUMBERS}, optional={"withdrawn": st.booleans()}
        ),
    ),
    st.tuples(st.just("requests"), st.fixed_dictionaries({"target": TARGETS})),
    st.tuples(st.just("idle"), st.sampled_from([SECOND, MINUTE, HOUR])),
)


@settings(max_examples=150)
@given(steps=st.lists(STEPS, min_size=10, max_size=40), rule=st.sampled_from(["ml-poly", "auto"]))
def test_any_stream_gives_each_round_one_finite_forecast_however_it_is_checkpointed(steps, rule):
    steady, restarted = (Service(aggregator=rule, expire="2h") for _ in range(2))
    for service in (steady, restarted):
        for topic, detail in [*steps, ("idle", 12 * HOUR)]:
            service.idle(detail) if topic == "idle" else service.send(topic, **detail)
            if service is restarted:
                service.restart()
        service.commit()
    assert (steady.merged, steady.state) == (restarted.merged, restarted.state)
    rounds = [(record["target"], record.get("cutoff")) for record in steady.merged]
    assert len(set(rounds)) == len(rounds)
    for record in steady.merged:
        assert (record["value"] is None) == ("status" in record)
        assert None not in record["weights"].values()


@pytest.mark.parametrize(
    ("topic", "fields"),
    [
        ("forecasts", {"expert": "a", "target": 7, "value": 1}),
        ("forecasts", {"expert": "a", "target": TOMORROW, "value": [1, 2]}),
        ("forecasts", {"expert": "a", "targets": [GATE, TOMORROW], "values": [1e99, 1e99]}),
        ("outcomes", {"target": TOMORROW, "value": 1e99}),
        ("requests", {"target": "some-id"}),
    ],
)
def test_a_faulty_record_of_today_expires_nothing_in_a_series_that_replays_last_year(topic, fields):
    service, target = Service(), "2023-01-02T00:00:00Z"
    service.forecast("a", target, 5, at="2023-01-01T00:00:00Z")
    service.send(topic, **fields)
    assert (len(service.rejected), service.merged) == (1, [])
    service.outcome(target, 6, at=target)
    assert regret_report(service.book.learner).scored == 1
