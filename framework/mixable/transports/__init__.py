"""Kafka and the embedded SQLite log, behind one contract."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from mixable.errors import ConfigError
from mixable.transports.contract import Transport

if TYPE_CHECKING:
    from mixable.config import Config


@asynccontextmanager
async def connect(config: Config) -> AsyncIterator[Transport]:
    """Open the log that a configuration names."""
    if not config.name:
        raise ConfigError("name is missing; the topics are named after it")
    transport: Transport
    if config.transport.startswith("kafka://"):
        from mixable.transports.kafka.transport import KafkaTransport

        transport = KafkaTransport(config)
    else:
        from mixable.transports.sqlite.transport import SqliteTransport

        transport = SqliteTransport(config)
    try:
        yield transport
    finally:
        await transport.close()
