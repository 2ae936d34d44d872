"""What a source did wrong, who hears of it, and when the source is tried again."""

import sys
import time
import traceback
from collections import Counter
from types import CodeType
from typing import NamedTuple

from mixable.errors import MixableError
from mixable.logs import log

_LONGEST_PAUSE_SECONDS = 3600.0
_LOG_EVERY_SECONDS = 60.0


class Fault(NamedTuple):
    # "config", "import", "raised", "rubbish", "timeout" or "died".
    reason: str
    detail: str

    @classmethod
    def of(cls, error: BaseException, reason: str = "raised") -> Fault:
        if isinstance(error, MixableError):
            return cls(reason, str(error)[:1000])
        steps = [
            _Step(frame.f_globals.get("__name__", ""), frame.f_code, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        in_contract = steps and steps[-1].module.startswith("mixable.api.")
        if in_contract and isinstance(error, NotImplementedError):
            return cls(reason, f"it must define the method `{steps[-1].code.co_name}`")
        # Some libraries' messages run to many lines, and a fault is shown on one.
        message = " ".join(str(error)[:1000].split())
        return cls(reason, f"{type(error).__name__}: {message}{_place(steps)}")


class _Step(NamedTuple):
    module: str
    code: CodeType
    line: int


def _place(steps: list[_Step]) -> str:
    """The plugin's own line, and then the library's if the error was raised there."""
    ours = sys.stdlib_module_names | {"mixable"}
    plugin = next((s.module for s in steps if s.module.partition(".")[0] not in ours), None)
    shown = [step for step in steps if step.module == plugin][-1:] + steps[-1:]
    places = dict.fromkeys(f"{step.code.co_filename}, line {step.line}" for step in shown)
    return f" ({'; raised in '.join(places)})" if places else ""


class Failed(Exception):
    """A call to a source came to nothing."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


class Health:
    """One source's faults. With `logged`, each reason is logged at most once a minute."""

    def __init__(self, kind: str, label: str, *, logged: bool) -> None:
        self.kind, self.label = kind, label
        self.counts: Counter[str] = Counter()
        self.first: Fault | None = None
        # The fault of the latest attempt, if it had one.
        self.current: Fault | None = None
        self._logged = logged
        self._quiet_until: dict[str, float] = {}

    def note(self, fault: Fault, **place: str) -> None:
        self.counts[fault.reason] += 1
        self.first, self.current = self.first or fault, fault
        now = time.monotonic()
        if self._logged and now >= self._quiet_until.get(fault.reason, now):
            self._quiet_until[fault.reason] = now + _LOG_EVERY_SECONDS
            log.warning(
                f"{self.kind} failed",
                source=self.label,
                reason=fault.reason,
                error=fault.detail,
                faults=self.counts.total(),
                **place,
            )

    def remarks(self) -> list[str]:
        if self.first is None:
            return []
        count = self.counts.total()
        times = "once" if count == 1 else f"{count:,} times, first"
        return [f"the {self.kind} {self.label!r} failed {times} with: {self.first.detail}"]


class Backoff:
    """After failures in a row, sit out 0, 7, 63, ... turns, or a time if that is over sooner.

    Turns alone would rest a daily model for months, and time alone for a whole backtest.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._failures = self._turns = 0
        self._until = 0.0

    def failed(self) -> None:
        self._turns = 8**self._failures - 1
        self._failures = min(self._failures + 1, 12)
        pause = min(self._seconds * 4**self._failures, _LONGEST_PAUSE_SECONDS)
        self._until = time.monotonic() + pause

    def succeeded(self) -> None:
        self._failures = self._turns = 0

    def sits_out(self) -> bool:
        self._turns -= 1
        return self._turns >= 0 and time.monotonic() < self._until
