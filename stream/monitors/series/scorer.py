"""From points in time order to verdicts, and from verdicts to the judge."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.series._contract import POINT, SeriesDetector, no_verdicts
from detectors.series._episodes import DAY, PATIENCE, Policy
from detectors.series._table import Records
from detectors.state import Stateful
from stream.batch import Batch
from stream.column import Column
from stream.judge import NEW_NORMAL
from stream.monitors.base import Finding, Scores
from stream.monitors.series.cadence import MOST_AT_ONCE, SILENT, Cadence
from stream.monitors.series.drift import Drift
from stream.monitors.series.entities import Entities
from stream.monitors.series.findings import describe, describe_drift, describe_silence
from stream.monitors.series.recent import Recent, latest_rows
from stream.monitors.series.relevance import Relevance
from stream.monitors.series.settings import SeriesSettings
from stream.monitors.series.waves import Waves
from stream.monitors.series.zone import local_times
from stream.units import MINUTE, format_instant

if TYPE_CHECKING:
    from stream.judge import Judge


@dataclass(frozen=True)
class Run:
    """Points in time order. `crowd` is how many series were being followed at each."""

    points: Records
    values: Floats
    per_second: Floats
    crowd: Ints
    entity: Column | None = None
    events: Batch | None = None
    verdicts: Records | None = None
    patience: Ints | None = None
    forced: Mask | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice) -> Self:
        if rows.indices(len(self)) == (0, len(self), 1):
            return self
        parts = (getattr(self, each.name) for each in fields(self))
        return type(self)(*(None if part is None else part[rows] for part in parts))  # type: ignore[arg-type]


class Scorer(Stateful):
    saved = ("detector", "drift", "_cadence", "_recent", "_relevance", "_waves", "_pace")

    def __init__(self, settings: SeriesSettings, detector: SeriesDetector, entities: Entities):
        self.detector = detector
        self.drift = Drift()
        self._settings = settings
        self._entities = entities
        self._cadence = Cadence()
        self._recent = Recent()
        self._relevance = Relevance(settings)
        self._waves = Waves()
        self._pace = (1.0, 1)

    def score(self, run: Run, until: int, judge: "Judge") -> None:
        """Scores the points, and the silences before `until`, and has them judged in order."""
        chosen = self._settings.new_normal is not None
        policy = Policy(judge.new_normal, chosen)
        unfinished = True
        while unfinished:
            if self._settings.adds_up:
                steps, silent = np.full(len(run), self._settings.every), np.zeros(0, SILENT)
            else:
                longest = judge.new_normal if chosen else DAY
                slots, times = run.points["slot"], run.points["time"]
                steps, silent = self._cadence.follow(slots, times, until, longest)
            unfinished = len(silent) >= MOST_AT_ONCE
            if not self._settings.silence or self._settings.direction == "up":
                silent = silent[:0]
            scored, run = run[: len(steps)], run[len(steps) :]
            self._report(self._judged(scored, steps, policy, judge), silent, judge)

    def advance(self, until: int, judge: "Judge") -> None:
        if self._cadence.is_due(until):
            nothing = Run(np.zeros(0, POINT), np.zeros((0, 1)), np.zeros(0), np.zeros(0, int))
            self.score(nothing, until, judge)

    def accept(self, serial: int) -> None:
        self.detector.accept(self._waves.members(serial))
        self._relevance.tolerate(serial, self._entities.table.keys)
        self._cadence.forget(self._waves.members(serial))

    def refuse(self, serial: int) -> None:
        self.detector.refuse(self._waves.members(serial))

    def forget(self, slots: Ints) -> None:
        parts = self.detector, self.drift, self._cadence, self._recent, self._relevance, self._waves
        for part in parts:
            part.forget(slots)

    def _judged(self, run: Run, steps: Floats, policy: Policy, judge: "Judge") -> Run:
        if not len(run):
            return run
        settings, points = self._settings, run.points
        forced = self._beyond_limits(run.values)
        any_forced = np.asarray(forced.any(axis=1))
        points["local"] = local_times(points["time"], settings.timezone)
        points["limit"] = judge.controls.limits("warning", run.per_second, run.entity)
        points["frozen"] = any_forced | judge.unlearned(points["time"], run.entity)
        verdicts = self.detector.follow(points, run.values, policy)
        if settings.measure in ("count", "distinct", "share", "rate"):
            most = 1 if settings.measure == "share" else np.inf
            for edge in ("low", "high"):
                verdicts[edge] = np.clip(verdicts[edge], 0, most)
        if forced.shape[1] > 1:
            self._blame_limits(verdicts, forced, run.values)
        for row in self.drift.follow(points, verdicts).tolist():
            entity = None if run.entity is None else run.entity.string(row)
            summary, field = describe_drift(settings, verdicts[row], entity)
            time = format_instant(points["time"][row])
            judge.notice("drift", summary, time=time, fields=[field], entity=entity)
        self._relevance.mute(points["slot"], verdicts)
        steps = np.ceil(np.where(steps, steps, MINUTE)).astype(np.int64)
        patience = steps * np.maximum(verdicts["patience"], PATIENCE)
        return replace(run, verdicts=verdicts, patience=patience, forced=any_forced)

    def _beyond_limits(self, values: Floats) -> Mask:
        above, below = self._settings.above, self._settings.below
        return (values > (np.inf if above is None else above)) | (
            values < (-np.inf if below is None else below)
        )

    def _blame_limits(self, verdicts: Records, forced: Mask, values: Floats) -> None:
        """Of several fields, an alert tells of the one that passed a fixed limit."""
        rows = np.flatnonzero(
            forced.any(axis=1) & ~forced[np.arange(len(forced)), verdicts["field"]]
        )
        verdicts["field"][rows] = forced[rows].argmax(axis=1)
        verdicts["actual"][rows] = values[rows, verdicts["field"][rows]]
        verdicts["low"][rows] = verdicts["high"][rows] = np.nan

    def _report(self, run: Run, silent: Records, judge: "Judge") -> None:
        """Cuts the run at each silence and new normal, and around each anomalous interval."""
        times, start = run.points["time"], 0
        moments = [(int(time), 1) for time in np.unique(silent["time"])] if len(silent) else []
        if run.verdicts is not None:
            ends = times[run.verdicts["settled"]]
            if run.events is None:
                alone = times[_flagged(run)]
                ends = np.concatenate([ends, alone, alone - 1])
            moments += [(time, 0) for time in {*np.unique(ends).tolist(), int(times[-1])}]
        times, silent_times = times.copy(), silent["time"].copy()
        for time, is_silence in sorted(moments):
            end = int(np.searchsorted(times, time, side="right"))
            if end > start:
                self._assess_points(run[start:end], judge)
                start = end
            if is_silence:
                first, last = np.searchsorted(silent_times, [time, time + 1])
                self._assess_silence(silent[first:last], judge)

    def _assess_points(self, run: Run, judge: "Judge") -> None:
        points, verdicts = run.points, run.verdicts
        assert verdicts is not None

        def explain(row: int) -> Finding:
            slot = points["slot"][row]
            same = latest_rows(points, slot, row)
            picture = self._recent.picture(slot, points[same], verdicts[same])
            return describe(self._settings, verdicts[row], picture)

        self._assess(run, explain, judge)
        self._recent.remember(points, verdicts)
        self._pace = (float(run.per_second[-1]), int(run.crowd[-1]))

    def _assess_silence(self, silent: Records, judge: "Judge") -> None:
        silent = silent[np.argsort(self._entities.table.keys[silent["slot"]])]
        points, verdicts = np.zeros(len(silent), POINT), no_verdicts(len(silent))
        per_second, crowd = (np.full(len(silent), each) for each in self._pace)
        entity = self._entities.names(silent["slot"])
        points["slot"], points["time"] = silent["slot"], silent["time"]
        points["limit"] = judge.controls.limits("warning", per_second, entity)
        verdicts["surprise"] = np.where(silent["given_up"], 0, silent["surprise"])
        verdicts["settled"] = silent["given_up"]

        def explain(row: int) -> Finding:
            picture = self._recent.picture(silent["slot"][row], points[:0], verdicts[:0])
            return describe_silence(self._settings, silent[row], picture)

        values = np.zeros((len(silent), 0))
        run = Run(points, values, per_second, crowd, entity, None, verdicts, silent["patience"])
        self._assess(run, explain, judge)

    def _assess(self, run: Run, explain: Callable[[int], Finding], judge: "Judge") -> None:
        points, verdicts, patience = run.points, run.verdicts, run.patience
        assert verdicts is not None and patience is not None
        rows, waves = np.flatnonzero(_flagged(run)), np.zeros(len(run), np.int64)
        slots, change = points["slot"][rows], verdicts["change"][rows]
        if len(rows):
            waves[rows] = self._waves.follow(
                points[rows], change > 0, patience[rows], run.crowd[rows]
            )

        def leads(chosen: Ints) -> list[str | None]:
            if run.entity is None:
                return ["series"] * len(chosen)
            pairs = zip(waves[chosen].tolist(), points["outage"][chosen].tolist(), strict=True)
            return ["outage" if out else f"wave {wave}" if wave else None for wave, out in pairs]

        time, surprise = points["time"].copy(), verdicts["surprise"].copy()
        scores = Scores(
            time, surprise, run.entity, leads, explain, run.events, patience, run.forced
        )
        serials = judge.assess(replace(scores, per_second=run.per_second))[rows]
        if len(rows):
            self._waves.join(slots, serials)
            self._relevance.note(serials, self._entities.table.keys[slots], change.tolist())
        if verdicts["settled"].any():
            for serial in self._waves.leave(points["slot"][verdicts["settled"]], int(time[-1])):
                incident = judge.incidents.open.get(serial)
                if incident and not incident.confirmed:
                    judge.resolve(incident, NEW_NORMAL)


def _flagged(run: Run) -> Mask:
    assert run.verdicts is not None
    flagged = run.verdicts["surprise"] >= run.points["limit"]
    return flagged if run.forced is None else flagged | run.forced
