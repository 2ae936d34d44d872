"""Real Kafka brokers for the tests, and a fresh deployment's name for each test."""

import fcntl
import json
import os
import signal
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from mixable.transports.kafka.broker import Broker, free_port, missing_tool
from tests.needs import unavailable

USER, PASSWORD = "merger", "correct-horse-7391"
# In so short a life, Java's optimising compiler costs more than it saves.
SHORT_LIVED = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]


def write_certificates(directory):
    """A CA, the broker's certificate, and a client's with a key that needs a password."""
    import trustme
    from cryptography.hazmat.primitives import serialization as pem

    authority = trustme.CA()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    for name, identity, encryption in [
        ("broker", "127.0.0.1", pem.NoEncryption()),
        ("client", "client.test", pem.BestAvailableEncryption(PASSWORD.encode())),
    ]:
        issued = authority.issue_cert(identity)
        key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
        key_text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption)
        (directory / f"{name}.pem").write_bytes(key_text + issued.cert_chain_pems[0].bytes())


def started_broker(directory):
    if problem := missing_tool():
        unavailable(problem)
    write_certificates(directory)
    modules = "org.apache.kafka.common.security"
    kafka = Broker(
        directory,
        free_port(),
        listeners={"SSL": free_port(), "SASL_SSL": free_port()},
        settings={
            "log.cleaner.backoff.ms": "200",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": "ca.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                f"{modules}.scram.ScramLoginModule required;"
            ),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
        },
        format_options=[f"--add-scram=SCRAM-SHA-512=[name={USER},password={PASSWORD}]"],
        java_options=SHORT_LIVED,
    )
    kafka.start()
    return kafka


@contextmanager
def locked(path):
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def shared_broker(folder, make_directory):
    """The first process to ask starts it, and the last to leave stops it."""
    card, turn = folder / "broker.json", folder / "broker.turn"
    with (folder / "broker.users").open("a") as users:
        with locked(turn):
            if not card.exists():
                kafka = started_broker(make_directory())
                facts = [kafka.url, kafka.ports, str(kafka.directory), kafka.process.pid]
                card.write_text(json.dumps(facts))
            url, ports, directory, pid = json.loads(card.read_text())
            fcntl.flock(users, fcntl.LOCK_SH)
        try:
            yield SimpleNamespace(url=url, ports=ports, directory=Path(directory))
        finally:
            with locked(turn), suppress(BlockingIOError, ProcessLookupError):
                fcntl.flock(users, fcntl.LOCK_UN)
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.flock(users, fcntl.LOCK_UN)
                card.unlink()
                os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def own_broker(tmp_path_factory):
    """A broker that no test is using meanwhile. It may be stopped, if it is left running."""
    kafka = started_broker(tmp_path_factory.mktemp("kafka"))
    yield kafka
    kafka.stop(kill=True)


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """The broker of all xdist workers. `.url` is plain; `.ports` has SSL and SASL_SSL too."""
    if not hasattr(request.config, "workerinput"):
        yield request.getfixturevalue("own_broker")
        return
    of_this_run = tmp_path_factory.getbasetemp().parent
    with shared_broker(of_this_run, lambda: tmp_path_factory.mktemp("kafka")) as kafka:
        yield kafka


@contextmanager
def frozen(broker):
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)


@pytest.fixture(params=["sqlite", "kafka"])
def transport_url(request, tmp_path):
    """Each transport in turn. `only_on` picks one, or "own-kafka" for `own_broker`."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'log.db'}"
    return request.getfixturevalue("broker" if request.param == "kafka" else "own_broker").url


def only_on(transport):
    return pytest.mark.parametrize("transport_url", [transport], indirect=True)


@pytest.fixture
def deployment_name():
    return f"test-{uuid.uuid4().hex[:10]}"
