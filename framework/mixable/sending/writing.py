"""Writing a stream of instants, so that the service never sees only a part of one."""

from collections.abc import Callable, Iterable

from mixable.transports.contract import Transport

# An input topic, a series and a payload.
Outgoing = tuple[str, str, bytes]

_TRANSACTION_RECORDS = 5_000
_TRANSACTION_BYTES = 4 * 2**20


async def write_instants(
    transport: Transport, instants: Iterable[list[Outgoing]], advance: Callable[[int], None]
) -> int:
    """Call `advance` with the instants done after each transaction. Return the records written."""
    batch: list[Outgoing] = []
    done = size = written = 0
    for done, records in enumerate(instants, 1):
        batch += records
        size += sum(len(payload) for _, _, payload in records)
        if len(batch) >= _TRANSACTION_RECORDS or size >= _TRANSACTION_BYTES:
            await transport.write(batch)
            advance(done)
            written, batch, size = written + len(batch), [], 0
    if batch:
        await transport.write(batch)
    advance(done)
    return written + len(batch)
