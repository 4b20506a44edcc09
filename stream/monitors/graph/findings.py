"""Groups a window's flagged nodes, and says in words what each group did."""

from typing import Any

import numpy as np

from detectors.arrays import Ints, Mask
from detectors.graph._adjacency import components
from stream.monitors.base import Finding
from stream.monitors.graph import measures as kinds
from stream.monitors.graph.baseline import Verdict
from stream.monitors.graph.measures import Measures, sample_of
from stream.monitors.graph.settings import GraphSettings
from stream.monitors.graph.snapshot import RARITY, Snapshot
from stream.wording import counted, format_number, plain_number, shorten

MAX_NODES_SHOWN = 1_000
MAX_EDGES_SHOWN = 300
_EDGES_TO_OTHERS = 40
_MOST_GROUPS = 50
"""Past this many in one window, the mildest are one widespread incident."""
_PHRASES = {
    kinds.DENSE: "is in a tight group of about {}",
    kinds.FAN_OUT: "sent to {} others",
    kinds.FAN_IN: "received from {} others",
    kinds.VOLUME: "had a volume of {}",
    kinds.CYCLE: "passed {} round a cycle",
}
_CUT_SHORT = "the window was cut short by the edge limit (max_edges, max_nodes)"


class Findings:
    """`shared` has the origin of each node's surprise: the node itself, or one that it shares."""

    def __init__(
        self,
        settings: GraphSettings,
        graph: Snapshot,
        measures: Measures,
        verdict: Verdict,
        judged: list[str],
        shared: Ints | None,
    ) -> None:
        self._settings = settings
        self._graph = graph
        self._measures = measures
        self._verdict = verdict
        self._judged = judged
        self._shared = shared

    def leads(self, rows: Ints) -> list[str]:
        graph = self._graph
        flagged = np.zeros(len(graph), bool)
        flagged[rows] = True
        self._edges = np.flatnonzero(flagged[graph.source] | flagged[graph.target])
        source, target = graph.source[self._edges], graph.target[self._edges]
        inner = flagged[source] & flagged[target]
        self._groups = np.where(flagged, components(len(graph), source[inner], target[inner]), -1)
        self._rows = rows[np.argsort(-self._verdict.surprise[rows], kind="stable")]
        found, first = np.unique(self._groups[self._rows], return_index=True)
        mildest = found[np.argsort(first)[_MOST_GROUPS:]]
        self._groups[np.isin(self._groups, mildest)] = len(graph)
        return [f"{graph.end}/{group}" for group in self._groups[rows].tolist()]

    def explain(self, row: int) -> Finding:
        graph, group = self._graph, self._groups[row]
        members = self._rows[self._groups[self._rows] == group]
        sends, gets = (self._groups[end[self._edges]] == group for end in self._ends)
        inner, outer = self._edges[sends & gets], self._edges[sends ^ gets]
        kind, sentence, evidence = self._about(row if self._shared is None else self._shared[row])
        if group == len(graph):
            sentence = f"{self._noun(members)} in separate groups changed at once; {sentence}"
        elif len(members) > 1:
            sentence = f"{self._about_group(members, inner)}; {sentence}"
        details: dict[str, Any] = {
            "pattern": kind,
            "nodes": self._names(members[:MAX_NODES_SHOWN]),
            "node_count": len(members),
            "edges": self._drawn(inner, MAX_EDGES_SHOWN - _EDGES_TO_OTHERS)
            + self._drawn(outer, _EDGES_TO_OTHERS),
        }
        if graph.cut_short:
            sentence, details["cut_short"] = f"{sentence}; {_CUT_SHORT}", True
        return Finding(sentence, evidence, details)

    @property
    def _ends(self) -> tuple[Ints, Ints]:
        return self._graph.source, self._graph.target

    def _names(self, rows: Ints) -> list[str]:
        return [shorten(name or "", 1000) for name in self._graph.names[rows].strings()]

    def _drawn(self, edges: Ints, most: int) -> list[dict[str, Any]]:
        edges = edges[np.argsort(-self._graph.count[edges], kind="stable")[:most]]
        source, target = (self._names(end[edges]) for end in self._ends)
        drawn = zip(source, target, self._graph.count[edges].tolist(), strict=True)
        return [{"from": one, "to": other, "count": int(count)} for one, other, count in drawn]

    def _noun(self, members: Ints) -> str:
        counts = np.bincount(self._graph.types[members]).tolist()
        pairs = zip(counts, self._settings.type_names(), strict=False)
        return " and ".join(counted(count, name) for count, name in pairs if count)

    def _about_group(self, members: Ints, inner: Ints) -> str:
        one_type = len(np.unique(self._graph.types[members])) == 1
        count = int(self._graph.count[inner].sum())
        if count < len(members) and one_type:
            return f"{self._noun(members)} that are linked changed together"
        events = counted(count, self._settings.edge_name)
        met = " that rarely met" if self._graph.strangers(inner).mean() > 2 / 3 else ""
        return f"{self._noun(members)}{met} {'exchanged' if one_type else 'shared'} {events}"

    def _about(self, row: int) -> tuple[str, str, list[dict[str, Any]]]:
        """The kind of anomaly, a sentence and the evidence, strongest first."""
        surprises = self._verdict.surprises[:, row]
        order = np.argsort(-surprises, kind="stable")
        strong = [at for at in order[:3] if at == order[0] or surprises[at] >= 3]
        told: dict[str, tuple[str, dict[str, Any]]] = {}
        for phrase, piece in (self._measure(row, at) for at in strong):
            told.setdefault(piece["field"], (phrase, piece))
        phrases, evidence = zip(*told.values(), strict=True)
        name = shorten(self._names(np.array([row]))[0])
        return self._judged[order[0]], f"{name} {', and '.join(phrases[:2])}", list(evidence)

    def _measure(self, row: int, number: int) -> tuple[str, dict[str, Any]]:
        kind = self._judged[number]
        if kind in (kinds.ATTRIBUTES, kinds.CONTEXT):
            return self._attribute(row, kind)
        actual, usual = self._verdict.values[number, row], self._verdict.usual[number, row]
        if kind == kinds.MODEL:
            return self._model(row, actual, usual)
        if kind == kinds.DENSE:
            actual, usual = int(self._measures.cohesion[row]) + 2, int(usual**0.5) + 2
        elif kind == kinds.CYCLE:
            actual, usual = actual**0.5, usual**0.5
        phrase = _PHRASES[kind]
        if kind == kinds.VOLUME and self._settings.weight == 1 and not self._settings.relations:
            phrase = "had {} " + self._settings.edge_name + "s"
        actual, usual = round(actual), round(usual)
        phrase = f"{phrase.replace('{}', f'{actual:,}', 1)}, usually at most {usual:,}"
        return phrase, {"field": kind, "actual": actual, "expected": [0, usual]}

    def _model(self, row: int, actual: float, usual: float) -> tuple[str, dict[str, Any]]:
        sent, got = (int(self._measures.values[kind][row]) for kind in kinds.COUNTS[1:3])
        phrase = (
            f"scores {actual:.1f} deviations above its peers by {self._settings.detector.name}, "
            f"usually at most {usual:.1f}; it sent to {sent:,} and received from {got:,}"
        )
        expected = [0, round(usual, 1)]
        return phrase, {"field": "model score", "actual": round(actual, 1), "expected": expected}

    def _attribute(self, row: int, kind: str) -> tuple[str, dict[str, Any]]:
        standardised = self._measures.attributes
        sizes = [each.gaps if kind == kinds.CONTEXT else each.deviations for each in standardised]
        number = int(np.argmax([abs(each[row]) for each in sizes]))
        name, values, _ = self._graph.attributes[number]
        phrase = f"has {name} {format_number(values[row])}"
        if RARITY in name and 0 <= values[row] < 64:
            phrase += f" bits (1 in {2 ** values[row]:,.0f})"
        evidence: dict[str, Any] = {"field": name, "actual": _plain(values[row])}
        if kind == kinds.CONTEXT:
            around = standardised[number].neighbours[row]
            evidence["expected"] = _plain(around)
            return f"{phrase}, unlike its neighbours' {format_number(around)}", evidence
        peers = sample_of(values[self._peers(row)])
        if not len(peers):
            return f"{phrase}, unlike earlier windows", evidence
        low, high = np.quantile(peers, [0.02, 0.98])
        evidence["expected"] = [_plain(low), _plain(high)]
        usual = " to ".join(dict.fromkeys(map(format_number, (low, high))))
        return f"{phrase}, where most have {usual}", evidence

    def _peers(self, row: int) -> Mask:
        return (self._graph.types == self._graph.types[row]) & (self._groups < 0)


def _plain(value: float) -> float | None:
    return plain_number(float(f"{value:.6g}"))
