"""The far end of a `Child`: builds one object, then answers calls until the pipe closes."""

import math
import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

from mixable.sources.child import attempt
from mixable.sources.faults import Failed

_GRACE_SECONDS = 30


def main(folders: list[str]) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A plugin that prints, or reads its input, must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # Last, so that a stray file beside the configuration shadows no library.
    sys.path += (folder for folder in folders if folder not in sys.path)
    host: Any = None
    while True:
        what, arguments, seconds = pickle.load(requests)
        # Should the parent be killed meanwhile, a stuck call still ends.
        _alarm(math.ceil(seconds) + _GRACE_SECONDS)
        fault = result = None
        try:
            if isinstance(what, str):
                result = attempt(getattr(host, what), *arguments)
            else:
                host = attempt(what)
        except Failed as failed:
            fault = failed.fault
        _alarm(0)
        pickle.dump((fault, result), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _alarm(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(min(seconds, 2**31 - 1))


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        main(sys.argv[1:])
    # Without waiting for threads that a plugin has left running.
    os._exit(0)
