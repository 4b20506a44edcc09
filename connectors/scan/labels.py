"""How well scores and incidents match a column of labels. No detector ever sees that column."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detectors.arrays import Floats, Ints, Mask
from stream.batch import Batch
from stream.column import Column
from stream.engine import Engine
from stream.lane import Lane
from stream.output import Alert, Output
from stream.selection import Selection
from stream.settings import MonitorSettings
from stream.units import to_instant
from stream.wording import counted

_NORMAL_WORDS = ["false", "no", "n", "f", "normal", "benign", "ok", "good", "ham", "inlier", "-"]


def is_anomalous(labels: Column) -> Mask:
    is_normal_word = pc.is_in(pc.ascii_lower(labels.text), value_set=pa.array(_NORMAL_WORDS))
    is_other_word = labels.words & ~is_normal_word.to_numpy(zero_copy_only=False)
    return is_other_word | (np.abs(labels.numbers) > 0)


def auroc(labels: Mask, scores: Floats) -> float:
    """
    >>> auroc(np.array([False, True, False, True]), np.array([1, 2, 2, 3]))
    0.875
    """
    normal = np.sort(scores[~labels])
    below = sum(np.searchsorted(normal, scores[labels], side) for side in ("left", "right"))
    return float(np.mean(below) / (2 * len(normal)))


class LabelCheck:
    def __init__(self, column: str, engine: Engine) -> None:
        self._column = column
        self._engine = engine
        self._anomalies: list[Batch] = []
        self._scored: dict[str, list[tuple[Ints, Floats, Ints]]] = defaultdict(list)
        self._incidents: dict[str, list[Alert]] = defaultdict(list)
        self._sources: dict[str, int] = {}

    def see(self, events: Batch, output: Output) -> None:
        if len(events):
            self._anomalies.append(events[is_anomalous(events.column(self._column))])
        for run in output.scored:
            if run.events is not None:
                self._scored[run.monitor].append(
                    (self._ids(run.events), run.surprise, run.incident)
                )
        for alert in output.alerts:
            if alert["status"] == "resolved":
                self._incidents[alert["monitor"]].append(alert)

    def report(self) -> Iterator[str]:
        anomalies = Batch.concat(self._anomalies) if self._anomalies else Batch.of({}, time=[])
        yield f"{counted(len(anomalies), 'event')} labelled anomalous in {self._column}"
        for name, lane in self._engine.lanes.items():
            if len(anomalies):
                judged = self._of_events if self._scored[name] else self._of_windows
                yield f"{name}: {_sentence(judged(lane, anomalies), len(anomalies))}"

    def _ids(self, events: Batch) -> Ints:
        numbers = [
            self._sources.setdefault(str(each), len(self._sources)) for each in events.sources
        ]
        return np.array(numbers, np.int64)[events.source] << 44 | events.position

    def _of_events(self, lane: Lane, anomalies: Batch) -> dict[str, Any]:
        ids, surprise, incident = map(np.concatenate, zip(*self._scored[lane.name], strict=True))
        labels, has_score = np.isin(ids, self._ids(anomalies)), ~np.isnan(surprise)
        is_mixed = 0 < labels[has_score].sum() < has_score.sum()
        return {
            "auroc": auroc(labels[has_score], surprise[has_score]) if is_mixed else None,
            "found": int((labels & (incident >= 0)).sum()),
            "incidents": len(np.unique(incident[incident >= 0])),
            "true": len(np.unique(incident[labels & (incident >= 0)])),
        }

    def _of_windows(self, lane: Lane, anomalies: Batch) -> dict[str, Any]:
        hits = [covered(alert, lane.settings, anomalies) for alert in self._incidents[lane.name]]
        return {
            "auroc": None,
            "found": len(np.unique(np.concatenate([[], *hits]))),
            "incidents": len(hits),
            "true": sum(len(rows) > 0 for rows in hits),
        }


def covered(alert: Alert, settings: MonitorSettings, events: Batch) -> Ints:
    """The events of an incident's entities, from the start of its first window to its last sign."""
    reach = getattr(settings, "window", None) or getattr(settings, "every", None) or 0
    start, last = (_instant(alert[key]) for key in ("opened", "last_seen"))
    # A window ends just before its date; an event is at its own.
    rows = np.flatnonzero((events.time >= start - reach) & (events.time < last + (not reach)))
    if not alert["entities"] or not len(rows):
        return rows
    during = Selection(settings.model_copy(update={"where": None, "topics": []}))(events[rows])
    names = (
        during.columns.values() if settings.kind == "graph" else [during.entity(settings.entity)]
    )
    wanted = Column.of(alert["entities"]).keys
    return rows[np.any([np.isin(each.keys, wanted) for each in names if each], axis=0)]


def _instant(text: str) -> int:
    return to_instant(datetime.fromisoformat(text))


def _sentence(match: Mapping[str, Any], anomalies: int) -> str:
    ranking = "" if match["auroc"] is None else f"AUROC {match['auroc']:.3f}; "
    found, incidents = match["found"], match["incidents"]
    return (
        f"{ranking}found {found:,} ({found / anomalies:.0%}), missed {anomalies - found:,}; "
        f"{incidents - match['true']:,} of {counted(incidents, 'incident')} false"
    )
