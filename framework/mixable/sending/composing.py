"""From Python and numpy values to records, checked as the service will check them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.errors import BadRecord
from mixable.learning.targets import identify
from mixable.learning.values import check_confidence, numbers
from mixable.rounds.messages import decode
from mixable.sending.writing import Outgoing
from mixable.times import Duration

When = date | np.datetime64 | str


class Composer[Result](ABC):
    """Each method makes one record. `target` may be a sequence, with one value for each."""

    def __init__(self, timezone: ZoneInfo) -> None:
        self._timezone = timezone

    def forecast(
        self,
        series: str,
        target: Any,
        value: Any,
        *,
        expert: str,
        cutoff: When | int | None = None,
        confidence: Any = None,
        wait: Duration | None = None,
        at: When | None = None,
    ) -> Result:
        """An expert's forecast. None or NaN takes an earlier one back."""
        fields = dict(value=value, expert=expert, cutoff=cutoff, confidence=confidence, wait=wait)
        return self._emit(self._compose("forecasts", series, target, at, fields))

    def outcome(
        self,
        series: str,
        target: Any,
        value: Any,
        *,
        features: Mapping[str, Any] | None = None,
        at: When | None = None,
    ) -> Result:
        """What happened. Another value for the same target is a revision."""
        fields = dict(value=value, features=features)
        return self._emit(self._compose("outcomes", series, target, at, fields))

    def withdraw(self, series: str, target: Any, *, at: When | None = None) -> Result:
        """Take an outcome back."""
        return self._emit(self._compose("outcomes", series, target, at, {"withdrawn": True}))

    def request(
        self,
        series: str,
        target: Any,
        *,
        cutoff: When | int | None = None,
        features: Mapping[str, Any] | None = None,
        wait: Duration | None = None,
        at: When | None = None,
    ) -> Result:
        """Open a round, which then publishes a record even if nobody answers."""
        fields = dict(cutoff=cutoff, features=features, wait=wait)
        return self._emit(self._compose("requests", series, target, at, fields))

    @abstractmethod
    def _emit(self, record: Outgoing) -> Result: ...

    def _compose(
        self, topic: str, series: str, target: Any, at: When | None, given: dict[str, Any]
    ) -> Outgoing:
        try:
            payload = _encode({"series": series, **self._fields(target, given | {"at": at})})
            message = decode(self._timezone, topic, payload, time.time_ns() // 1000)
        except BadRecord as error:
            raise BadRecord(error.reason, f"series {repr(series)[:60]}: {error}") from None
        return topic, message.series, payload

    def _fields(self, target: Any, given: dict[str, Any]) -> dict[str, Any]:
        fields = {name: value for name, value in given.items() if value is not None}
        if _is_many(target):
            fields["targets"] = [self._spell(each, "target") for each in target]
            if "value" in given:
                values = _rows(fields.pop("value", None), len(fields["targets"]))
                fields["values"] = [_value(each) for each in values]
        else:
            fields["target"] = self._spell(target, "target")
            if "value" in given:
                fields["value"] = _value(given["value"])
        for name, role in (("cutoff", "cutoff"), ("at", "time")):
            if name in fields:
                fields[name] = self._spell(fields[name], role)
        if (confidence := fields.get("confidence")) is not None:
            expert = fields["expert"]
            fields["confidence"] = (
                [check_confidence(each, expert) for each in confidence]
                if _is_many(confidence)
                else check_confidence(confidence, expert)
            )
        return fields

    def _spell(self, moment: Any, role: str) -> int | str:
        """A time with no offset stays so, and is read in the service's time zone."""
        kind, key = identify(moment, self._timezone, role)
        if isinstance(moment, str):
            return str(moment)
        if kind != "time":
            return key
        if isinstance(moment, np.datetime64):
            whole_day = np.datetime_data(moment.dtype)[0] == "D"
            moment = moment.astype("datetime64[D]" if whole_day else "datetime64[us]").item()
        return str(moment.isoformat()).replace("+00:00", "Z")


def _is_many(value: Any) -> bool:
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes)
        and getattr(value, "ndim", 1) > 0
    )


def _rows(values: Any, count: int) -> list[Any]:
    # A data frame would iterate over its columns.
    rows = np.asanyarray(values) if hasattr(values, "__array__") else values
    if not _is_many(rows) or len(rows := list(rows)) != count:
        raise BadRecord("bad-value", f"{count} targets need a sequence of {count} values")
    return list(rows)


def _value(value: Any) -> float | list[float] | None:
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    if (array := numbers(value, "value")) is None:
        return None
    plain: float | list[float] = array.tolist() if np.ndim(value) else array.item()
    return plain


def _encode(record: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(record, enc_hook=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadRecord("bad-field", f"the record cannot be written as JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.datetime64 | np.ndarray) and value.dtype.kind == "M":
        value = value.astype("datetime64[us]")
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}")
