"""Kafka and the embedded SQLite log, behind one contract."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mixable.errors import ConfigError
from mixable.transports.contract import Transport
lazy from mixable.config import Config
lazy from mixable.transports.kafka.transport import KafkaTransport
lazy from mixable.transports.sqlite.transport import SqliteTransport


@asynccontextmanager
async def connect(config: Config) -> AsyncIterator[Transport]:
    """Open the log that a configuration names."""
    if not config.name:
        raise ConfigError("name is missing; the topics are named after it")
    transport: Transport
    if config.transport.startswith("kafka://"):
        transport = KafkaTransport(config)
    else:
        transport = SqliteTransport(config)
    try:
        yield transport
    finally:
        await transport.close()
