"""The JSON records on the topics, each defined once."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from mixable.limits import NAME_LENGTH

Name = Annotated[str, Meta(min_length=1, max_length=NAME_LENGTH)]
Moment = Annotated[int | str, Meta(description="An ISO 8601 time or date, an integer or an id")]
Value = Annotated[float | tuple[float, ...] | None, Meta(description="null means missing")]
Brief = Annotated[str, Meta(max_length=64)]
Confidence = Annotated[float, Meta(ge=0, le=1)]


class Record(
    msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """The class variables stand in for fields that a kind lacks, so that all are read alike."""

    series: Name
    target: Moment | None = None
    targets: list[Moment] | None = None
    at: Annotated[Brief | None, Meta(description="The record's time, if not when written")] = None


class RoundRecord(Record, kw_only=True):
    cutoff: Moment | None = None
    wait: Annotated[float | Brief | None, Meta(description="Overrides the configured wait")] = None


class ForecastRecord(RoundRecord, kw_only=True):
    """One expert's forecast of `target`, or its `values` for `targets`."""

    expert: Name
    value: Value | UnsetType = UNSET
    values: list[Value] | None = None
    confidence: Confidence | list[Confidence] | None = None

    withdrawn: ClassVar[bool] = False


class OutcomeRecord(Record, kw_only=True):
    """What happened. A changed value is a revision."""

    value: Value | UnsetType = UNSET
    values: list[Value] | None = None
    withdrawn: bool = False
    # What models are told of the target, over and above its requests' features.
    features: dict[str, Any] = {}

    cutoff: ClassVar[None] = None
    wait: ClassVar[None] = None
    confidence: ClassVar[None] = None


class RequestRecord(RoundRecord, kw_only=True):
    """Opens a round, which then publishes a record even if nobody answers.

    With `targets`, a feature that is an equally long list gives one value to each.
    """

    features: dict[str, Any] = {}

    value: ClassVar[None] = None
    confidence: ClassVar[None] = None
    withdrawn: ClassVar[bool] = False


class MergedRecord(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """The result of a round. Target and cutoff are spelt as in the record that opened it."""

    series: str
    target: Moment
    cutoff: Moment | None = None
    value: float | Sequence[float] | None
    weights: dict[str, float]
    correction: float | list[float] | None = None
    extras: dict[str, float] = {}
    status: Literal["merged", "fallback", "no-forecast"] = "merged"
    at: Annotated[str, Meta(description="When the round closed, on the series' clock")]


RECORDS: dict[str, type[Record]] = {
    "forecasts": ForecastRecord,
    "outcomes": OutcomeRecord,
    "requests": RequestRecord,
}
