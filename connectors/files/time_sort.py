"""Sorts any number of events by time in bounded memory, through a temporary file."""

import tempfile
from collections.abc import Iterator

import numpy as np

from detectors.arrays import Ints
from stream import snapshot
from stream.batch import Batch
from stream.ordering import Ordering
from stream.units import NEVER

_RUN_CELLS = 4_000_000
_PIECE_ROWS = 16_384


class TimeSort:
    """Take everything with `add`, then read it back from `merged`."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._pieces: list[tuple[int, int, int]] = []
        self._held: list[Batch] = []
        self._cells = 0

    def add(self, events: Batch) -> None:
        if len(events):
            self._held.append(events)
            self._cells += len(events) * (len(events.columns) + 3)
        if self._cells >= _RUN_CELLS:
            self._write_run()

    def merged(self) -> Iterator[Batch]:
        if self._held:
            self._write_run()
        self._pieces.sort()
        merge = Ordering(lateness=0, every=None)
        next_starts = [start for start, _, _ in self._pieces[1:]] + [NEVER]
        for (_, offset, length), next_start in zip(self._pieces, next_starts, strict=False):
            self._spool.seek(offset)
            merge.add(snapshot.decode(self._spool.read(length)), own_horizon=False)
            if (passed := merge.release(next_start)) is not None:
                yield passed

    def close(self) -> None:
        self._spool.close()

    def _write_run(self) -> None:
        run = Batch.concat(self._held).by_time()
        self._held, self._cells = [], 0
        for start in range(0, len(run), _PIECE_ROWS):
            stored = snapshot.encode(run[start : start + _PIECE_ROWS])
            self._pieces.append((int(run.time[start]), self._spool.tell(), len(stored)))
            self._spool.write(stored)


def is_roughly_ordered(times: Ints) -> bool:
    """Whether the events could have arrived so, unlike a file sorted newest first or by entity."""
    if len(times) < 2:
        return True
    # Quantiles, so that a few wrong dates do not count.
    low, high = np.quantile(times, [0.02, 0.98])
    times = times[(times >= low) & (times <= high)]
    behind = np.maximum.accumulate(times) - times
    return not len(times) or bool(np.mean(behind > 0.1 * (high - low)) < 0.05)
