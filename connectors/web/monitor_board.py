"""Each monitor's state and rate, from the statuses of its lanes."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from connectors.deployment import Deployment
from stream.controls import Controls
from stream.history import TRACE_POINTS
from stream.units import DAY, SECOND, format_instant
from stream.wording import counted, plain_number

Status = dict[str, Any]
_SAMPLE_SECONDS = 2.0
_SAMPLES = 6
_STALE_SECONDS = 60
_SHORTEST_SILENCE = 60.0
_MISSED_EVENTS = 20
_LAG_SECONDS = 10
_SMALLEST_LAG = 1_000

_log = logging.getLogger(__name__)


class _Flow:
    """One monitor's count of events, against the wall clock."""

    def __init__(self, now: float, events: int) -> None:
        self.samples = deque([(now, events)], maxlen=_SAMPLES)
        self.last_event = now
        self.longest_gap = 0.0

    def note(self, now: float, events: int) -> None:
        if events != self.samples[-1][1]:
            self.longest_gap = max(now - self.last_event, self.longest_gap * 0.999)
            self.last_event = now
        if events < self.samples[-1][1]:
            self.samples = deque(maxlen=_SAMPLES)  # A lane has gone, or started afresh.
        self.samples.append((now, events))

    def rate(self, now: float, events: int) -> float | None:
        then, before = self.samples[0]
        return max(events - before, 0) / (now - then) if now - then >= 0.5 else None


class MonitorBoard:
    def __init__(self, deployment: Deployment, clock: Callable[[], float] = time.time) -> None:
        self._deployment = deployment
        self._clock = clock
        self._flows: dict[str, _Flow] = {}

    @contextmanager
    def sampling(self) -> Iterator[None]:
        """Follows the rates in the background, so that the first visitor already sees them."""
        stopping = threading.Event()

        def keep_sampling() -> None:
            while not stopping.is_set():
                try:
                    self.sample()
                except Exception:
                    _log.exception("cannot read the monitors' statuses")
                stopping.wait(_SAMPLE_SECONDS)

        thread = threading.Thread(target=keep_sampling, name="rates", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(_SAMPLE_SECONDS)

    def sample(self) -> None:
        now = self._clock()
        for name, lanes in self.lanes().items():
            if lanes:
                events = _total(lanes, "events")
                self._flows.setdefault(name, _Flow(now, events)).note(now, events)

    def lanes(self) -> dict[str, list[Status]]:
        grouped: dict[str, list[Status]] = {name: [] for name in self._deployment.monitors}
        for status in self._deployment.statuses():
            grouped.get(status["monitor"], []).append(status)
        return grouped

    def all(self) -> list[dict[str, Any]]:
        return [self.describe(name, lanes) for name, lanes in self.lanes().items()]

    def describe(self, name: str, lanes: list[Status]) -> dict[str, Any]:
        settings, controls = self._deployment.monitors[name], self._deployment.controls(name)
        state, detail = self.state(name, lanes)
        threshold, critical = controls.threshold(), controls.threshold("critical")
        reached, now = _highest(lanes, "reached"), self.now(lanes)
        return {
            "name": name,
            "kind": settings.kind,
            "state": state,
            "detail": detail,
            "rate": self._rate(name, lanes),
            "events": _total(lanes, "events"),
            "lag": sum(lane.get("lag") or 0 for lane in lanes),
            "surprise": _highest(lanes, "surprise"),
            "threshold": threshold and threshold.text,
            "limit": limit_under(controls, lanes),
            "critical": critical and critical.text,
            "open_incidents": sum(lane["open_incidents"] for lane in lanes),
            "silences": sum(
                (each["until"] or now + 1) > now for each in controls.silences.values()
            ),
            "reached": None if reached is None else format_instant(reached),
            "shards": settings.shards,
            "labels": settings.labels,
            "runbook": settings.runbook,
            "notes": list(dict.fromkeys(note for lane in lanes for note in _notes(lane))),
            "trace": _merged_trace(lanes),
        }

    def now(self, lanes: list[Status]) -> int:
        """The present for a monitor: the wall clock, unless its events are from another time."""
        wall, reached = round(self._clock() * SECOND), _highest(lanes, "reached")
        return wall if reached is None or 0 <= wall - reached < 7 * DAY else reached

    def state(self, name: str, lanes: list[Status]) -> tuple[str, str]:
        """The state in a word or two, and a few more on it."""
        shards, now = self._deployment.monitors[name].shards, self._clock()
        if not lanes:
            return "starting", "no worker runs it yet"
        if (age := now - min(lane["updated"] for lane in lanes)) > _STALE_SECONDS:
            return "stalled", f"no word from its worker for {_span(age)}"
        lag, rate = sum(lane.get("lag") or 0 for lane in lanes), self._rate(name, lanes)
        if lag > max(_SMALLEST_LAG, _LAG_SECONDS * (rate or 0)):
            return "lagging", f"{counted(lag, 'event')} behind"
        if reason := self._lack_of_data(name, lanes):
            return "no data", reason
        if learning := [lane["learning"] for lane in lanes if lane["learning"]]:
            seen, needed = min(learning)
            return "learning", f"{seen:,}/{needed:,}"
        if len(lanes) < shards:
            return "starting", f"{len(lanes)} of {shards} shards"
        return "watching", ""

    def _lack_of_data(self, name: str, lanes: list[Status]) -> str | None:
        if not _total(lanes, "events"):
            return "no event yet"
        scored = self._deployment.monitors[name].scored_fields()
        unseen = [each for each in scored if all(each in lane["unseen_fields"] for lane in lanes)]
        if unseen:
            return f"no event has {', '.join(unseen)}"
        flow, pace = self._flows.get(name), _highest(lanes, "pace")
        if flow is None or flow.samples[-1][1] != _total(lanes, "events"):
            return None
        # A slow or bursty source is not a dead one.
        usual = max(3 * flow.longest_gap, _MISSED_EVENTS / pace if pace else 0)
        quiet = self._clock() - flow.last_event
        return f"no event for {_span(quiet)}" if quiet > max(_SHORTEST_SILENCE, usual) else None

    def _rate(self, name: str, lanes: list[Status]) -> float | None:
        flow = self._flows.get(name)
        return flow.rate(self._clock(), _total(lanes, "events")) if flow else None


def limit_under(controls: Controls, lanes: list[Status]) -> float | None:
    """The surprise that the monitor's threshold stands for now. A budget needs a pace."""
    threshold, pace = controls.threshold(), _highest(lanes, "pace")
    if pace is None:
        return threshold.surprise if threshold else None
    return plain_number(controls.limits("warning", np.array([pace]), None)[0])


def _total(lanes: list[Status], counter: str) -> int:
    return sum(lane["counters"][counter] for lane in lanes)


def _highest(lanes: list[Status], key: str) -> Any:
    return max((lane[key] for lane in lanes if lane.get(key) is not None), default=None)


def _notes(lane: Status) -> list[str]:
    """A connector that can suggest a nearer name has already noted a missing field."""
    missing = (f"no event has {name!r}" for name in lane["unseen_fields"])
    return [*lane["notes"], *(each for each in missing if each not in " ".join(lane["notes"]))]


def _merged_trace(lanes: list[Status]) -> list[Any]:
    if len(lanes) == 1:
        return lanes[0]["trace"]
    points = sorted(
        (point for lane in lanes for point in lane["trace"]),
        key=lambda each: (each[0], each[1] or 0),
    )
    return list({point[0]: point for point in points}.values())[-TRACE_POINTS:]


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.0f} h"
