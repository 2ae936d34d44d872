# /// script
# requires-python = "==3.14.*"
# dependencies = ["quixstreams==3.28.*"]
# ///
"""ML-Poly as a Quix Streams application, exactly once: uv run quix_merge.py SERVERS NAME

It has an environment of its own because it pins confluent-kafka, and its RocksDB has no build for
Python 3.15. Its job is the lighter one: it reads forecasts and outcomes from one topic, already in
order, checks nothing, keeps no scores and forgets a round once it is settled.
"""

import os
import sys

from quixstreams import Application


def close(rule, forecasts):
    floor = rule["largest"] ** 2
    weights = {
        name: max(rule["regret"].get(name, 0.0), 0.0) / (floor + rule["squares"].get(name, 0.0))
        for name in (forecasts if floor else ())
    }
    if not any(weights.values()):
        weights = dict.fromkeys(forecasts, 1.0)
    total = sum(weights.values())
    weights = {name: weight / total for name, weight in weights.items()}
    return sum(weights[name] * value for name, value in forecasts.items()), weights


def learn(rule, forecasts, merged, outcome):
    for name, value in forecasts.items():
        regret = 2 * (merged - outcome) * (merged - value)
        rule["regret"][name] = rule["regret"].get(name, 0.0) + regret
        rule["squares"][name] = rule["squares"].get(name, 0.0) + regret**2
        rule["largest"] = max(rule["largest"], abs(regret))


def read_rule(state):
    return state.get("rule") or {"regret": {}, "squares": {}, "largest": 0.0}


def merge(record, state):
    """Times are compared as text, since the benchmark spells them all alike."""
    published, rounds = [], state.get("open", {})
    for target in [target for target, due in rounds.items() if due["cutoff"] < record["at"]]:
        due = rounds.pop(target)
        value, weights = close(read_rule(state), due["forecasts"])
        state.set(target, [due["forecasts"], value])
        key = {"series": record["series"], "target": target, "cutoff": due["cutoff"]}
        published.append(key | {"value": value, "weights": weights, "at": due["cutoff"]})
    if "expert" in record:
        due = rounds.setdefault(record["target"], {"cutoff": record["cutoff"], "forecasts": {}})
        due["forecasts"][record["expert"]] = record["value"]
    elif issued := state.get(record["target"]):
        rule = read_rule(state)
        learn(rule, *issued, record["value"])
        state.set("rule", rule)
        state.delete(record["target"])
    state.set("open", rounds)
    return published


def main(servers, name):
    print(os.getpid(), flush=True)
    app = Application(
        broker_address=servers,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.1,
    )
    records = app.dataframe(app.topic(f"{name}.forecasts"))
    records.apply(merge, stateful=True, expand=True).to_topic(app.topic(f"{name}.merged"))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
