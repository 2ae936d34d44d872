"""The alerts and the dashboard, against promtool and against a running service."""

import json
import re

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.brokers import only_on
from tests.deploy.test_files import POD
from tests.deploy.tools import DEPLOY, tool
from tests.service.conftest import deployment  # noqa: F401
from tests.service.worker import wait_for
from tests.service.workload import record, rounds

ALERTS = DEPLOY / "prometheus/alerts.yml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]

# Samples are a minute apart. Each case: its series, a minute at which the alert is quiet, one at
# which it fires, and the labels that it then has besides the deployment.
INFO = {"mixable_info": "1x1700"}
CASES = [
    # The first scrape of a process already shows the missed gate, and then the process is gone.
    ("MissedGate", {"mixable_last_missed_gate_timestamp_seconds": "_x10 570 stale"}, 41, 25, {}),
    ("MissedGate", {"mixable_last_missed_gate_timestamp_seconds": "0x59 3570x9"}, 59, 60, {}),
    ("Down", {"mixable_info": "1x4 stale", 'mixable_info{deployment="other"}': "1x20"}, 6, 8, {}),
    ("PartitionsUnserved", {"mixable_partitions": "1x20"}, 4, 6, {}),
    (
        "PartitionsUnserved",
        {"mixable_partitions": "1x20", 'mixable_partition_up{partition="0"}': "1x9 0x9"},
        9,
        16,
        {},
    ),
    ("PartitionFailed", {'mixable_partition_failed{partition="0"}': "0 1"}, 0, 1, {"partition"}),
    ("DeadlinesHeldBack", {"mixable_deadline_delay_seconds": "0.2x9 90x9"}, 9, 13, {}),
    (
        "NothingMerged",
        INFO | {'mixable_rounds_closed_total{status="merged"}': "0x1700"},
        9,
        1570,
        {},
    ),
    ("FallingBehind", {"mixable_lag_records": "90000-1000x39 50000+1000x40"}, 39, 70, {}),
    ("CommitsStalled", {"mixable_checkpoint_age_seconds": "0x9 60+60x9"}, 9, 16, {}),
    (
        "RecoveringOften",
        {'mixable_recoveries_total{cause="bug"}': "0 4x29 5+2x40"},
        29,
        60,
        {"cause"},
    ),
    (
        "RecordsRejected",
        {'mixable_records_rejected_total{reason="key"}': "0 1x30"},
        20,
        2,
        {"reason"},
    ),
    ("LateRecords", {"mixable_late_records_total": "0 1x30"}, 20, 2, {}),
    ("SourceDown", {'mixable_source_up{source="rte"}': "0 1x19 0x20"}, 19, 38, {"source"}),
    (
        "RegretAboveBound",
        {"mixable_series_regret": "0+1x60", "mixable_series_regret_bound": "20x60"},
        20,
        40,
        {},
    ),
]


def labels_in(text):
    return dict(re.findall(r'(\w+)[=!~]+"([^"]*)"', text))


def rule_test(name, series, quiet, firing, kept):
    rule = RULES[f"Mixable{name}"]
    given = labels_in(" ".join(series))
    labels = {"deployment": "d"} | {label: given[label] for label in kept} | rule["labels"]
    alert = {"exp_labels": labels, "exp_annotations": rule["annotations"]}
    inputs = []
    for selector, values in series.items():
        own = ",".join(f'{k}="{v}"' for k, v in ({"deployment": "d"} | labels_in(selector)).items())
        inputs.append({"series": f"{selector.partition('{')[0]}{{{own}}}", "values": values})
    return {
        "interval": "1m",
        "input_series": inputs,
        "alert_rule_test": [
            {"alertname": rule["alert"], "eval_time": f"{minute}m", "exp_alerts": alerts}
            for minute, alerts in [(quiet, []), (firing, [alert])]
        ],
    }


def test_every_alert_fires_when_it_should_and_not_before(tmp_path):
    assert {f"Mixable{case[0]}" for case in CASES} == RULES.keys()
    tests = {"rule_files": [str(ALERTS)], "tests": [rule_test(*case) for case in CASES]}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    tool("promtool", "test", "rules", tmp_path / "tests.yml")


def test_the_scrape_configuration_and_the_dashboard_queries_parse(tmp_path):
    tool("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    rules = [
        {"record": f"panel_{number}", "expr": re.sub(r"\$__\w+", "5m", query)}
        for number, query in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "d", "rules": rules}]}))
    tool("promtool", "check", "rules", tmp_path / "rules.yml")


@only_on("sqlite")
def test_the_service_exports_every_metric_and_label_and_answers_every_probe(deployment):  # noqa: F811
    deployment.configure(top={"aggregator": "ml-poly"}, http={"port": 0})
    with deployment.path.open("a") as config:
        config.write('[[experts]]\nname = "seasonal-naive"\nseries = ["north"]\n')
    deployment.send([*rounds(range(6)), record("requests", series="nobody", target=1, wait=0)])
    worker = deployment.start()
    worker.wait_for("partition restored")
    deployment.wait_until_idle()
    with httpx.Client(base_url=worker.events("listening")[0]["url"], trust_env=False) as http:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            path = POD["containers"][0][probe]["httpGet"]["path"]
            wait_for(lambda path=path: http.get(path).status_code == 200, path)
        text = http.get("/metrics").text
    exported = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            exported.setdefault(sample.name, set()).update(sample.labels.items())
    variables = [variable["query"] for variable in DASHBOARD["templating"]["list"][1:]]
    for query in [*QUERIES, *variables, *(rule["expr"] for rule in RULES.values())]:
        names = re.findall(r"\b(?:mixable|process)_\w+", query)
        assert names and set(names) <= exported.keys(), query
        pairs = set().union(*(exported[name] for name in names))
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        assert {*grouped, *labels_in(query)} <= {label for label, _ in pairs}, query
        assert {pair for pair in labels_in(query).items() if "$" not in pair[1]} <= pairs, query
