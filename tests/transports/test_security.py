"""TLS and SASL against the real broker."""

import msgspec
import pytest

from mixable.config import Config
from mixable.errors import MixableError
from mixable.transports import connect
from tests.brokers import PASSWORD, USER
from tests.transports.helpers import values


@pytest.fixture
def secured(broker, deployment_name, tmp_path, monkeypatch):
    monkeypatch.chdir(broker.directory)
    (tmp_path / "password").write_text(PASSWORD + "\n")

    def open_listener(listener, host="127.0.0.1", **security):
        security = {k: str(tmp_path / "password") if v is ... else v for k, v in security.items()}
        url = f"kafka://{host}:{broker.ports[listener]}"
        settings = {"name": deployment_name, "transport": url, "security": security}
        return connect(msgspec.convert(settings, Config))

    return open_listener


LOGIN = {"ca_file": "ca.pem", "username": USER, "password_file": ...}
CERTIFICATE = {"ca_file": "ca.pem", "cert_file": "client.pem", "key_password_file": ...}


@pytest.mark.parametrize(
    ("listener", "security"),
    [("SASL_SSL", LOGIN | {"sasl": "PLAIN"}), ("SSL", CERTIFICATE)],
    ids=["PLAIN", "mutual TLS"],
)
async def test_records_go_both_ways(secured, listener, security):
    async with secured(listener, **security) as transport:
        await transport.write([("forecasts", "s", b"1")])
        assert await values(transport, "forecasts") == [b"1"]


@pytest.mark.parametrize(
    ("listener", "security", "message"),
    [
        ("SSL", {"tls": True}, "certificate verify failed"),
        ("SSL", CERTIFICATE | {"host": "localhost"}, "Hostname mismatch"),
        ("SSL", {"ca_file": "ca.pem"}, r"\[security\] matches"),
        ("SSL", {}, r"\[security\] matches"),
        ("SSL", {"ca_file": "nowhere.pem"}, "security.ca_file: nowhere.pem"),
        ("SSL", CERTIFICATE | {"key_password_file": None}, "cannot load client.pem"),
        ("SASL_SSL", LOGIN | {"sasl": "SCRAM-SHA-256"}, "cannot log in as 'merger'"),
        ("SASL_SSL", LOGIN | {"sasl": "PLAIN", "username": "x"}, "cannot log in as 'x'"),
        ("SASL_SSL", {"sasl": "SCRAM-SHA-512", "username": USER}, "MIXABLE_SECURITY_PASSWORD"),
    ],
)
async def test_a_mistake_is_named(secured, listener, security, message):
    with pytest.raises(MixableError, match=message) as raised:
        async with secured(listener, **security) as transport:
            await transport.ensure_topics()
    assert PASSWORD not in str(raised.value)
