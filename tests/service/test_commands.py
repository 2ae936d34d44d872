"""`run`, `tail`, `topics` and `broker`, as a user meets them."""

import asyncio
import json
import subprocess

import pytest

from mixable.service import serve
from mixable.transports.kafka.broker import free_port, missing_tool
from tests.brokers import PASSWORD, SHORT_LIVED, USER, only_on
from tests.commands import MIXABLE
from tests.needs import unavailable
from tests.service.deployment import Deployment
from tests.service.operating import command
from tests.service.workload import rounds
from tests.transports.helpers import no_tasks_but


def test_tail_prints_nothing_at_first_and_later_what_was_published(deployment):
    def tail(*options):
        printed = command("tail", deployment.path, "--until-idle", *options)
        return [json.loads(line) for line in printed.splitlines()]

    assert tail() == []
    assert f"{deployment.name}.state\t1 partition\n" in command("topics", deployment.path)
    asyncio.run(serve(deployment.config, until_idle=True))
    deployment.send(rounds(range(5)), [("outcomes", "north", b"rubbish")])
    asyncio.run(serve(deployment.config, until_idle=True))
    assert len(tail()) == 6 * 5
    assert [letter["payload"] for letter in tail("--rejected")] == ["rubbish"]


async def test_serve_leaves_no_task_behind_when_stopped_or_cancelled(deployment):
    before = asyncio.all_tasks()
    await asyncio.to_thread(deployment.send, rounds(range(5)))
    for cancel in (False, True):
        stop = asyncio.Event()
        service = asyncio.create_task(serve(deployment.config, stop=stop))
        await asyncio.to_thread(deployment.wait_until_idle)
        await asyncio.sleep(0.5)
        service.cancel() if cancel else stop.set()
        await asyncio.wait([service])
        assert service.cancelled() == cancel
        await no_tasks_but(before)


@only_on("kafka")
def test_scram_over_tls_works_and_no_password_is_ever_logged(deployment, broker):
    deployment.send(rounds(range(5)))
    secured = {
        "MIXABLE_TRANSPORT": f"kafka://127.0.0.1:{broker.ports['SASL_SSL']}",
        "MIXABLE_SECURITY_CA_FILE": str(broker.directory / "ca.pem"),
        "MIXABLE_SECURITY_SASL": "SCRAM-SHA-512",
        "MIXABLE_SECURITY_USERNAME": USER,
    }

    def run(password):
        environment = secured | {"MIXABLE_SECURITY_PASSWORD": password}
        return deployment.start("--until-idle", "--log-level=debug", environment=environment)

    log = run("hunter2").finish(1).log
    assert "cannot log in as 'merger'" in log.splitlines()[-1]
    assert "hunter2" not in log
    assert deployment.read("merged") == []
    assert PASSWORD not in run(PASSWORD).finish().log
    deployment.check()


def test_the_broker_command_runs_kafka_until_it_is_stopped(tmp_path, monkeypatch):
    if problem := missing_tool():
        unavailable(problem)
    monkeypatch.setenv("JDK_JAVA_OPTIONS", " ".join(SHORT_LIVED))
    port = str(free_port())
    deployment = Deployment(tmp_path, f"kafka://127.0.0.1:{port}", "demand")
    with subprocess.Popen([*MIXABLE, "broker", "--port", port], stdout=subprocess.PIPE) as broker:
        try:
            assert deployment.url.encode() in broker.stdout.readline()
            command("topics", deployment.path)
            assert f"cannot listen on port {port}" in command("broker", "--port", port, code=1)
        finally:
            broker.terminate()
    assert broker.returncode == 0
    assert "nothing is listening" in command("topics", deployment.path, code=1)


@pytest.mark.parametrize(("installed", "advice"), [([], "Java 17"), (["java"], "install maven")])
def test_the_broker_command_says_what_to_install(tmp_path, installed, advice):
    for tool in installed:
        (tmp_path / tool).touch(0o755)
    bare = dict.fromkeys(("PATH", "HOME", "XDG_CACHE_HOME"), str(tmp_path))
    assert advice in command("broker", env=bare, code=1)
