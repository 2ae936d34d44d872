"""The command-line options of `backtest` and `send`, one for each key of `[table]`."""

from collections.abc import Callable
from typing import Any, get_args, get_origin

import click
import msgspec

from mixable.analysis.tables.options import TableOptions
from mixable.errors import ConfigError


def table_options[Command: Callable[..., Any]](command: Command) -> Command:
    for field in reversed(msgspec.structs.fields(TableOptions)):
        kind, meta = get_args(field.type)
        command = click.option(
            f"--{field.name.replace('_', '-')}",
            help=meta.description,
            type={int: int, bool: bool}.get(kind, str),
            is_flag=kind is bool,
            multiple=get_origin(kind) is tuple,
            default=None,
        )(command)
    return command


def overridden(configured: TableOptions, given: dict[str, Any]) -> TableOptions:
    chosen = {name: value for name, value in given.items() if value not in (None, ())}
    try:
        return msgspec.convert(msgspec.structs.asdict(configured) | chosen, TableOptions)
    except msgspec.ValidationError as error:
        raise ConfigError(str(error)) from None
