"""Rolls a window over the edges, and scores its nodes at the end of each interval."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Ints
from detectors.state import State
from stream.batch import Batch
from stream.column import Column
from stream.monitors.base import Monitor, Progress, Standing
from stream.monitors.graph.background import UNDATED, Records, StandingEdges
from stream.monitors.graph.edges import COUNT, EdgeReader, node_names
from stream.monitors.graph.nodes import Acquaintance, Nodes
from stream.monitors.graph.scoring import Scoring
from stream.monitors.graph.settings import GraphSettings
from stream.monitors.graph.snapshot import RARITY, Camera
from stream.monitors.graph.tally import Tally
from stream.monitors.graph.window import Pane, Window, ends_of
from stream.units import HOUR, NEVER

if TYPE_CHECKING:
    from stream.judge import Judge


class GraphMonitor(Monitor):
    """A window is dated by its end. It is made of panes: intervals, cut where a window starts."""

    saved = (
        *("_reader", "_window", "_nodes", "_acquaintance", "_records", "_standing", "_scoring"),
        *("_end", "_began", "_late", "_size"),
    )
    ordered = True
    slow = True

    def __init__(self, settings: GraphSettings) -> None:
        self._settings = settings
        self.every = self._step = settings.step
        self._length = settings.window or self._step
        self.new_normal = max(HOUR, 6 * self._length, 6 * self._step)
        self._reader = EdgeReader(settings)
        self._window = Window(len(settings.fields), settings.max_edges)
        self._nodes = Nodes(settings.max_nodes)
        self._acquaintance = Acquaintance(settings.max_edges)
        self._records = Records(settings)
        self._standing = StandingEdges(settings.max_edges)
        self._scoring = Scoring(settings, self._length)
        self._camera = Camera(
            self._window, self._nodes, self._acquaintance, self._records, self._standing
        )
        self._open: dict[int, Tally] = {}
        self._end = -NEVER
        """Of the last window that was closed."""
        self._began = NEVER
        self._late = 0
        self._size = [0, 0]

    def process(self, events: Batch, judge: "Judge") -> None:
        cuts = np.flatnonzero(np.diff(self._pane_starts(events.time))) + 1
        for first, last in zip([0, *cuts.tolist()], [*cuts.tolist(), len(events)], strict=True):
            if first < last:
                self._take(events[first:last], judge)

    def advance(self, watermark: int, judge: "Judge") -> None:
        # An empty window has nothing to score, so a gap costs no more than one window's length.
        while (self._open or self._window.start < NEVER) and self._end + self._step <= watermark:
            self._close(self._end + self._step, judge)
        self._end = max(self._end, watermark // self._step * self._step)

    def finish(self, judge: "Judge") -> None:
        if self._open:
            self._close(self._end + self._step, judge)

    def load_nodes(self, records: Batch) -> None:
        """Takes node records from outside the stream. Loading them again changes nothing."""
        self._records.update(records, np.full(len(records), UNDATED))

    def load_edges(self, source: Column, target: Column) -> None:
        """Sets the edges that always stand, between nodes of the type of `from`."""
        types = self._settings.type_names()
        one, other = (node_names(ids, types[0], types).keys for ids in (source, target))
        self._standing.replace(one, other)
        self._acquaintance.add(one, other)

    def accept(self, serial: int, entities: Sequence[str], judge: "Judge") -> None:
        self._scoring.baseline.accept(serial)

    def refuse(self, serial: int, entities: Sequence[str]) -> None:
        self._scoring.baseline.refuse(serial)

    def standing(self, entity: str) -> Standing | None:
        if self._scoring.baseline.learning:
            return "warming up"
        slot = self._nodes.table.find(Column.of([entity]))[0]
        if slot < 0:
            return "evicted" if self._nodes.evicted else None
        return "no edges in the window" if self._nodes.seen[slot] < self._window.start else None

    def progress(self) -> Progress:
        progress = Progress(
            counters={
                "evicted_nodes": self._nodes.evicted,
                "evicted_node_records": self._records.evicted,
                "dropped_edges": self._window.dropped + self._standing.dropped + self._late,
                "incomplete_edges": self._reader.incomplete,
            },
            gauges={
                "graph_nodes": self._size[0],
                "graph_edges": self._size[1],
                "entities": len(self._nodes.table),
            },
        )
        if self._window.cut_at >= self._end - self._length > -NEVER:
            progress.notes.append("the window is cut short: raise max_edges or max_nodes")
        if self._records.fields and not len(self._records):
            progress.notes.append("no node record has arrived")
        self._scoring.report(progress)
        return progress

    def state(self) -> State:
        tallies = [[start, tally.state()] for start, tally in self._open.items()]
        return {**super().state(), "open": tallies}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._open = {start: self._new_tally().restored(saved) for start, saved in state["open"]}

    def _new_tally(self) -> Tally:
        return Tally(self._reader, self._settings.max_edges)

    def _pane_starts(self, time: Ints) -> Ints:
        step, length = self._step, self._length
        return np.maximum(time // step * step, (time + length) // step * step - length)

    def _take(self, events: Batch, judge: "Judge") -> None:
        """Takes events of one pane."""
        start = int(self._pane_starts(events.time[0]))
        self.advance(start, judge)
        topic = self._settings.nodes and self._settings.nodes.topic
        if topic:
            is_record = np.array([each.get("topic") == topic for each in events.sources])
            records, events = events[is_record[events.source]], events[~is_record[events.source]]
            self._records.update(records, records.time)
        if start < self._end:
            self._late += len(events)
        elif len(events) and start >= self._end + self._step - self._length:
            self._began = min(self._began, int(events.time.min()))
            if start not in self._open:
                self._open[start] = self._new_tally()
            self._open[start].add(events, judge)

    def _close(self, end: int, judge: "Judge") -> None:
        start = end - self._length
        self._expire(start)
        for pane_start in sorted(self._open):
            self._add(pane_start, self._open.pop(pane_start), start, judge)
        self._reader.learn()
        self._end, self._size = end, [0, len(self._window.codes)]
        # A first window that is mostly from before the first event would set the baseline too low.
        if len(self._window.codes) and self._began <= start + min(self._step, self._length // 2):
            fields = [
                RARITY + name if self._reader.categorical.get(name) else name
                for name in self._settings.fields
            ]
            graph = self._camera.take(start, end, fields)
            self._size[0] = len(graph)
            self._scoring.score(graph, judge)

    def _expire(self, start: int, room: int = 0) -> None:
        keys = self._nodes.table.keys
        for pane in self._window.expire(start, room):
            self._acquaintance.add(*(keys[ends] for ends in ends_of(pane.codes)))

    def _add(self, start: int, tally: Tally, window_start: int, judge: "Judge") -> None:
        source, target, types, sums = tally.edges(judge)
        self._expire(window_start, room=len(sums))
        # Each edge's ends side by side, so that a table that fills up still takes whole edges.
        names = Column.concat([source, target])[np.arange(2 * len(sums)).reshape(2, -1).T.ravel()]
        if len(evicted := self._nodes.make_room(names, self._window.start)):
            self._scoring.baseline.forget(evicted)
        one, other = self._nodes.admit(names, types.ravel(), start).reshape(-1, 2).T
        whole = (one >= 0) & (other >= 0)
        self._window.note_loss(start, tally.dropped + int(sums[~whole, COUNT].sum()))
        codes = (one << 32 | other)[whole]
        order = np.argsort(codes)
        self._window.add(Pane(start, codes[order], sums.take(np.flatnonzero(whole)[order], axis=0)))
