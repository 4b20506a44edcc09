"""Loads node attributes and standing edges from TigerGraph, and writes scores back."""

import logging
import re
import threading
from typing import Any

from stream.batch import Batch
from stream.column import Column
from stream.errors import InputError
from stream.monitors.graph.monitor import GraphMonitor
from stream.monitors.graph.settings import GraphSettings, TigerGraph
from stream.output import Scored
from stream.wording import shorten

_TIMEOUT_MILLISECONDS = 60_000
_LARGEST_ANSWER = 1 << 30
_VERTICES_AT_ONCE = 10_000
_LONGEST_PAUSE = 30.0

_log = logging.getLogger(__name__)


def _connect(target: TigerGraph) -> Any:
    try:
        from pyTigerGraph import TigerGraphConnection
    except ImportError as error:
        raise InputError("TigerGraph needs: pip install 'oddwatch[tigergraph]'") from error
    credentials = {
        "apiToken": target.token and target.token.get_secret_value(),
        "username": target.username,
        "password": target.password and target.password.get_secret_value(),
    }
    given = {name: value for name, value in credentials.items() if value}
    connection = TigerGraphConnection(
        target.host, target.graph, restppPort=target.port, gsPort=target.port, **given
    )
    connection.customizeHeader(timeout=_TIMEOUT_MILLISECONDS, responseSize=_LARGEST_ANSWER)
    return connection


def _cause(error: Exception) -> str:
    return shorten(str(getattr(error, "message", None) or error), 300)


def preload(settings: GraphSettings, monitor: GraphMonitor) -> None:
    """Reads the attributes that `nodes` names, and the edges of the listed types."""
    target, nodes = settings.tigergraph, settings.nodes
    if target is None:
        return
    fields = nodes.fields if nodes and not (nodes.topic or nodes.file) else []
    if odd := [name for name in fields if not re.fullmatch(r"\w+", name)]:
        raise InputError(f"{odd[0]!r} cannot be the name of a TigerGraph attribute")
    connection = _connect(target)
    try:
        vertices = fields and connection.getVertices(
            target.vertex, select=",".join(fields), limit=settings.max_nodes
        )
        edges = [edge for kind in target.edges for edge in connection.getEdgesByType(kind)]
    except Exception as error:  # The client raises its own, those of requests, and KeyError.
        where = f"{target.host}:{target.port}"
        raise InputError(f"cannot read TigerGraph at {where}: {_cause(error)}") from error
    if nodes and vertices:
        columns = {name: [each["attributes"].get(name) for each in vertices] for name in fields}
        monitor.load_nodes(Batch.of({**columns, nodes.id: [each["v_id"] for each in vertices]}))
    edges = [edge for edge in edges if edge["from_type"] == edge["to_type"] == target.vertex]
    monitor.load_edges(*(Column.of([edge[end] for edge in edges]) for end in ("from_id", "to_id")))


class ScoreWriter:
    """Sets each vertex's `score` attribute to its latest surprise, from a thread of its own.

    While the server is away, scores wait: the newest one for each of up to `max_nodes` vertices.
    """

    def __init__(self, settings: GraphSettings) -> None:
        assert settings.tigergraph is not None
        self.dropped = 0
        self._target = settings.tigergraph
        self._limit = settings.max_nodes
        self._types = settings.type_names()
        self._connection = _connect(self._target)
        self._waiting: dict[str, float] = {}
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tigergraph", daemon=True)
        self._thread.start()

    def write(self, scored: Scored) -> None:
        if self._target.score is None or scored.entity is None:
            return
        known = scored.surprise >= 0
        pairs = zip(scored.entity[known].strings(), scored.surprise[known].tolist(), strict=True)
        scores = {vertex: score for name, score in pairs if (vertex := self._vertex(name or ""))}
        with self._changed:
            self._waiting |= scores
            while len(self._waiting) > self._limit:
                self._waiting.popitem()
                self.dropped += 1
            self._changed.notify()

    def close(self) -> None:
        """Sends what waits, unless the server refuses it once more."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(_LONGEST_PAUSE)

    def _vertex(self, name: str) -> str | None:
        """The id of a node of the first type."""
        kind, colon, rest = name.partition(":")
        if len(self._types) == 1 or not colon or kind not in self._types:
            return name
        return rest if kind == self._types[0] else None

    def _run(self) -> None:
        pause = 0.0
        while scores := self._next():
            closing = self._closing.is_set()
            try:
                self._send(scores)
                pause = 0.0
            except Exception as error:
                _log.warning("cannot write scores to TigerGraph: %s", _cause(error))
                if closing:
                    return
                with self._changed:
                    self._waiting = scores | self._waiting
                pause = min(2 * pause + 0.1, _LONGEST_PAUSE)
                self._closing.wait(pause)

    def _next(self) -> dict[str, float]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
            count = min(len(self._waiting), _VERTICES_AT_ONCE)
            return dict(self._waiting.popitem() for _ in range(count))

    def _send(self, scores: dict[str, float]) -> None:
        attribute = self._target.score
        values = {name: {attribute: {"value": round(score, 3)}} for name, score in scores.items()}
        data = {"vertices": {self._target.vertex: values}}
        self._connection.upsertData(data, updateVertexOnly=True)
