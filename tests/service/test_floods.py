"""One producer's flood, or its invented names, must not change what the others get."""

from collections import Counter

from tests.brokers import only_on
from tests.service.operating import POLY, command, in_memory, published, status
from tests.service.worker import wait_for
from tests.service.workload import record, rounds

TWO = ("north", "south")


def forecasts(count, **fields):
    """Each field is a function of the record's number."""
    plain = {"series": "loud", "target": 1, "expert": "x", "value": 1.0, "wait": "1d"}
    return [
        record("forecasts", **plain | {name: make(n) for name, make in fields.items()})
        for n in range(count)
    ]


def of_the_others(deployment):
    return published([each for each in deployment.read("merged") if each["series"] in TWO])


def test_floods_stop_at_the_limits_and_the_others_go_on(deployment):
    limits = {"max_series": 50, "max_experts": 20, "max_open_rounds": 100}
    deployment.configure(1, POLY, rounds=limits, runtime={"buffer_bytes": 200_000})
    deployment.send(rounds(range(3), TWO))
    deployment.drain()
    floods = [
        forecasts(3000, target=int),
        forecasts(1000, expert=lambda n: f"x{n}"),
        forecasts(1000, series=lambda n: f"junk-{n}"),
    ]
    for number, flood in enumerate(floods, 3):
        deployment.send(flood, rounds([number], TWO))
    deployment.drain()
    assert of_the_others(deployment) == in_memory(rounds(range(6), TWO))
    rejected = {"too-many-rounds": 2900, "too-many-experts": 981, "too-many-series": 953}
    assert Counter(letter["reason"] for letter in deployment.read("rejected")) == rejected
    assert status(deployment, "--limit", "0")["rejected"] == rejected

    command("state", "reset", deployment.path, "--matching", "junk-*", "--erase")
    deployment.send(rounds([6], ["newcomer"]))
    deployment.drain()
    assert deployment.read("merged")[-1]["series"] == "newcomer"


@only_on("sqlite")
def test_a_deadline_fires_while_a_flood_goes_on(deployment):
    deployment.configure(1, POLY)
    worker = deployment.start()
    worker.wait_for("partition restored")
    flood = forecasts(2000, value=float)
    deployment.send(flood, [record("requests", series="north", target=1, wait=0.2)])

    def published_amid_flood():
        deployment.send(flood)
        return of_the_others(deployment)

    wait_for(published_amid_flood, "the quiet series' round")
    worker.stop()


@only_on("sqlite")
def test_names_that_are_not_accepted_leave_no_state(deployment):
    deployment.configure(1, POLY, accept={"series": ["*th"], "experts": ["a", "[bc]"]})
    invented = forecasts(100, series=lambda n: f"north-{n}", expert=lambda _: "a")
    invented += forecasts(100, series=lambda _: "north", expert=lambda n: f"a{n}")
    deployment.send(invented, rounds(range(4), TWO))
    deployment.drain()
    deployment.check(rejected=[(topic, payload) for topic, _, payload in invented])
    assert status(deployment)["rejected"] == {"not-accepted": 200}
