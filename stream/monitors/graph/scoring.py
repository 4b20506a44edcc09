"""Takes one snapshot from measures to alerts, and learns from it."""

from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import Stateful
from stream.monitors.base import Progress, Scores
from stream.monitors.graph.baseline import Baseline, Verdict
from stream.monitors.graph.chances import NOTABLE
from stream.monitors.graph.drift import Drift
from stream.monitors.graph.findings import Findings
from stream.monitors.graph.measures import (
    ATTRIBUTES,
    CONTEXT,
    COUNTS,
    DENSE,
    FAN_IN,
    MODEL,
    Measurer,
)
from stream.monitors.graph.models import named_model
from stream.monitors.graph.settings import GraphSettings
from stream.monitors.graph.snapshot import Snapshot
from stream.units import SECOND

if TYPE_CHECKING:
    from stream.judge import Judge

_QUIET_WINDOWS = 3
_TIGHT = 3


class Scoring(Stateful):
    saved = ("baseline", "_measurer", "_model", "_drift", "_refits")

    def __init__(self, settings: GraphSettings, window: int) -> None:
        self._settings = settings
        self._model = named_model(settings)
        self._measurer = Measurer()
        self._drift = Drift()
        self._refits = 0
        attributes = [ATTRIBUTES, CONTEXT] if settings.fields or settings.nodes else []
        judged = [MODEL] if self._model else [*COUNTS, *attributes]
        self.baseline = Baseline(judged, len(settings.type_names()), window, settings.step)

    def score(self, graph: Snapshot, judge: "Judge") -> None:
        baseline, measures = self.baseline, self._measurer.measure(graph)
        values: Floats | None = np.array(list(measures.values.values()))
        if self._model:
            values = self._model.score(graph, measures, judge)
        if values is None:
            return
        self._refits += 1
        verdict = baseline.judge(graph, values)
        shared = None
        if not baseline.learning:
            self._complete_groups(graph, verdict, measures.cohesion)
            shared = self._share(graph, verdict)
        findings = Findings(self._settings, graph, measures, verdict, baseline.measures, shared)
        time, step = np.full(len(graph), graph.end), self._settings.step
        # A budget counts incidents, and overlapping windows show each one several times.
        pace = np.full(len(graph), len(graph) * SECOND / step / baseline.chances.repeats)
        told = graph.names, findings.leads, findings.explain
        scores = Scores(
            time, verdict.surprise, *told, patience=_QUIET_WINDOWS * step, per_second=pace
        )
        serials = judge.assess(scores)
        # A window that overlaps a period which must not be learned holds some of it.
        barred = judge.unlearned(time - 1, graph.names)
        barred |= judge.unlearned(np.full(len(graph), graph.start), graph.names)
        if baseline.is_lesson(graph.end) and not barred.all():
            self._drift.follow(graph, judge)
        baseline.learn(graph, verdict, serials, barred)
        for incident in judge.settle():
            baseline.accept(incident.serial)

    def report(self, progress: Progress) -> None:
        progress.learning = self.baseline.learning
        progress.counters["refits"] = self._refits
        progress.gauges |= {"drift": self._drift.gauge, "on_gpu": 0.0}
        if self._model:
            self._model.report(progress)

    def _complete_groups(self, graph: Snapshot, verdict: Verdict, cohesion: Floats) -> None:
        """A member of a surprising tight group is as surprising, whatever its own past."""
        surprises = verdict.surprises[self.baseline.measures.index(MODEL if self._model else DENSE)]
        notable = (surprises >= NOTABLE) & (cohesion >= _TIGHT)
        if np.count_nonzero(notable) < _TIGHT:
            return
        one, other = graph.links.adjacency.rows, graph.links.adjacency.columns
        near, far = np.append(one, other), np.append(other, one)
        near, far = near[notable[far]], far[notable[far]]
        alike = cohesion[near] >= 0.75 * cohesion[far]
        near, far = near[alike], far[alike]
        fellows = np.bincount(near, minlength=len(graph))
        shares = np.bincount(near, 1 / cohesion[far], len(graph))
        members = np.flatnonzero((fellows >= _TIGHT) & (shares > 2 / 3))
        theirs = np.bincount(near, surprises[far], len(graph))[members] / fellows[members]
        surprises[members] = np.maximum(surprises[members], theirs)
        verdict.surprise[members] = self.baseline.chances.of_any(
            verdict.surprises[:, members].max(axis=0)
        )

    def _share(self, graph: Snapshot, verdict: Verdict) -> Ints | None:
        """Nodes that newly crowd onto one of another type, such as a device, share its surprise."""
        if self._model or len(graph.by_type) == 1:
            return None
        crowded = self.baseline.chances.of_any(verdict.surprises[COUNTS.index(FAN_IN)])
        edges = np.flatnonzero((crowded >= NOTABLE)[graph.target])
        edges = edges[graph.types[graph.source[edges]] != graph.types[graph.target[edges]]]
        edges = edges[graph.strangers(edges)]
        edges = edges[crowded[graph.target[edges]] > verdict.surprise[graph.source[edges]]]
        edges = edges[np.argsort(crowded[graph.target[edges]], kind="stable")]
        origins = np.arange(len(graph))
        origins[graph.source[edges]] = graph.target[edges]
        verdict.surprise[graph.source[edges]] = crowded[graph.target[edges]]
        return origins
