"""Decides which fields are numbers and which categories, and turns events into rows."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import State, Stateful
from detectors.tabular._auto.words import as_words
from stream.batch import Batch
from stream.column import Column
from stream.wording import shorten

if TYPE_CHECKING:
    from stream.judge import Judge

NUMBER, CATEGORY = "number", "category"
_ABSENT = ["NaN", "nan", "null", "NULL", "Infinity", "-Infinity"]
"""Text that is missing even in a category, where NA and None can be real values."""
_ENOUGH_TO_DECIDE = 16
_MAX_WAITING = 512
_MAX_SPELLINGS = 256
_SPELLED_PER_RUN = 8


def words_of(column: Column) -> Floats:
    return np.where(column.present, as_words(column.keys), np.nan)


class Fields(Stateful):
    """A field of unknown type is encoded as missing, and filled in when its run is closed."""

    saved = ("kinds", "_in_run")

    def __init__(self, names: Sequence[str], types: Mapping[str, str]) -> None:
        self.names = names
        self.kinds: list[str | None] = [types.get(name) for name in names]
        self._spellings: list[dict[float, str]] = [{} for _ in names]
        self._in_run = 0
        # Events that have a field of unknown type, and their rows in this run (or -1).
        self._waiting: list[tuple[Batch, Ints]] = []

    def spelling(self, field: int, word: float) -> str | None:
        return self._spellings[field].get(word)

    def encode(self, events: Batch, judge: "Judge | None", extra: int = 0) -> tuple[Batch, Floats]:
        """The events that have no text in a numeric field, as rows with `extra` blank cells."""
        columns = [events.column(name) for name in self.names]
        typed = zip(self.names, self.kinds, columns, strict=True)
        spelled = [name for name, kind, each in typed if kind == NUMBER and not each.holds_numbers]
        if spelled and judge is not None:
            events = self._without_text(events, spelled, judge)
            columns = [events.column(name) for name in self.names]
        cells = np.empty((len(columns) + extra, len(events)))
        for at, (kind, column) in enumerate(zip(self.kinds, columns, strict=True)):
            cells[at] = _cells(kind, column)
            if kind == CATEGORY and self._in_run < _SPELLED_PER_RUN:
                self._note_spellings(at, column[: _SPELLED_PER_RUN - self._in_run])
        if None in self.kinds:
            has_one = np.any([events.column(name).present for name in self._untyped()], axis=0)
            if has_one.any():
                self._waiting.append((events[has_one], self._in_run + np.flatnonzero(has_one)))
        self._in_run += len(events)
        return events, np.ascontiguousarray(cells.T)

    def close_run(self, rows: Floats | None, judge: "Judge | None") -> bool:
        """Decides the types that can be, all of them if there are no more `rows`. Says if any."""
        self._in_run = 0
        if not self._waiting:
            return False
        events, places = self._gathered()
        decided = {}
        for at, name in enumerate(self.names):
            column = events.column(name)
            enough = 1 if rows is None or len(events) > _MAX_WAITING else _ENOUGH_TO_DECIDE
            if self.kinds[at] is None and (kind := _kind_of(column, enough)):
                self.kinds[at] = decided[name] = kind
                if rows is not None:
                    rows[places[places >= 0], at] = _cells(kind, column[places >= 0])
                if kind == CATEGORY:
                    self._note_spellings(at, column[-_MAX_SPELLINGS:])
        numeric = [name for name, kind in decided.items() if kind == NUMBER]
        if numeric and judge is not None:
            events = self._without_text(events, numeric, judge)
        unknown = [events.column(name).present for name in self._untyped()]
        events = events[np.any([np.zeros(len(events), bool), *unknown], axis=0)][-_MAX_WAITING:]
        self._waiting = [(events, np.full(len(events), -1))] if len(events) else []
        return bool(decided)

    def state(self) -> State:
        return {
            **super().state(),
            "spellings": [list(each.items()) for each in self._spellings],
            "waiting": [self._gathered()] if self._waiting else [],
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._spellings = [dict(each) for each in state["spellings"]]
        self._waiting = list(map(tuple, state["waiting"]))

    def _untyped(self) -> list[str]:
        return [name for name, kind in zip(self.names, self.kinds, strict=True) if kind is None]

    def _gathered(self) -> tuple[Batch, Ints]:
        batches, places = zip(*self._waiting, strict=True)
        return Batch.concat(batches), np.concatenate(places)

    def _note_spellings(self, field: int, column: Column) -> None:
        known = self._spellings[field]
        for word, text in zip(words_of(column).tolist(), column.strings(), strict=True):
            if text is not None:
                known[word] = known.pop(word, "") or shorten(text)
                if len(known) > _MAX_SPELLINGS:
                    del known[next(iter(known))]

    def _without_text(self, events: Batch, numeric: Sequence[str], judge: "Judge") -> Batch:
        def reason(row: int) -> str:
            name = next(name for name in numeric if events.column(name).words[row])
            text = shorten(events.column(name).string(row) or "")
            hint = f"if it is a category, set types: {{{name}: category}}"
            return f"{name} is {text!r}, which is not a number; {hint}"

        bad = np.any([events.column(name).words for name in numeric], axis=0)
        return judge.reject(events, bad, reason)


@cache
def _absent_words() -> Floats:
    return words_of(Column.of(_ABSENT))[:, None]


def _cells(kind: str | None, column: Column) -> Floats | float:
    if kind != CATEGORY:
        return column.numbers if kind else np.nan
    words = words_of(column)
    words[(words == _absent_words()).any(axis=0)] = np.nan
    return words


def _kind_of(column: Column, enough: int) -> str | None:
    """A little text among numbers is bad data; much of it, or varied, makes a category."""
    text = column.words | column.identifiers
    count, values = int(text.sum()), int((text | ~np.isnan(column.numbers)).sum())
    if values < enough:
        # Nothing but words such as NA or null, and plenty of them: keep waiting for a value.
        return None
    varied = count > 0.03 * values and len(np.unique(column.keys[text])) > 3
    is_category = count > values / 4 or varied or column.identifiers.sum() > 1
    return CATEGORY if is_category else NUMBER
