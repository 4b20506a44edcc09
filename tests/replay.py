"""Runs events through one lane, in batches and through crashes."""

import numpy as np
import pytest

from stream import snapshot
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from stream.output import Output
from stream.selection import Selection


def replay(settings, events, batch_size=4096, crash_after=(), finish=True):
    """After each batch whose number is in `crash_after`, only the snapshot survives."""
    settings = monitor_settings(**settings) if isinstance(settings, dict) else settings
    lane, select, output = Lane("watched", settings), Selection(settings), Output()
    for number, start in enumerate(range(0, len(events), batch_size)):
        output.extend(lane.process(select(events[start : start + batch_size])))
        if number in crash_after:
            stored = snapshot.encode(lane.state())
            lane = Lane("watched", settings)
            lane.restore(snapshot.decode(stored))
    return output.extend(lane.finish()) if finish else output


def firing(output):
    return [alert for alert in output.alerts if alert["status"] == "firing"]


def surprises(output):
    return np.concatenate([scored.surprise for scored in output.scored])


def assert_same_results(first, second, tolerance=1e-3):
    np.testing.assert_allclose(surprises(first), surprises(second), tolerance, tolerance)
    exact = ("id", "status", "time", "entity", "count", "entities", "reason", "origin")
    for one, other in zip(first.alerts, second.alerts, strict=True):
        assert [one.get(key) for key in exact] == [other.get(key) for key in exact]
        assert one["score"] == pytest.approx(other["score"], rel=tolerance, abs=0.011)


def assert_repeatable(settings, events, batch_sizes=(1, 7), crashes=4):
    """Neither batch size nor a crash changes the results, which must include an alert."""
    whole = replay(settings, events)
    assert firing(whole)
    for batch_size in batch_sizes:
        batches = -(-len(events) // batch_size)
        stops = set(np.random.default_rng(batch_size).integers(batches, size=crashes).tolist())
        assert_same_results(whole, replay(settings, events, batch_size, stops))
