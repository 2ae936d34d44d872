"""Which columns hold the keys and the outcome: as the options say, or by their usual names."""

from collections.abc import Sequence

from mixable.analysis.tables import hubverse
from mixable.analysis.tables.keys import KeyColumns
from mixable.analysis.tables.long import Long
from mixable.analysis.tables.numbered_times import FORMATS
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.outcomes import outcome_columns
from mixable.analysis.tables.selection import ignored
from mixable.analysis.tables.sheet import Reading, Sheet
from mixable.analysis.tables.spellings import ORDERS
from mixable.errors import ConfigError
from mixable.limits import NAME_LENGTH

_CHOICES = {
    "time_marks": ("start", "end"),
    "date_order": ORDERS,
    "time_format": (*FORMATS, "none"),
    "decimal": ("point", "comma"),
    "keep": ("first", "last"),
}


def check_options(options: TableOptions) -> None:
    for name, choices in _CHOICES.items():
        if (value := getattr(options, name)) not in (None, *choices):
            raise ConfigError(f"{_flag(name)}: {value!r} is not one of {', '.join(choices)}")
    for name in ("experts", "ignore", "where", "components", "missing"):
        if isinstance(getattr(options, name), str):
            raise ConfigError(f"{_flag(name)} takes a list, not a single text")
    if (options.gate is not None) + (options.lead is not None) + options.one_step > 1:
        raise ConfigError("give only one of --gate, --lead and --one-step")
    if options.gate_days != 1 and options.gate is None:
        raise ConfigError("--gate-days needs --gate")
    if options.period and (options.target or "").count(",") != 1:
        raise ConfigError("--period needs the columns of the date and the period: --target Date,SP")
    if not 0 < len(options.series_name.strip()) <= NAME_LENGTH:
        raise ConfigError(f"--series-name takes a name of 1 to {NAME_LENGTH} characters")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def target_names(options: TableOptions, apart: bool) -> list[str]:
    """The names that the target's column may have."""
    given = (apart and options.outcomes_target) or options.target
    named = [given, *given.split(",")] if given else []
    usual = ["ds", *hubverse.TARGETS] + ["date"] * apart
    return named + usual if apart or not named else named


def key_roles(
    sheet: Sheet, apart: Sheet | None, hub: hubverse.Hub | None, long: Long | None, reading: Reading
) -> KeyColumns:
    options = reading.options
    target = options.target or (hub and sheet.find(*hubverse.TARGETS)) or "ds"
    if options.series:
        series = sheet.need_all(options.series, "--series")
    elif hub:
        series = hub.series
    else:
        series = [name] if (name := _usual(sheet, ["unique_id"], reading)) else []
    cutoffs = ["cutoff", *hubverse.CUTOFFS] if hub else ["cutoff"]
    available_at = options.available_at if apart is None else None
    return KeyColumns(
        target=sheet.need_all(target, "--target"),
        series=series,
        cutoff=optional_column(sheet, options.cutoff, "--cutoff", cutoffs, reading),
        available_at=optional_column(
            sheet, available_at, "--available-at", ["available_at"], reading
        ),
        within=long.within() if long else (),
    )


def outcome_names(
    sheet: Sheet, apart: Sheet | None, long: Long | None, reading: Reading
) -> list[str]:
    """The outcome's columns among the forecasts. With outcomes apart they are only set aside."""
    given = reading.options.outcome
    if apart is not None:
        return (
            [] if long else outcome_columns(sheet, [given or "y"]) + outcome_columns(sheet, ["y"])
        )
    columns = outcome_columns(sheet, [given or "y"])
    if given and not columns:
        sheet.need(given, "--outcome")
    if not columns:
        reading.remarks.append(
            f"{sheet.origin} has no column 'y', so no outcomes; see --outcome and --outcomes"
        )
    return columns


def optional_column(
    sheet: Sheet, given: str | None, option: str, usual: Sequence[str], reading: Reading
) -> str | None:
    return sheet.need(given, option) if given else _usual(sheet, usual, reading)


def _usual(sheet: Sheet, names: Sequence[str], reading: Reading) -> str | None:
    column = sheet.find(*names)
    return None if column is None or ignored([column], reading) else column
