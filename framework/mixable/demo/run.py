"""Sending the simulated grid through the service, and scoring what it publishes."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.config import Config
from mixable.demo.grid import REGIONS, simulate
from mixable.rounds.records import MergedRecord
from mixable.sending.table_records import TableRecords
from mixable.sending.writing import write_instants
from mixable.service import serve
from mixable.service.processes import on_termination
from mixable.times import DAY, parse_instant, zone
from mixable.transports import connect
from mixable.transports.settings import HttpSettings

# A name, the hours forecast, its RMSE, and the merged forecast's RMSE on those same hours.
Score = tuple[str, int, float, float]

_DAY_SECONDS = 3.0
# A region has an outcome each hour. The next day's forecasts come with that of 10:00.
_INSTANTS_A_DAY = 24 * len(REGIONS)


class Demo:
    """So many days of history at once, and then more at a pace that one can watch."""

    def __init__(self, folder: Path, days: int, live_days: int) -> None:
        self._days, self._live_days = days, live_days
        self._config = Config(
            name="simulated-grid",
            transport=f"sqlite:///{folder / 'demo.db'}",
            aggregator={"name": "auto", "intervals": [0.9]},
        )
        self._timezone = zone(self._config.timezone)
        grid = simulate(days + live_days + 1, turning_day=days - min(days // 2, 15))
        self._table = read_table(grid, TableOptions(), self._timezone)
        self._instants = iter(TableRecords(self._table, self._timezone, time.time_ns() // 1000))

    async def merge_history(self, report: Callable[[int, int], None]) -> list[Score]:
        config = msgspec.structs.replace(self._config, http=HttpSettings(enabled=False))
        count = len(REGIONS) + self._days * _INSTANTS_A_DAY
        merged = {}
        async with connect(config) as transport:
            history = islice(self._instants, count)
            await write_instants(transport, history, lambda done: report(done, 2 * count))
            await serve(config, until_idle=True)
            async for batch in transport.read("merged"):
                for record in batch:
                    result = msgspec.json.decode(record.value or b"", type=MergedRecord)
                    target = parse_instant(str(result.target), self._timezone)
                    merged[result.series, target] = result.value
        return self._scores(merged)

    async def go_live(self, listening: Callable[[str], object]) -> None:
        """Serve the dashboard until the days run out, or until a signal to stop."""
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        on_termination(lambda: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
        async with connect(self._config) as transport, asyncio.TaskGroup() as tasks:
            tasks.create_task(serve(self._config, stop=stop, listening=listening))
            for _ in range(self._live_days):
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), _DAY_SECONDS)
                    break
                day = islice(self._instants, _INSTANTS_A_DAY)
                await write_instants(transport, day, lambda _: None)
            stop.set()

    def _scores(self, merged: Mapping[tuple[str, int], object]) -> list[Score]:
        table = self._table
        past = np.flatnonzero(table.target < table.target.min() + self._days * DAY)
        demand = table.outcomes.value[np.argsort(table.outcomes.round)[past], 0]
        keys = ((table.series_names[table.series[i]], int(table.target[i])) for i in past)
        ours = np.array([merged[key] for key in keys]) - demand
        forecasts = table.forecasts[past, :, 0]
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
