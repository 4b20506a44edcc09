"""The simulator, paced by the clock."""

import threading
import time
from collections.abc import Iterator, Sequence

import numpy as np

from connectors.decoding.json_events import JsonDecoder
from connectors.demo.simulator import PAYMENTS_PER_SECOND, Payment, payments
from connectors.files.event_file import Chunk
from connectors.local.feeds import POLL_SECONDS


def paced(
    start: float, seconds: int | None, seed: int, stop: threading.Event
) -> Iterator[list[Payment]]:
    """Payments as their time comes, until `seconds` after `start`. An empty list while it waits."""
    due: list[Payment] = []
    for second, made in payments(start, seed):
        if second == seconds or stop.is_set():
            break
        while start + second + 1 > time.time():
            yield due
            due = []
            if stop.wait(POLL_SECONDS):
                return
        due += made
        if len(due) > 2_000:
            yield due
            due = []
    yield due


class DemoFeed:
    def __init__(self, start: float, seconds: int | None, seed: int) -> None:
        self.rows_read = 0
        self._start, self._seconds, self._seed = start, seconds, seed
        self._reached = start

    @property
    def rows_behind(self) -> int:
        return int(max(time.time() - self._reached - 2, 0) * PAYMENTS_PER_SECOND)

    def chunks(self, fields: Sequence[str], stop: threading.Event) -> Iterator[Chunk]:
        decoder = JsonDecoder(fields, "ts")
        for due in paced(self._start, self._seconds, self._seed, stop):
            rows = np.arange(self.rows_read, self.rows_read + len(due))
            self.rows_read += len(due)
            self._reached = due[-1]["ts"] if due else self._reached
            yield decoder.from_records(due, {"file": "demo"}, rows)

    def field_names(self) -> list[str]:
        return []
