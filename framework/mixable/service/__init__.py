"""The asyncio runtime: one task per partition, with checkpoints."""
