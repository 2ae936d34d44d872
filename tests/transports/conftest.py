from contextlib import AsyncExitStack

import msgspec
import pytest

from mixable.config import Config
from mixable.transports import connect


@pytest.fixture
async def open_transport(transport_url, deployment_name):
    """Opens this test's log, as often as asked, with the given sections of a configuration."""
    async with AsyncExitStack() as stack:

        async def opened(**sections):
            settings = {"name": deployment_name, "transport": transport_url, **sections}
            return await stack.enter_async_context(connect(msgspec.convert(settings, Config)))

        yield opened


@pytest.fixture
async def claim():
    """Fences a partition, and closes the claim after the test."""
    async with AsyncExitStack() as stack:

        async def fenced(transport, partition=0):
            await transport.ensure_topics()
            claimed = transport.claim(partition)
            stack.push_async_callback(claimed.close)
            await claimed.fence()
            return claimed

        yield fenced
