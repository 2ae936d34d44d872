"""`mixable send`."""

import time
from pathlib import Path
from typing import Any
lazy import asyncio

import click

from mixable.cli.table_options import overridden, table_options
from mixable.cli.terminal import progress
from mixable.errors import InputError
from mixable.text import counted
lazy from mixable.analysis.tables.read import read_table
lazy from mixable.api import make_game
lazy from mixable.config import Config, load_config
lazy from mixable.sending.json_lines import line_instants
lazy from mixable.sending.table_records import TableRecords
lazy from mixable.sending.writing import write_instants
lazy from mixable.times import zone
lazy from mixable.transports import connect

_JSON_LINES = (".jsonl", ".ndjson", ".json")


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(allow_dash=True))
@table_options
def send(config: Path, file: str, **options: Any) -> None:
    """Write a table's rows in the order they became known, or JSON Lines (- for standard input)."""
    settings = load_config(config)

    async def write(instants: Any) -> int:
        async with connect(settings) as transport:
            with progress("Sending") as report:
                return await write_instants(transport, instants, lambda n: report(n, len(instants)))

    written = asyncio.run(write(_instants(settings, file, options)))
    click.echo(f"Sent {counted(written, 'record')} to {settings.name}.", err=True)


def _instants(config: Config, file: str, options: dict[str, Any]) -> Any:
    timezone = zone(config.timezone)
    if file == "-" or file.lower().endswith(_JSON_LINES):
        try:
            with click.open_file(file, "rb") as stream:
                data = stream.read()
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from None
        return line_instants(data, file, timezone)

    vector = make_game(config.game).vector
    table = read_table(file, overridden(config.table, options), timezone, vector=vector)
    for remark in table.remarks:
        click.echo(remark, err=True)
    return TableRecords(table, timezone, time.time_ns() // 1000, requests=bool(config.experts))
