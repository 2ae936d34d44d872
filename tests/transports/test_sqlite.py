"""What only the embedded log has: retention of its own, and a file that can be wrong."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from mixable.transports.contract import Interrupted, TransportError
from mixable.transports.sqlite import records
from tests.brokers import only_on
from tests.transports.helpers import eventually, transaction, values
from tests.transports.test_contract import member_of

pytestmark = only_on("sqlite")


async def test_retention_deletes_old_records_but_never_unread_input(
    open_transport, claim, monkeypatch
):
    transport = await open_transport(topics={"retention": "1h"})
    owner = await claim(transport)
    with monkeypatch.context() as patch:
        long_ago = records.now() - 2 * 3_600_000
        patch.setattr(records, "now", lambda: long_ago)
        await transport.write([("forecasts", "s", b"read")] * 25_000)
        await transport.write([("forecasts", "s", b"unread")])
        await owner.commit(transaction([b"old"], [(b"k", b"v")], (0, 25_000, 0)))
    await owner.commit(transaction([b"new"], offsets=(0, 25_000, 0)))

    async def trimmed():
        return await values(transport, "forecasts") == [b"unread"]

    async with member_of(transport):
        await eventually(trimmed)
    assert await values(transport, "merged") == [b"new"]
    stored = await owner.restore()
    assert (stored.state, stored.starts[1], stored.ends[1]) == ({b"k": b"v"}, 25_000, 25_001)


async def test_deployments_can_share_a_file(open_transport):
    for name in ("one", "two"):
        await (await open_transport(name=name)).write([("outcomes", "s", name.encode())])
    assert await values(await open_transport(name="one"), "outcomes") == [b"one"]


async def test_a_locked_file_is_an_interruption_and_does_not_block_the_loop(
    open_transport, tmp_path
):
    transport = await open_transport(runtime={"timeout": "500ms"})
    await transport.ensure_topics()
    with closing(sqlite3.connect(tmp_path / "log.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(Interrupted, match="locked"):
            await transport.write([("outcomes", "s", b"1")])
        writing = asyncio.create_task(transport.write([("outcomes", "s", b"2")]))
        await asyncio.sleep(0.05)
    await writing
    assert await values(transport, "outcomes") == [b"2"]


async def test_a_file_that_is_not_a_log_is_refused_and_left_alone(open_transport, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE accounts (id)")
    (tmp_path / "notes.db").write_text("not a database\n" * 100)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, message in [
        ("other.db", "not a log of this version"),
        ("notes.db", "not a database"),
        ("nowhere/log.db", "unable to open"),
    ]:
        transport = await open_transport(transport=f"sqlite:///{tmp_path / name}")
        with pytest.raises(TransportError, match=f"{name}.*{message}"):
            await transport.ensure_topics()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
