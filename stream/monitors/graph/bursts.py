"""``detector: midas``: scores each edge as it arrives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.calibration import Calibrator
from detectors.graph.midas import MIDAS, PARTS, Bursts
from stream.batch import Batch
from stream.errors import InputError
from stream.monitors.base import Finding, Monitor, Progress, Scores, Standing
from stream.monitors.graph.chances import NOTABLE
from stream.monitors.graph.settings import GraphSettings
from stream.units import MINUTE, NEVER, format_duration
from stream.wording import format_number, plain_number, shorten

if TYPE_CHECKING:
    from stream.judge import Judge

_FIRST_LESSON, _LONGEST_LESSON = 256, 16_384
_SETTLING_TICKS = 3
"""Until then, a count is still rising towards its level and its mean lags behind."""
_LEARNED_OF_AN_INCIDENT = 32


class BurstMonitor(Monitor):
    """The calibration changes at fixed counts of edges: after 256, then ever more rarely."""

    saved = (
        *("_midas", "_calibrator", "_raw", "_serials", "_filled", "_learned"),
        *("_bursting_since", "_incomplete"),
    )
    ordered = True

    def __init__(self, settings: GraphSettings) -> None:
        self._settings = settings
        self.every = self._tick = settings.step
        try:
            self._midas = MIDAS(**settings.detector.parameters).reset()
        except (TypeError, ValueError) as error:
            raise InputError(f"detector midas: {error}") from error
        self._calibrator = Calibrator()
        self._raw = np.zeros(_LONGEST_LESSON)
        self._serials = np.zeros(_LONGEST_LESSON, np.int64)
        self._filled = self._learned = self._incomplete = 0
        self._bursting_since = NEVER

    def process(self, events: Batch, judge: "Judge") -> None:
        settings = self._settings
        whole = events.column(settings.source).present & events.column(settings.target).present
        if not whole.all():
            self._incomplete += int(np.count_nonzero(~whole))
            events = events[whole]
        while len(events):
            lesson = min(max(self._learned // 8, _FIRST_LESSON), _LONGEST_LESSON)
            # Edges of the first ticks fill no lesson, so those need not be cut.
            settling = self._midas.ticks_ <= _SETTLING_TICKS and int(
                np.count_nonzero(self._midas.numbered(events.time // self._tick) <= _SETTLING_TICKS)
            )
            room = settling + lesson - self._filled
            self._score(events[:room], judge)
            events = events[room:]
            if self._filled == lesson:
                self._learn(judge)

    def accept(self, serial: int, entities: Sequence[str], judge: "Judge") -> None:
        self._midas.accept(serial)

    def refuse(self, serial: int, entities: Sequence[str]) -> None:
        self._midas.refuse(serial)

    def standing(self, entity: str) -> Standing | None:
        return None if self._learned else "warming up"

    def progress(self) -> Progress:
        learning = None if self._learned else (self._filled, _FIRST_LESSON)
        return Progress(learning, {"incomplete_edges": self._incomplete})

    def _score(self, events: Batch, judge: "Judge") -> None:
        settings, midas = self._settings, self._midas
        source, target = events.column(settings.source), events.column(settings.target)
        ticks = events.time // self._tick
        settled = midas.numbered(ticks) > _SETTLING_TICKS
        bursts = midas.step(source.keys, target.keys, ticks)
        raw = np.log1p(bursts.scores)
        entity = events.entity(settings.entity) or source
        told = _Telling(settings, events, bursts, 1 - midas.decay)
        patience = max(5 * MINUTE, 3 * self._tick)
        surprise = self._calibrator.surprise(raw)
        serials = judge.assess(
            Scores(events.time, surprise, entity, told.leads, told.explain, events, patience)
        )
        midas.mark(source.keys, target.keys, bursts.counts, serials)
        raw[judge.unlearned(events.time, entity)] = np.nan
        self._hold(raw[settled], serials[settled])

    def _hold(self, raw: Floats, serials: Ints) -> None:
        rows = slice(self._filled, self._filled + len(raw))
        self._raw[rows], self._serials[rows], self._filled = raw, serials, rows.stop

    def _learn(self, judge: "Judge") -> None:
        """A false alert is learned whole, and a long incident only by its first edges."""
        raw, serials = self._raw[: self._filled], self._serials[: self._filled]
        order = np.argsort(serials, kind="stable")
        place = np.arange(len(order)) - np.searchsorted(serials[order], serials[order])
        kept = order[(serials[order] < 0) | (place < _LEARNED_OF_AN_INCIDENT)]
        # Whatever the threshold is, a stretch that is largely a burst is not normal until it lasts.
        calm = np.count_nonzero(self._calibrator.surprise(raw) > NOTABLE) < len(raw) / 4
        self._bursting_since = NEVER if calm else min(self._bursting_since, judge.clock)
        if calm or judge.clock - self._bursting_since >= judge.new_normal:
            self._calibrator.update(raw[kept])
        self._learned, self._filled = self._learned + self._filled, 0
        for incident in judge.settle():
            self._midas.accept(incident.serial)


@dataclass(frozen=True)
class _Telling:
    settings: GraphSettings
    events: Batch
    bursts: Bursts
    per_tick: float
    """What turns a fading count into a rate."""

    def leads(self, rows: Ints) -> list[str]:
        """The busier end of each edge, so that many sources with one target are one incident."""
        source, target = (self.events.column(end).keys[rows] for end in self._ends)
        counts = self.bursts.counts[rows]
        parts = self.bursts.parts[rows]
        inward = np.where(parts == 0, counts[:, 2] >= counts[:, 1], parts == 2)
        keys, which = np.unique(np.where(inward, target, source), return_inverse=True)
        return np.array([f"{key:x}" for key in keys.tolist()], object)[which].tolist()

    def explain(self, row: int) -> Finding:
        source, target = (shorten(self.events.column(end).string(row) or "") for end in self._ends)
        part = self.bursts.parts[row]
        rate, usual = (
            float(f"{count * self.per_tick:.3g}")
            for count in (self.bursts.counts[row, part], self.bursts.usual[row])
        )
        who = (f"from {source} to {target}", f"from {source}", f"to {target}")[part]
        summary = (
            f"a burst {who}: {format_number(rate)} {self.settings.edge_name}s in "
            f"{format_duration(self.settings.step)}, usually {format_number(usual)}"
        )
        evidence = {"field": f"{PARTS[part]} rate", "actual": plain_number(rate), "expected": usual}
        edge = {"from": source, "to": target, "count": round(self.bursts.counts[row, 0])}
        nodes = list(dict.fromkeys([source, target]))
        return Finding(summary, [evidence], {"pattern": "burst", "nodes": nodes, "edges": [edge]})

    @property
    def _ends(self) -> tuple[str, str]:
        return self.settings.source, self.settings.target
