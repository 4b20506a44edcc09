"""Lanes that share one thread and one pass over the source."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from connectors.config import Config
from connectors.files.reading import redacted
from connectors.local.durable_lane import DurableLane
from connectors.local.feeds import Feed
from stream.batch import Batch
from stream.errors import suggestion
from stream.output import DeadLetter
from stream.selection import source_fields
from stream.units import SECOND

_STATUS_SECONDS = 0.5
_TICK_SECONDS = 1.0
_TURN_SECONDS = 0.2
"""How long a lane may work before commands and questions get their turn."""


class Crew:
    """A slow lane gets a crew of its own, so that it holds up no other."""

    def __init__(
        self,
        config: Config,
        feed: Feed,
        skipped: Callable[[list[DeadLetter], int], None] | None,
    ) -> None:
        """`skipped` is told of undecodable events, and how many rows have been read."""
        self.feed = feed
        self.lanes: dict[str, DurableLane] = {}
        self.statuses: list[dict[str, Any]] = []
        self.last_turn = time.monotonic()
        self.latency = 0.0
        self.caught_up = threading.Event()
        self._config, self._skipped = config, skipped
        self._questions: queue.SimpleQueue[tuple[str, dict[str, Any], Future[Any]]]
        self._questions = queue.SimpleQueue()
        self._rows_per_turn = 256
        self._reported = self._ticked = 0.0

    def ask(self, monitor: str, question: dict[str, Any]) -> Future[Any]:
        answer: Future[Any] = Future()
        self._questions.put((monitor, question, answer))
        return answer

    def run(self, stop: threading.Event) -> None:
        """Until the source ends or `stop` is set. Either way it leaves a checkpoint."""
        fields = [
            name for each in self.lanes.values() for name in source_fields(each.lane.settings)
        ]
        last_event = time.monotonic()
        self._report()
        chunks = self.feed.chunks(list(dict.fromkeys(fields)), stop)
        for events, dead_letters in redacted(chunks, self._config):
            arrived = time.monotonic()
            if self._skipped and dead_letters:
                self._skipped(dead_letters, self.feed.rows_read)
            self._work_through(events, stop)
            if stop.is_set():
                break
            if len(events):
                last_event = time.monotonic()
                self.latency = last_event - arrived
                continue
            self.caught_up.set()
            if arrived - max(last_event, self._ticked) >= _TICK_SECONDS:
                self._ticked = arrived
                for lane in self.lanes.values():
                    lane.tick(int((arrived - last_event) * SECOND))
        for lane in self.lanes.values():
            lane.checkpoint() if stop.is_set() else lane.finish()
        self._report()

    def _work_through(self, events: Batch, stop: threading.Event) -> None:
        start = 0
        while not stop.is_set():
            self._attend()
            started, end = time.monotonic(), start + self._rows_per_turn
            is_last = end >= len(events)
            rows_read = self.feed.rows_read if is_last else int(events.position[end])
            for lane in self.lanes.values():
                lane.feed(events[start:end], rows_read)
            if time.monotonic() - started > _TURN_SECONDS:
                self._rows_per_turn = max(self._rows_per_turn // 2, 32)
            elif not is_last:
                self._rows_per_turn *= 2
            if is_last:
                return
            start = end

    def _attend(self) -> None:
        self.last_turn = time.monotonic()
        for lane in self.lanes.values():
            lane.obey()
        while not self._questions.empty():
            monitor, question, answer = self._questions.get()
            try:
                answer.set_result(self.lanes[monitor].lane.answer(question))
            except Exception as error:
                answer.set_exception(error)
        if self.last_turn - self._reported > _STATUS_SECONDS:
            self._report()

    def _report(self) -> None:
        self._reported = time.monotonic()
        rows = self.feed.rows_read + self.feed.rows_behind
        statuses = []
        for each in self.lanes.values():
            status = each.refit_timer.stamped(each.lane.status())
            status["notes"] += [
                f"no event has {field!r}{suggestion(field, set(self.feed.field_names()) - {field})}"
                for field in status["unseen_fields"]
            ]
            where = {"shard": 0, "lag": max(rows - each.row, 0), "local": True}
            statuses.append({**status, **where, "updated": time.time()})
        self.statuses = statuses
