"""The asyncio runtime: one task for each partition, which commits state and output together."""

from mixable.service.runtime import serve

__all__ = ["serve"]
