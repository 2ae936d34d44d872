"""When each forecast is due and each outcome is known."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mixable.analysis.tables.keys import Keys, Labels
from mixable.analysis.tables.local_time import SHORTEST_DAY, local_days, time_on
from mixable.analysis.tables.moments import Moments
from mixable.analysis.tables.numbered_times import LEAST, likeness
from mixable.analysis.tables.sheet import Reading, first_true, listing, quoted
from mixable.analysis.tables.spellings import clock_time
from mixable.analysis.tables.table import Integers, Scale
from mixable.errors import ConfigError, InputError
from mixable.times import DAY, NO_TIME, as_datetime, duration, duration_text

_YEAR_LAST = re.compile(r"(?<![\d/.-])\d\d?([/.-])\d\d?\1(?:\d\d){1,2}\b")
_YEAR = r"(?:^|[^0-9])((?:19|20)[0-9]{2})$"
_PLURAL = {"time": "times", "integer": "whole numbers"}


@dataclass(frozen=True)
class Timing:
    """All per row."""

    clock: Scale
    cutoff: Integers | None
    due: Integers
    # When the outcome is known, unless its report says.
    known: Integers
    # Of outcomes, on the clock's scale.
    delay: int


def read_timing(keys: Keys, reading: Reading) -> Timing:
    options = reading.options
    _question_ids(keys, reading)
    place = _place(keys, reading)
    clock = place.scale if keys.cutoff is None else keys.cutoff.scale
    if isinstance(keys.target, Moments) and (keys.target.scale, clock) == ("time", "integer"):
        raise InputError(f"{keys.sheet.origin}: the targets are times, so the cutoffs must be too")
    delay = span(options.outcome_delay, "--outcome-delay", clock)
    cutoff = None
    if keys.cutoff is not None:
        cutoff = keys.cutoff.shifted(-span(options.cutoff_earlier, "--cutoff-earlier", clock))
    elif options.cutoff_earlier is not None:
        raise ConfigError(f"--cutoff-earlier: {keys.sheet.origin} has no cutoffs; use --lead")
    open_rows = np.ones(len(keys.sheet), bool) if cutoff is None else cutoff == NO_TIME
    if not open_rows.any() and (options.gate or options.lead):
        reading.remarks.append("every row has its own cutoff, so --gate and --lead change nothing")

    if cutoff is not None and (clock != place.scale or isinstance(keys.target, Labels)):
        if open_rows.any():
            raise InputError(
                f"{keys.sheet.place(first_true(open_rows))} has no cutoff, "
                "and its target does not say when it is"
            )
        return Timing(clock, cutoff, cutoff, _latest(keys, cutoff) + max(delay, 1), delay)

    if open_rows.any():
        if (filling := _filling(place, reading)) is not None:
            cutoff = filling if cutoff is None else np.where(open_rows, filling, cutoff)
        elif clock == "time" and not options.one_step:
            _refuse_fine_targets(keys, first_true(open_rows))
    due = place.values if cutoff is None else cutoff
    if cutoff is not None and open_rows.any():
        due = np.where(cutoff == NO_TIME, place.values, cutoff)
    if options.time_marks == "start" and clock == "time":
        # The next interval starts with the next date, whereas a date alone stands for its end.
        ends = replace(place, values=place.values + _interval_lengths(keys))
        place = replace(ends, values=ends.shifted(-DAY if place.dates_in else 0))
    known = place.shifted(delay)
    return Timing(clock, cutoff, due, known, delay)


def check_scale(origin: str, available_at: Moments, clock: Scale) -> None:
    if available_at.scale != clock:
        raise InputError(
            f"{origin}: available_at holds {_PLURAL[available_at.scale]}, but the cutoffs, "
            f"or the targets where there are none, are in {_PLURAL[clock]}"
        )


def span(text: str | None, option: str, clock: Scale) -> int:
    if text is None or not (text := str(text).strip()).strip("0"):
        return 0
    if clock == "time":
        return duration(text, option)
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise ConfigError(f"{option}: the table has no times, so give a number of steps: {text!r}")
    return int(text)


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted with runs of digits as numbers, so that r2 comes before r10."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", _padded, name), name))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(24)


def _question_ids(keys: Keys, reading: Reading) -> None:
    """Hours that pass for ids would escape the gate, and a lead would count in the wrong unit."""
    options, target = reading.options, keys.target
    if isinstance(target, Labels):
        ids = pl.Series(target.names, dtype=pl.String)
    elif target.scale == "integer" and target.values.min() >= LEAST:
        ids = pl.Series(target.values).unique().sort().cast(pl.String)
    else:
        return
    if options.time_format == "none" or not (like := likeness(ids)):
        return
    doubt = (
        f"{keys.sheet.origin}: targets such as {quoted(ids[0])} are read as ids, but look like "
        f"times; give --time-format {like.time_format}, or --time-format none if they are ids"
    )
    hourly = like.finer_than_days and not options.one_step
    if keys.cutoff is not None and (keys.cutoff.values != NO_TIME).all():
        # An id's outcome is taken to be known just after its cutoff.
        misleads = hourly and keys.cutoff.scale == "time" and keys.available_at is None
    else:
        # A spreadsheet's days are the only ones that also count properly as ids.
        in_days = like.time_format == "spreadsheet" and str(options.lead).isdecimal()
        misleads = bool(hourly or options.gate or (options.lead and not in_days))
    if misleads:
        raise InputError(doubt)
    reading.remarks.append(doubt)


def _place(keys: Keys, reading: Reading) -> Moments:
    """Each target's place on a clock. That of a text target is its rank."""
    if isinstance(keys.target, Moments):
        return keys.target
    if keys.cutoff is not None:
        return Moments(keys.target.values, "integer")
    order = natural_order(keys.target.names)
    years = pl.Series(order).str.extract(_YEAR)
    # Q1 2025 would come before Q2 2024.
    jumbled = None if years.has_nulls() or years.is_sorted() else order[0]
    if dated := next(filter(_YEAR_LAST.search, order), jumbled):
        raise InputError(
            f"{keys.sheet.origin}: targets such as {quoted(dated)} do not sort by their dates; "
            "name a column of dates with --cutoff, or write the year first"
        )
    reading.remarks.append(
        f"targets are text with no cutoff, so they are taken in the order {listing(order, 3)}"
    )
    return Moments(keys.target.among(order), "integer")


