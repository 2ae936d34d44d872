"""Sending the simulated grid through the service, and scoring what it publishes."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.config import Config
from mixable.demo.grid import simulate
from mixable.rounds.records import MergedRecord
from mixable.sending.table_records import TableRecords
from mixable.sending.writing import write_instants
from mixable.service import serve
from mixable.times import parse_instant, zone
from mixable.transports import connect

# A name, the hours forecast, its RMSE, and the merged forecast's RMSE on those same hours.
Score = tuple[str, int, float, float]


async def run_demo(folder: Path, days: int, report: Callable[[int, int], None]) -> list[Score]:
    config = Config(name="demo", transport=f"sqlite:///{folder / 'demo.db'}")
    timezone = zone(config.timezone)
    table = read_table(simulate(days), TableOptions(series_name="simulated-grid"), timezone)
    instants = TableRecords(table, timezone, time.time_ns() // 1000)
    merged = {}
    async with connect(config) as transport:
        await write_instants(transport, instants, lambda done: report(done, 2 * len(instants)))
        await serve(config, until_idle=True)
        async for batch in transport.read("merged"):
            for record in batch:
                result = msgspec.json.decode(record.value or b"", type=MergedRecord)
                merged[parse_instant(str(result.target), timezone)] = result.value

    demand = table.outcomes.value[np.argsort(table.outcomes.round), 0]
    ours = np.array([merged[target] for target in table.target.tolist()]) - demand
    forecasts = table.forecasts[:, :, 0]
    rivals = dict(zip(table.experts, forecasts.T, strict=True))
    rivals["(plain mean)"] = np.nanmean(forecasts, axis=1)
    scores = []
    for name, forecast in rivals.items():
        hours = ~np.isnan(forecast)
        scores.append(
            (name, int(hours.sum()), _rmse((forecast - demand)[hours]), _rmse(ours[hours]))
        )
    return sorted(scores, key=lambda score: score[2])


def _rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
