"""Changing a deployment's state the way its owners do: fence, restore, commit.

An owner that is running finds itself fenced, and restores what was written.
"""

from collections.abc import Callable, Iterator, Mapping

import msgspec

from mixable.config import Config
from mixable.errors import StateError
from mixable.service.checkpoint import CHECKPOINT, take_checkpoint
from mixable.service.state.contents import (
    Contents,
    Entries,
    book_of,
    naming_place,
    new_rounds,
    revive,
)
from mixable.transports.contract import Interrupted, Stored, Transaction, Transport

# From a partition's contents to the new entries of some of its series. No entries erase one.
Edit = Callable[[Contents], Mapping[str, Entries]]


class Editor:
    def __init__(
        self, config: Config, transport: Transport, partitions: int, edit: Edit, feeds: Entries
    ) -> None:
        self._config, self._transport, self._partitions = config, transport, partitions
        self._edit, self._feeds = edit, feeds
        self._due: list[int] = []

    async def rehearse(self) -> set[str]:
        """Try every partition without writing, and return the series that would change."""
        names: set[str] = set()
        for number in range(self._partitions):
            changed, transaction = self._plan(number, await self._transport.look(number))
            names |= changed
            if transaction:
                self._due.append(number)
        return names

    async def commit(self) -> None:
        """One transaction for each partition that the rehearsal changed."""
        for done, number in enumerate(self._due):
            claim = self._transport.claim(number)
            try:
                await claim.fence()
                if transaction := self._plan(number, await claim.restore())[1]:
                    await claim.commit(transaction)
            except Interrupted as error:
                raise StateError(
                    f"partition {number}: {error}. {done} of {len(self._due)} partitions were "
                    "changed before it; stop the service if it is running, and try again"
                ) from None
            finally:
                await claim.close()

    def _plan(self, number: int, stored: Stored) -> tuple[set[str], Transaction | None]:
        rounds = new_rounds(self._config)
        with naming_place(self._config, number):
            contents = Contents(number, stored)
            before = contents.checkpoint.fingerprint if contents.checkpoint else rounds.fingerprint
            checkpoint = take_checkpoint(stored, self._partitions, before)
        edited = self._edit(contents)
        for name, entries in edited.items():
            if entries:
                # What the service could not restore must never be written.
                revive(rounds, name, entries)
        if before != rounds.fingerprint:
            for name in contents.series.keys() - edited.keys():
                raise StateError(
                    f"series {name!r} was learnt with {book_of(contents.series[name]).recipe}; "
                    "to change the aggregator, first reset every series (--matching '*')"
                )
        changes = list(_differences(contents, edited))
        if number == 0:
            changes += self._feeds.items()
        if not changes and before == rounds.fingerprint:
            return set(edited), None
        checkpoint = msgspec.structs.replace(checkpoint, fingerprint=rounds.fingerprint)
        changes.append((CHECKPOINT, msgspec.msgpack.encode(checkpoint)))
        offsets = [cursor.resume for cursor in checkpoint.cursors]
        return set(edited), Transaction([], [], contents.chunker.split(changes), offsets, False)


def _differences(
    contents: Contents, edited: Mapping[str, Entries]
) -> Iterator[tuple[bytes, bytes | None]]:
    for name, new in edited.items():
        old = contents.series.get(name, {})
        yield from ((key, None) for key in old if key not in new)
        yield from ((key, value) for key, value in new.items() if old.get(key) != value)
