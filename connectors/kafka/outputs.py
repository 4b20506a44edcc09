"""Alerts, notices, scores and dead letters as records that fit their topics."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import json

from connectors.config import Config
from connectors.files.dead_letters import as_line
from connectors.kafka.topics import Topics
from connectors.kafka.transaction import Record, Transaction
from stream.output import Alert, DeadLetter, Output, Scored
from stream.units import SECOND, format_instant

_ESSENTIAL = {"version", "id", "incident", "status", "severity", "monitor", "time", "reason"}
_MAX_REASON = 500
_KEY_ALLOWANCE = 64
_encode = json.Encoder(enc_hook=lambda array: array.tolist()).encode


class Outputs:
    def __init__(self, config: Config, topics: Topics, monitors: list[str]) -> None:
        self._topics = topics
        self._graphs = {
            name: _score_writer(settings)
            for name, settings in config.monitors.items()
            if name in monitors and getattr(settings, "tigergraph", None)
        }
        self._sinks = [(sink, sink.kafka) for sink in config.sinks if sink.kafka]

    def write(self, output: Output, transaction: Transaction) -> None:
        limits, journal = self._topics.limits, self._topics.journal
        for entry in (*output.alerts, *output.notices):
            transaction.add(Record(journal, fitted(entry, limits[journal]), None, 0), urgent=True)
        for alert in output.alerts:
            takers = (it for sink, it in self._sinks if it.scores is None and sink.wants(alert))
            for topic in {each.topic for each in takers}:
                value = fitted(alert, limits[topic])
                transaction.add(Record(topic, value, alert["incident"].encode()))
        for letter in output.dead_letters:
            topic = self._topics.dead_letters
            transaction.add(Record(topic, dead_letter(letter, limits[topic])))
        for run in output.scored:
            self._write_scores(run, transaction)

    def close(self) -> None:
        for writer in self._graphs.values():
            writer.close()

    def _write_scores(self, run: Scored, transaction: Transaction) -> None:
        if run.monitor in self._graphs:
            self._graphs[run.monitor].write(run)
        for sink, target in self._sinks:
            if target.scores is not None and run.monitor in (sink.monitors or [run.monitor]):
                limit = self._topics.limits[target.topic]
                for score in _scores(run, -np.inf if target.scores == "all" else target.scores):
                    transaction.add(Record(target.topic, fitted(score, limit)))


def dead_letter(letter: DeadLetter, limit: int) -> bytes:
    """As JSON. If that is too long, only the start of the event is kept, and the reason says so."""
    reason = letter.reason[:_MAX_REASON].encode(errors="replace").decode()
    event = letter.event if isinstance(letter.event, bytes) else _encode(letter.event)
    kept = min(len(event), limit)
    value = as_line(replace(letter, reason=reason)) if kept == len(event) else None
    while value is None or (len(value) > limit - _KEY_ALLOWANCE and kept):
        kept = kept * 2 // 3
        said = f"{reason} (kept: the first {kept:,} of {len(event):,} bytes)"
        value = as_line(replace(letter, reason=said, event=event[:kept]))
    return value.rstrip()


def notice(kind: str, monitor: str | None, summary: str, **details: object) -> dict[str, object]:
    now = format_instant(round(time.time() * SECOND))
    return {"notice": kind, "monitor": monitor, "time": now, "summary": summary, **details}


def fitted(alert: Alert, limit: int) -> bytes:
    """As JSON. If that is too long, its longest parts are halved, and it says ``trimmed``."""
    while len(value := _encode(alert)) > limit - _KEY_ALLOWANCE:
        optional = [key for key in alert if key not in _ESSENTIAL and key != "trimmed"]
        if not optional:
            break
        key = max(optional, key=lambda key: len(_encode(alert[key])))
        part, alert = alert[key], {**alert, "trimmed": True}
        if isinstance(part, list | str) and part:
            alert[key] = part[: len(part) // 2]
        else:
            del alert[key]
    return value


def _score_writer(settings: Any) -> Any:
    from connectors.tigergraph import ScoreWriter

    return ScoreWriter(settings)


def _scores(run: Scored, floor: float) -> Iterator[dict[str, Any]]:
    rows = np.flatnonzero(run.surprise >= floor)
    entities = [None] * len(rows) if run.entity is None else run.entity[rows].strings()
    for row, entity in zip(rows.tolist(), entities, strict=True):
        yield {
            "monitor": run.monitor,
            "time": format_instant(run.time[row]),
            "entity": entity,
            "score": round(float(run.surprise[row]), 4),
            **({} if run.events is None else {"origin": run.events.origin(row)}),
        }
