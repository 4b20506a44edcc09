"""Seeded payments with planted anomalies, and a monitor of every kind to watch them."""

import numpy as np

from connectors.config import Config
from stream.batch import Batch
from tests.kafka.broker import wait_for
from tests.replay import replay

START = 1_700_000_000
PER_SECOND = 20
MONITORS = {
    "event": {"kind": "event", "fields": ["amount", "size"], "entity": "payer", "threshold": 4},
    "embedding": {"kind": "embedding", "vector": "vector", "entity": "payer", "threshold": 4},
    "series": {
        "kind": "series",
        "value": "amount",
        "aggregate": "sum",
        "entity": "shop",
        "every": "5s",
        "threshold": 4,
    },
    "graph": {"kind": "graph", "from": "payer", "to": "payee", "window": "10s", "threshold": 3},
}


def payments(first, count, calm=False):
    """Event n is the same in every call. One in 400 is odd, and one in 2,000 begins a fan-out."""
    for number in range(first, first + count):
        draw = np.random.default_rng(number)
        is_odd = not calm and number > 1000 and number % 400 == 0
        is_fan = not calm and number > 4000 and number % 2000 < 60
        yield {
            "ts": START + number / PER_SECOND,
            "payer": f"fan{number // 2000}" if is_fan else f"u{draw.integers(60)}",
            "payee": f"mule{number}" if is_fan else f"u{draw.integers(60)}",
            "shop": f"s{number % 3}",
            "amount": round(draw.normal(50, 5) + 5000 * is_odd, 2),
            "size": round(draw.normal(10, 1), 2),
            "vector": (draw.normal([-9 if is_odd else 9, 9, 0, 0], 1)).round(2).tolist(),
        }


def configure(broker, name, monitors, source=None, **keys):
    """Reads the topic `name` from its start, and alerts to ``name-alerts``."""
    kafka = {"brokers": broker.address, "topics": [name], "start": "earliest", **(source or {})}
    keys = {"time": "ts", "sinks": [{"kafka": {"topic": f"{name}-alerts"}}], **keys}
    return Config(name=name, source={"kafka": kafka}, monitors=monitors, **keys)


def watch(*kinds, **changes):
    return {kind: {**MONITORS[kind], **changes} for kind in kinds}


def counted(service, counter="events"):
    """By monitor, over all shards and workers."""
    totals = dict.fromkeys(service.monitors, 0)
    for status in service.statuses():
        totals[status["monitor"]] += status["counters"][counter]
    return totals


def await_events(service, count):
    wait_for(lambda: set(counted(service).values()) == {count}, what=f"{count} events")


def await_alerts(service, count, **wanted):
    """Alerts and notices that have these values."""

    def enough():
        found = [each for each in service.recent_alerts() if wanted.items() <= each.items()]
        return found if len(found) >= count else None

    return wait_for(enough, what=f"{count} alerts with {wanted}")


def replayed(settings, events):
    """The alerts of one monitor on these events, without Kafka."""
    columns = {name: [event[name] for event in events] for name in events[0]}
    return replay(settings, Batch.of(columns, columns["ts"]), finish=False).alerts
