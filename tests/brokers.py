"""A real Kafka broker for the whole test run, and a fresh deployment's name for each test."""

import uuid

import pytest

from mixable.transports.kafka.broker import Broker, free_port, missing_tool
from tests.needs import unavailable

USER, PASSWORD = "merger", "correct-horse-7391"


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


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The running broker. `.url` is its plain listener; `.ports` has SSL and SASL_SSL too."""
    if problem := missing_tool():
        unavailable(problem)
    directory = tmp_path_factory.mktemp("kafka")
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
    )
    kafka.start()
    yield kafka
    kafka.stop(kill=True)


@pytest.fixture(params=["sqlite", "kafka"])
def transport_url(request, tmp_path):
    """Each transport in turn. `only_on` picks one."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'log.db'}"
    return request.getfixturevalue("broker").url


def only_on(transport):
    return pytest.mark.parametrize("transport_url", [transport], indirect=True)


@pytest.fixture
def deployment_name():
    return f"test-{uuid.uuid4().hex[:10]}"
