"""The sections of a configuration that only the service reads."""

from typing import Annotated, Literal

import msgspec

from mixable.times import SECOND, Duration, duration


class TopicSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How missing topics are created."""

    # Unset: as many as the existing topics have, or else one.
    partitions: Annotated[int, msgspec.Meta(ge=1, le=10_000)] | None = None
    # Unset: three, or as many brokers as there are.
    replication: Annotated[int, msgspec.Meta(ge=1, le=100)] | None = None
    retention: Duration = "30d"

    def __post_init__(self) -> None:
        if duration(self.retention, "retention") < SECOND:
            raise ValueError("retention: must be at least 1s")


class RuntimeSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The service's timing and memory. None of it changes the result of a replay."""

    commit_interval: Duration = "100ms"
    # How long a record may take from being stamped to being in the log.
    grace: Duration = "1s"
    # A record stamped further ahead than this is rejected.
    max_clock_skew: Duration = "5m"
    # For any one call to the broker or the database.
    timeout: Duration = "10s"
    transaction_timeout: Duration = "30s"
    # How long a silent process keeps its partitions. Unset: 10s on Kafka, 3s on SQLite.
    session_timeout: Duration | None = None
    shutdown_timeout: Duration = "20s"
    # Per partition, for records that wait for their turn.
    buffer_bytes: Annotated[int, msgspec.Meta(ge=100_000)] = 128 * 2**20

    def __post_init__(self) -> None:
        for setting in self.__struct_fields__:
            if setting == "buffer_bytes" or getattr(self, setting) is None:
                continue
            if not 0.01 <= self.seconds(setting) <= 86_400:
                raise ValueError(f"{setting}: must be between 10ms and 1d")

    def seconds(self, setting: str, default: float = 0.0) -> float:
        value = getattr(self, setting)
        return default if value is None else duration(value, setting) / SECOND


class HttpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    enabled: bool = True
    # An empty host would mean every interface.
    host: Annotated[str, msgspec.Meta(min_length=1)] = "127.0.0.1"
    # Unset: the first free port from the usual one. 0: any free port.
    port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] | None = None
    # The dashboard and the status, which have no login. Unset: only on loopback.
    pages: bool | None = None
    # The series that get metrics of their own. Empty: the first few that a process holds.
    series: Annotated[tuple[str, ...], msgspec.Meta(max_length=1_000)] = ()

    def for_worker(self, number: int) -> HttpSettings:
        return msgspec.structs.replace(self, port=self.port + number) if self.port else self


class AcceptSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The names that records may have, as wildcards. Empty: any."""

    series: tuple[str, ...] = ()
    experts: tuple[str, ...] = ()


class Secret:
    """Text that stays out of logs and tracebacks."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return "<secret>"

    def reveal(self) -> str:
        return self._text


class SecuritySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """TLS and SASL for Kafka. Naming a CA or a certificate turns TLS on."""

    tls: bool | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: Secret | None = None
    key_password_file: str | None = None
    sasl: Literal["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] | None = None
    username: str | None = None
    password: Secret | None = None
    password_file: str | None = None
    allow_cleartext_password: bool = False

    def __post_init__(self) -> None:
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("tls is false, but a ca_file or cert_file is given")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if not self.sasl and (self.username or self.password or self.password_file):
            raise ValueError('a username or password needs sasl, such as "SCRAM-SHA-512"')
        if self.sasl == "PLAIN" and not (self.uses_tls or self.allow_cleartext_password):
            raise ValueError(
                'sasl "PLAIN" without TLS sends the password in the clear; '
                "set tls = true, or allow_cleartext_password = true"
            )

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)
