"""Small seeded streams of events, one a second."""

import numpy as np

from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from tests.replay import firing, replay

COUNTRIES = ["DE", "FR", "US", "GB", "ES"]


def gaussian(count, width=3, seed=0):
    values = np.random.default_rng(seed).normal(50, 5, (width, count))
    return dict(zip("abcdefghijklmnop", values, strict=False))


def choice(count, values, seed=1, shares=None):
    return np.random.default_rng(seed).choice(values, count, p=shares).astype(object)


def settings_for(columns, **keys):
    fields = [name for name in columns if name != keys.get("entity")]
    return {"kind": "event", "fields": fields, "threshold": 5, **keys}


def watch(columns, **keys):
    return replay(settings_for(columns, **keys), Batch.of(columns))


def lane_for(columns, **keys):
    return Lane("watched", monitor_settings(**settings_for(columns, **keys)))


def alerted_rows(output):
    return [alert["origin"]["row"] for alert in firing(output)]


def resolved(output):
    return [alert for alert in output.alerts if alert["status"] == "resolved"]
