"""What series monitors share, whether they score points or intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from detectors.arrays import Ints
from detectors.series._contract import SeriesDetector
from stream.batch import Batch
from stream.column import Column
from stream.errors import InputError, suggestion
from stream.monitors.base import Monitor, Progress, Standing
from stream.monitors.choice import detector_class
from stream.monitors.series.entities import Entities
from stream.monitors.series.scorer import Scorer
from stream.monitors.series.settings import SeriesSettings
from stream.wording import shorten

if TYPE_CHECKING:
    from stream.judge import Judge

_SHORT_NAMES = {
    "zscore": "moving_z_score",
    "z_score": "moving_z_score",
    "stl": "seasonal_hybrid_esd",
    "shesd": "seasonal_hybrid_esd",
    "lstm": "lstm_auto_encoder",
}
_SAMPLE = 4_096
"""Entities that a status looks at."""


def _detector(settings: SeriesSettings) -> SeriesDetector:
    choice, fields = settings.detector, max(len(settings.values), 1)
    name = _SHORT_NAMES.get(choice.name.lower().replace("-", "_"), choice.name)
    auto = "auto_series" if fields == 1 else "lstm_auto_encoder"
    kind = detector_class(choice.model_copy(update={"name": name}), "series", auto)
    if not (isinstance(kind, type) and issubclass(kind, SeriesDetector)):
        raise InputError(f"{choice.name!r} is not a series detector; it may suit kind: event")
    detector = kind()
    try:
        detector.set_params(**choice.parameters).start(fields)
    except ValueError as error:
        unknown = sorted(choice.parameters.keys() - detector.get_params().keys())
        hint = suggestion(unknown[0], detector.get_params()) if unknown else ""
        raise InputError(f"{error}{hint}") from error
    return detector


class SeriesMonitor(Monitor):
    ordered = True
    saved: ClassVar[tuple[str, ...]] = ("_entities", "_scorer")

    def __init__(self, settings: SeriesSettings) -> None:
        detector = _detector(settings)
        self.slow = detector.slow
        self._settings = settings
        self._entities = Entities(settings.entity, settings.max_entities or detector.most_series)
        self._scorer = Scorer(settings, detector, self._entities)

    def progress(self) -> Progress:
        table, detector = self._entities.table, self._scorer.detector
        slots = np.flatnonzero(table.keys[:_SAMPLE])
        seen, needed = self._warmth(slots)
        return Progress(
            learning=(seen, needed) if seen < needed else None,
            counters={"evicted_entities": self._entities.evicted},
            gauges={
                "entities": len(table),
                "drift": self._scorer.drift.drifted / (len(table) or 1),
            },
            notes=[
                f"has not yet learned the {cycle} cycle"
                + (f" for {young / len(slots):.0%} of entities" if young < len(slots) else "")
                for cycle, young in detector.unlearned_cycles(slots).items()
                if young or not len(slots)
            ],
        )

    def standing(self, entity: str) -> Standing | None:
        slot = self._entities.slot(entity)
        if slot < 0:
            return "evicted" if self._entities.evicted else "never seen"
        seen, needed = self._warmth(np.array([slot]))
        return "warming up" if seen < needed else None

    def accept(self, serial: int, entities: Sequence[str], judge: "Judge") -> None:
        self._scorer.accept(serial)

    def refuse(self, serial: int, entities: Sequence[str]) -> None:
        self._scorer.refuse(serial)

    def _warmth(self, slots: Ints) -> tuple[int, int]:
        """Points seen and needed, by the entity that is furthest along."""
        detector = self._scorer.detector
        if not len(slots):
            return 0, detector.warm_up
        seen, needed = detector.seen(slots), detector.needed(slots)
        furthest = np.argmax(seen / needed)
        return int(seen[furthest]), int(needed[furthest])

    def _numeric(self, events: Batch, judge: "Judge") -> Batch:
        """The events without those that have text where a number should be."""
        for name in self._settings.values:
            column = events.column(name)

            def reason(row: int, name: str = name, column: Column = column) -> str:
                return f"{name} is not a number: {shorten(column.string(row) or '')!r}"

            events = judge.reject(events, column.words, reason)
        return events

    def _forget(self, slots: Ints) -> None:
        self._entities.remove(slots)
        self._scorer.forget(slots)

    def _make_room(self) -> None:
        weakest = self._entities.weakest()
        self._entities.evicted += len(weakest)
        self._forget(weakest)