def _filling(place: Moments, reading: Reading) -> Integers | None:
    """The cutoffs that a gate or a lead time gives."""
    options = reading.options
    if options.lead is not None:
        return place.shifted(-span(options.lead, "--lead", place.scale))
    if options.gate is None:
        return None
    if place.scale != "time":
        raise ConfigError("--gate needs targets that are times; use --lead with a number of steps")
    since, offset = clock_time(options.gate.strip(), reading.timezone) or (DAY, None)
    if since >= DAY or offset is not None:
        raise ConfigError(f"--gate: {options.gate!r} is not a local time of day such as 10:00")
    # Midnight belongs to the day that it ends, when times end their intervals.
    ends = place.dates_in is not None or options.time_marks == "end"
    ends |= place.ends and options.time_marks is None
    days = local_days(place.values - ends, reading.timezone) - options.gate_days
    return time_on(days, as_datetime(since).time(), reading.timezone)


def _targets(keys: Keys) -> pl.DataFrame:
    return pl.DataFrame({"series": keys.series.values, "target": keys.target.values})


def _latest(keys: Keys, cutoff: Integers) -> Integers:
    rows = _targets(keys).with_columns(cutoff=cutoff)
    return rows.select(pl.col("cutoff").max().over("series", "target")).to_series().to_numpy()


def _steps(keys: Keys) -> pl.DataFrame:
    """Each distinct target, with the time since the one before it in its series."""
    targets = _targets(keys).unique().sort("series", "target")
    return targets.with_columns(step=pl.col("target").diff().over("series"))


def _refuse_fine_targets(keys: Keys, row: int) -> None:
    steps = np.diff(keys.target.values)
    if len(keys.series.names) > 1 or (steps <= 0).any():
        steps = _steps(keys)["step"].drop_nulls().to_numpy()
    if len(steps) and (step := int(steps.min())) < SHORTEST_DAY:
        raise InputError(
            f"{keys.sheet.place(row)} has no cutoff, and targets are {duration_text(step)} apart. "
            "Say when forecasts are made: --gate 10:00 (on the day before), --lead 24h, "
            "or --one-step (each with all earlier outcomes known)"
        )


def _interval_lengths(keys: Keys) -> Integers:
    """An interval runs to the next target; before a gap it is as long as the one before it."""
    before, after = pl.col("step"), pl.col("step").shift(-1).over("series")
    length = pl.when(after.is_null() | (2 * after > 3 * before)).then(before).otherwise(after)
    lengths = _steps(keys).select("series", "target", length=length)
    rows = _targets(keys).join(lengths, ["series", "target"], "left", maintain_order="left")
    if rows["length"].has_nulls():
        raise InputError(
            f"{keys.sheet.place(first_true(rows['length'].is_null()))}: --time-marks start cannot "
            "tell the length of a series' only interval; use --outcome-delay instead"
        )
    return rows["length"].to_numpy()
