"""Reading and writing state files."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from mixable.errors import StateError
from mixable.learning.snapshot import Snapshot, decode_snapshot, encode_snapshot


def write_snapshot(snapshot: Snapshot, path: Path) -> None:
    """A crash leaves the old file or the new one, never a part of either."""
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                file.write(encode_snapshot(snapshot))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise StateError(f"{path}: cannot write the state: {error.strerror}") from None


def read_snapshot(path: Path) -> Snapshot:
    try:
        return decode_snapshot(path.read_bytes())
    except OSError as error:
        raise StateError(f"{path}: cannot read the state: {error.strerror}") from None
    except StateError as error:
        raise StateError(f"{path}: {error}") from None
