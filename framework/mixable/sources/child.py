"""An object in a process of its own, whose methods are called with a time limit."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mixable.api.registry import BrokenPlugin
from mixable.errors import ConfigError
from mixable.sources.faults import Failed, Fault

# Importing a large library on a busy machine takes longer than any forecast.
START_SECONDS = 60.0
_WATCH_SECONDS = 0.05


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a plugin's code. Whatever it raises comes out as `Failed`."""
    try:
        return function(*arguments)
    except Failed, KeyboardInterrupt:
        raise
    except BrokenPlugin as error:
        raise Failed(Fault.of(error, "import")) from None
    except ConfigError as error:
        raise Failed(Fault.of(error, "config")) from None
    except BaseException as error:
        raise Failed(Fault.of(error)) from None


class Here:
    """The same calls with no process and no time limit, for objects made in a notebook."""

    alive = True

    def __init__(self, host: Callable[[], Any]) -> None:
        self._make = host

    def start(self) -> Any:
        self._host = attempt(self._make)
        return self.call("describe")

    def call(self, method: str, *arguments: Any) -> Any:
        return attempt(getattr(self._host, method), *arguments)

    def close(self) -> None:
        self.alive = False
        if host := getattr(self, "_host", None):
            host.close()


class Child:
    """One call at a time. A call that is not answered in time ends the process."""

    def __init__(self, host: Callable[[], Any], folder: str, seconds: float) -> None:
        self._make, self._seconds = host, seconds
        self._deadline: float | None = None
        self._overdue = False
        self.alive = True
        # In a session of its own, Ctrl-C leaves it to finish the call in hand.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mixable.sources.worker", *map(str, sys.path), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        threading.Thread(target=self._watch, name="source watchdog", daemon=True).start()

    def start(self) -> Any:
        """Build the object, and return what its `describe` gives."""
        seconds = max(self._seconds, START_SECONDS)
        self._exchange("starting", self._make, (), seconds)
        return self._exchange("starting", "describe", (), seconds)

    def call(self, method: str, *arguments: Any) -> Any:
        return self._exchange(method, method, arguments, self._seconds)

    def _exchange(self, doing: str, what: Any, arguments: tuple[Any, ...], seconds: float) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._deadline = time.monotonic() + seconds
        try:
            pickle.dump((what, arguments, seconds), requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            fault, result = pickle.load(replies)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:
            self.close()
            if self._overdue:
                raise Failed(Fault("timeout", f"{doing} took over {seconds:g}s")) from None
            ending = f"its process ended with the code {self._process.returncode} in {doing}"
            raise Failed(Fault("died", ending)) from None
        finally:
            self._deadline = None
        if fault:
            raise Failed(fault)
        return result

    def _watch(self) -> None:
        while self.alive:
            time.sleep(_WATCH_SECONDS)
            if (deadline := self._deadline) and time.monotonic() > deadline:
                self._overdue = True
                self._kill()

    def _kill(self) -> None:
        """With all that it started, which could otherwise hold the pipe open."""
        if self._process.returncode is None:
            with suppress(OSError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        """Safe from any thread: a call in hand then fails."""
        self.alive = False
        self._kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()
