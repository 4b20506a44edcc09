"""Seeded series for tests."""

from datetime import datetime

import numpy as np

from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from stream.units import SECOND, to_instant

MONDAY = 1_704_067_200
MINUTE, HOUR, DAY = 60, 3_600, 86_400


def noise(length, seed=0, level=100.0):
    return np.random.default_rng(seed).normal(level, 1, length)


def points(values, step=MINUTE, start=MONDAY):
    return Batch.of({"v": np.asarray(values)}, start + step * np.arange(len(values)))


def fleet(table, step=MINUTE):
    """A column of the table for each host; NaN is no event."""
    rows, hosts = np.nonzero(~np.isnan(table))
    names = [f"h{host}" for host in hosts]
    return Batch.of({"v": table[rows, hosts], "host": names}, MONDAY + step * rows)


def arrivals(counts, seed=0, step=MINUTE):
    """`counts[i, h]` events of host h at random moments of interval i."""
    rng = np.random.default_rng(seed)
    counts = np.asarray(counts).reshape(len(counts), -1)
    rows, hosts = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))
    times = MONDAY + step * rows + rng.integers(step, size=len(rows))
    order = np.argsort(times, kind="stable")
    columns = {"host": [f"h{host}" for host in hosts[order]], "v": rng.gamma(9, 2, len(rows))}
    return Batch.of(columns, times[order])


def series(**keys):
    return {"kind": "series", "value": "v", "threshold": 5, **keys}


def counts(**keys):
    return {"kind": "series", "every": "1m", "entity": "host", "threshold": 5, **keys}


def lane_of(settings):
    return Lane("watched", monitor_settings(**settings))


def place(alert, step=MINUTE):
    """How many steps after the start an alert is dated."""
    return (to_instant(datetime.fromisoformat(alert["time"])) / SECOND - MONDAY) / step


def reasons(output):
    return [alert["reason"] for alert in output.alerts if alert["status"] == "resolved"]
