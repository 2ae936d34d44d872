"""TLS and SASL settings, in the form that every aiokafka client takes."""

import ssl
from pathlib import Path
from typing import Any

from mixable.errors import ConfigError
from mixable.transports.settings import SecuritySettings


def client_security(settings: SecuritySettings) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
    if settings.uses_tls:
        options = {"security_protocol": "SSL", "ssl_context": _tls_context(settings)}
    if settings.sasl:
        password = _secret(settings, "password")
        if not settings.username or not password:
            raise ConfigError(
                "security.sasl needs a username, and a password from "
                "MIXABLE_SECURITY_PASSWORD or security.password_file"
            )
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": password,
        }
    return options


def _tls_context(settings: SecuritySettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise ConfigError(f"security.ca_file: {settings.ca_file}: {error.strerror}") from None
    if settings.cert_file:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            password = _secret(settings, "key_password")
            context.load_cert_chain(settings.cert_file, settings.key_file, password)
        except OSError as error:
            raise ConfigError(
                f"security.cert_file: cannot load {settings.cert_file} with its key and the "
                f"key's password: {error.strerror}"
            ) from None
    return context


def _secret(settings: SecuritySettings, key: str) -> str:
    if secret := getattr(settings, key):
        return str(secret.reveal())
    if not (path := getattr(settings, f"{key}_file")):
        return ""
    try:
        return Path(path).read_text(encoding="utf-8").rstrip("\r\n")
    except OSError as error:
        raise ConfigError(f"security.{key}_file: {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"security.{key}_file: {path} is not UTF-8 text") from None
