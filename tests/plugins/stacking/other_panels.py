"""Panels of other shapes, made from public series with simple experts that see no future."""

import numpy as np
import polars as pl

from tests.needs import public_data

# The series, its rows a day, the days that the experts are fitted on, and the hours from each
# cutoff to the start of the day that it forecasts.
OTHERS = {
    "pjm": ("eia930_pjm_2020_2024", 24, 366, (12,)),
    "gefcom": ("gefcom2014e", 24, 365, (14,)),
    "gefcom_3_days": ("gefcom2014e", 24, 365, (0, 24, 48)),
    "france_15min": ("france_rte_2025_15min", 96, 60, (0,)),
}


def other_panel(name, days=1100):
    series, per_day, fitted, gates = OTHERS[name]
    source = pl.read_csv(public_data(f"series/{series}.csv.gz"), try_parse_dates=True)
    days = min(days, len(source) // per_day)
    columns = {c.name: c.to_numpy()[: days * per_day].reshape(days, -1) for c in source}
    times, parts = columns["time"], []
    for gate in gates:
        cutoffs = times[:, :1] - np.timedelta64(60 * gate + 1, "m")
        table = {"ds": times, "cutoff": cutoffs.repeat(per_day, 1), "y": columns["demand"] * 1.0}
        table |= _experts(columns, fitted, lag=1 + -(-gate // 24))
        parts.append(pl.DataFrame({key: rows[fitted:].ravel() for key, rows in table.items()}))
    return pl.concat(parts)


def _experts(columns, fitted, lag):
    """`lag` is the age in days of the newest whole day that is known at the cutoff."""
    demand = columns["demand"] * 1.0
    days = np.arange(len(demand))

    def regression(*inputs):
        forecasts = np.empty_like(demand)
        for slot, target in enumerate(demand.T):
            parts = (np.broadcast_to(values, demand.shape)[:, slot] for values in inputs)
            design = np.column_stack([np.eye(7)[days % 7], *parts])
            rows = np.isfinite(design.sum(1) + target) & (days > 14) & (days < fitted - lag)
            forecasts[:, slot] = design @ np.linalg.lstsq(design[rows], target[rows])[0]
        return forecasts

    latest, last_week = np.roll(demand, lag, 0), np.roll(demand, 7, 0)
    experts = {
        "latest_day": latest,
        "last_week": last_week,
        "two_weeks": (last_week + np.roll(demand, 14, 0)) / 2,
        "autoregression": regression(latest, last_week, latest[:, -1:]),
    }
    if "operator_forecast" in columns:
        experts["operator"] = columns["operator_forecast"] * 1.0
    if "temperature" in columns:
        # A weather forecast: the truth, wrong by about a degree each day.
        heat = columns["temperature"] + np.random.default_rng(0).normal(size=(len(days), 1))
        daily, season = heat.mean(1, keepdims=True), days[:, None] * 2 * np.pi / 365.25
        weather = (heat, heat**2, daily, daily**2, np.sin(season), np.cos(season))
        earlier = np.roll(heat, lag, 0)
        experts["weather"] = regression(*weather)
        experts["weather_lags"] = regression(*weather, latest, earlier, earlier**2)
    return experts
