"""A name for this process that the next one on this machine inherits if it dies.

A group waits out the session of a member that was killed. A successor under the same name is
taken for that member, and gets its partitions at once.
"""

import hashlib
import itertools
import socket
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import fcntl

import platformdirs


@contextmanager
def member_name(deployment: str) -> Iterator[str]:
    """A name that no other living process has."""
    name = uuid.uuid4().hex
    with ExitStack() as stack:
        # With nowhere to keep a name, take-over merely waits for the session to end.
        if sys.platform != "win32":
            with suppress(OSError):
                name = stack.enter_context(_first_free_slot(deployment, name))
        yield name


@contextmanager
def _first_free_slot(deployment: str, fresh: str) -> Iterator[str]:
    directory = platformdirs.user_cache_path("mixable") / "members"
    directory.mkdir(parents=True, exist_ok=True)
    # The host name keeps apart machines that share this directory or were cloned with it.
    stem = hashlib.sha256(f"{socket.gethostname()} {deployment}".encode()).hexdigest()[:24]
    for number in itertools.count():
        path = Path(directory, f"{stem}-{number}")
        with path.open("a+") as slot:
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            slot.seek(0)
            inherited = slot.read()
            if not inherited:
                slot.write(fresh)
                slot.flush()
            try:
                yield inherited or fresh
            finally:
                with suppress(OSError):
                    path.unlink()
            return
