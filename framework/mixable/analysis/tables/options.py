"""How to read a table: a config's `[table]`, `backtest`'s keywords and command-line options."""

from typing import Annotated

import msgspec
from msgspec import Meta


class TableOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table in the standard form needs none of these."""

    # Which column is which.
    target: Annotated[
        str | None,
        Meta(description="Column of the target (default: ds). Join several with commas."),
    ] = None
    outcome: Annotated[str | None, Meta(description="Column of the outcome (default: y).")] = None
    series: Annotated[
        str | None,
        Meta(description="Column of the series (default: unique_id). Join several with commas."),
    ] = None
    series_name: Annotated[
        str, Meta(description="Name of the one series of a table with no series column.")
    ] = "default"
    cutoff: Annotated[
        str | None, Meta(description="Column of when each forecast is due (default: cutoff).")
    ] = None
    available_at: Annotated[
        str | None,
        Meta(description="Column of when each outcome became known (default: available_at)."),
    ] = None
    experts: Annotated[
        tuple[str, ...], Meta(description="Take only these experts; * is a wildcard.")
    ] = ()
    ignore: Annotated[
        tuple[str, ...], Meta(description="Leave out these columns or experts; * is a wildcard.")
    ] = ()
    where: Annotated[
        tuple[str, ...],
        Meta(description="Keep only rows that pass a test such as 'horizon>=0' or 'zone=N,S'."),
    ] = ()
    long: Annotated[
        str | None,
        Meta(description="Columns of a long table: EXPERT,VALUE or EXPERT,COMPONENT,VALUE."),
    ] = None
    components: Annotated[
        tuple[str, ...],
        Meta(description="Labels of a vector's entries, in order, as they end the column names."),
    ] = ()
    outcomes: Annotated[
        str | None, Meta(description="File of outcomes, when they are apart from the forecasts.")
    ] = None
    outcomes_target: Annotated[
        str | None,
        Meta(description="Column of the target in the file of outcomes, if it has another name."),
    ] = None

    # When things are known.
    gate: Annotated[
        str | None, Meta(description="Local time of day at which forecasts are due, as in 10:00.")
    ] = None
    gate_days: Annotated[
        int, Meta(ge=0, le=36_525, description="Days from the gate to the target's day.")
    ] = 1
    lead: Annotated[
        str | None,
        Meta(description="Forecasts are due this long before the target: 24h, or a step count."),
    ] = None
    one_step: Annotated[
        bool, Meta(description="With no cutoff, a forecast may use all earlier targets' outcomes.")
    ] = False
    cutoff_earlier: Annotated[
        str | None,
        Meta(description="Forecasts are due this long before the cutoff column says, as in 3d."),
    ] = None
    outcome_delay: Annotated[
        str | None,
        Meta(
            description="Outcomes are known this long after available_at, or else after their "
            "target: 14h, or a step count."
        ),
    ] = None
    time_marks: Annotated[
        str | None,
        Meta(description="Whether a target time is the start or the end of its interval."),
    ] = None

    # What settles an ambiguous file.
    date_order: Annotated[
        str | None, Meta(description="Order of day, month and year in dates: dmy, mdy or ymd.")
    ] = None
    time_format: Annotated[
        str | None,
        Meta(
            description="Numbers that are times: spreadsheet (45301.75), unix (1704909600), "
            "digits (2024011018), or none."
        ),
    ] = None
    period: Annotated[
        str | None,
        Meta(description="Length of the periods that --target DATE,NUMBER counts from 1: 30m."),
    ] = None
    decimal: Annotated[str | None, Meta(description="Decimal mark of numbers: point or comma.")] = (
        None
    )
    missing: Annotated[
        tuple[str, ...], Meta(description="A word or number that means no value, as in -999.")
    ] = ()
    clock_changes_by_order: Annotated[
        bool,
        Meta(description="Place repeated local times by row order, and drop skipped ones."),
    ] = False
    keep: Annotated[
        str | None,
        Meta(description="Which of two rows that disagree counts: first or last."),
    ] = None
    encoding: Annotated[
        str | None, Meta(description="Encoding of a text file that is not Unicode, as in cp1250.")
    ] = None
    sheet: Annotated[str | None, Meta(description="Sheet to read from a workbook.")] = None
