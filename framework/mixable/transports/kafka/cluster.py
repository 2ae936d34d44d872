"""How every client reaches the cluster, and what its failures mean."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from mixable.config import Config
from mixable.errors import MixableError
from mixable.transports.contract import Fenced, Interrupted, TransportError
from mixable.transports.kafka import adapter
from mixable.transports.kafka.security import client_security

# How long a client that is being closed may take over its goodbyes.
CLOSE_SECONDS = 2.0
_FENCED = (errors.ProducerFenced, errors.InvalidProducerEpoch)
_REFUSED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeout,
    errors.InconsistentGroupProtocolError,
)


class Cluster:
    def __init__(self, config: Config) -> None:
        adapter.install()
        self.name = config.name
        self.runtime = config.runtime
        self.timeout = config.runtime.seconds("timeout")
        self._url = config.transport
        self._servers = config.transport.removeprefix("kafka://").rstrip("/")
        self._security = client_security(config.security)

    @property
    def options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self._servers,
            "client_id": f"mixable-{self.name}",
            "retry_backoff_ms": 50,
            **self._security,
        }

    def topic(self, short_name: str) -> str:
        return f"{self.name}.{short_name}"

    @asynccontextmanager
    async def call(self, doing: str, *, timed: bool = True) -> AsyncIterator[None]:
        """Bound a call in time, as aiokafka retries for ever, and say what its failure means."""
        try:
            async with asyncio.timeout(self.timeout if timed else None):
                yield
        except MixableError:
            raise
        except TimeoutError:
            raise Interrupted(f"{self._url}: no answer in {self.timeout:g}s {doing}") from None
        # After some errors aiokafka raises AssertionError rather than one of its own.
        except Exception as error:
            raise self.explain(error, doing) from error

    def explain(self, error: BaseException, doing: str) -> TransportError:
        while isinstance(error.__cause__, errors.KafkaError):
            error = error.__cause__
        kind: type[TransportError] = Interrupted
        if isinstance(error, _FENCED):
            kind = Fenced
        elif isinstance(error, _REFUSED):
            kind = TransportError
        return kind(f"{self._url}: failed {doing}: {str(error) or type(error).__name__}")

    async def consumer(self, isolation: str = "read_committed", **options: Any) -> AIOKafkaConsumer:
        """A started consumer that never commits or moves its position by itself."""
        consumer = AIOKafkaConsumer(
            **self.options,
            isolation_level=isolation,
            enable_auto_commit=False,
            fetch_max_wait_ms=50,
            **{"auto_offset_reset": "none", **options},
        )
        try:
            async with self.call("while connecting"):
                await consumer.start()
        except BaseException:
            await self.close(consumer)
            raise
        return consumer

    async def close(self, consumer: AIOKafkaConsumer | None) -> None:
        if consumer is not None:
            await adapter.close_consumer(consumer, CLOSE_SECONDS)

    @asynccontextmanager
    async def admin(self, doing: str) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**self.options)
        try:
            async with self.call(doing):
                try:
                    await admin.start()
                except errors.KafkaConnectionError:
                    raise await self._why_unreachable() from None
                yield admin
        finally:
            await admin.close()

    async def _why_unreachable(self) -> TransportError:
        """Connect once more, because aiokafka's own error does not say what went wrong."""
        host, port, _ = collect_hosts(self._servers, randomize=False)[0]
        try:
            connection = await create_conn(host, port, **self._security)
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
        except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError) as error:
            user = self._security["sasl_plain_username"]
            return TransportError(f"{self._url}: cannot log in as {user!r}: {error}")
        except ConnectionRefusedError:
            return Interrupted(f"{self._url}: nothing is listening; `mixable broker` starts Kafka")
        except (OSError, errors.KafkaError) as error:
            return Interrupted(
                f"{self._url}: cannot connect: {str(error) or type(error).__name__}; "
                "check the address, and that [security] matches the broker's listener"
            )
        return Interrupted(f"{self._url}: cannot connect")
