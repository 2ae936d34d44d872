import asyncio
from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from mixable.transports.contract import Transaction


async def records(transport, topic):
    return [record async for batch in transport.read(topic) for record in batch]


async def values(transport, topic):
    return [record.value for record in await records(transport, topic)]


def transaction(merged=(), state=(), offsets=(0, 0, 0), idle=False):
    return Transaction([(b"s", value) for value in merged], [], list(state), offsets, idle)


async def eventually(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def no_tasks_but(expected):
    """Cancelled tasks take a few passes of the loop to end, however slow the machine."""
    for _ in range(50):
        await asyncio.sleep(0.001)
    assert asyncio.all_tasks() <= expected


@asynccontextmanager
async def admin_of(url):
    admin = AIOKafkaAdminClient(bootstrap_servers=url.removeprefix("kafka://"))
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


async def configure_topic(url, topic, settings):
    """Replace a topic's own settings, and wait until the broker has them."""
    async with admin_of(url) as admin:
        await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, settings)])

        async def applied():
            resource = ConfigResource(ConfigResourceType.TOPIC, topic)
            (response,) = await admin.describe_configs([resource])
            return settings.items() <= {tuple(entry[:2]) for entry in response.resources[0][4]}

        await eventually(applied)
