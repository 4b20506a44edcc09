"""A lane and what it takes to feed it from records: a function of those records and commands."""

from dataclasses import replace
from typing import Any

from connectors.config import Config
from connectors.kafka.clients import log
from connectors.kafka.horizon import Horizon
from connectors.kafka.outputs import notice
from connectors.kafka.parcel import Parcel, shard_of
from connectors.warming import not_in_history, warm_up
from detectors.state import Stateful
from stream.batch import Batch
from stream.commands import AddSilence, Command
from stream.errors import OutageError
from stream.lane import Lane
from stream.output import DeadLetter, Output
from stream.units import NEVER

_SILENCE = "warm-up"
_MOST_RETRIES = 64


class Track(Stateful):
    saved = (
        "lane",
        "horizon",
        "next_command",
        "failures",
        "_first",
        "_silent_until",
        "_is_late",
        "_node_fields",
    )

    def __init__(self, config: Config, monitor: str, idle_after: int) -> None:
        settings = config.monitors[monitor]
        self.lane = Lane(monitor, settings)
        # Replayed data gets only the tick that releases its last events.
        longest_tick = settings.lateness + 1 if self.lane.monitor.ordered else NEVER
        self.horizon = Horizon(idle_after, longest_tick)
        self.next_command = 0
        self.failures = 0
        self._config = config
        self._first = -NEVER
        self._silent_until = -NEVER
        self._is_late = False
        self._node_fields: list[str] = []
        self._retries = 0

    def warm_up(self, shard: int) -> None:
        settings = self.lane.settings

        def own(events: Batch) -> Batch:
            return events[shard_of(events, settings) == shard]

        self._first = warm_up(self.lane, self._config, own if settings.shards > 1 else None)

    def apply(self, offset: int, command: Command) -> Output:
        self.next_command = offset + 1
        return self.lane.apply(command)

    def status(self) -> dict[str, Any]:
        status = self.lane.status()
        status["counters"]["failures"] = self.failures
        unseen = [name for name in status["unseen_fields"] if name not in self._node_fields]
        return status | {"unseen_fields": unseen}

    def feed(self, parcel: Parcel, start: int, stop: int) -> Output:
        """Takes these rows of the record. Where a record is cut changes no result."""
        if start == 0:
            self._open(parcel)
        events = None if parcel.events is None else parcel.events[start:stop]
        self._retries = _MOST_RETRIES
        if events is not None and parcel.holds_nodes:
            return self._guarded(self._load_nodes, events)
        horizon = self.horizon.value
        if events is not None:
            events = not_in_history(events, self._first)
        if not self.lane.monitor.ordered:
            if events is not None:
                self.lane.judge.muted = parcel.history_until is not None
                return self._guarded(self.lane.process, events)
            return self.lane.advance(horizon) if horizon > self.lane.reached else Output()
        if parcel.events is not None and stop < len(parcel):
            horizon = min(horizon, int(parcel.events.time[stop:].min()))
        try:
            if events is None or (self._is_late and not self.horizon.is_fed):
                return self.lane.advance(horizon)
            return self.lane.process(events, horizon)
        except Exception as error:
            # What failed was released from earlier records, so no event can be blamed.
            return self._failed(error, "a window could not be scored")

    def _open(self, parcel: Parcel) -> None:
        self.horizon.note(parcel.marks, parcel.sources)
        if not self.lane.monitor.ordered:
            return
        missed = parcel.missed_until
        self._is_late |= missed > -NEVER
        if self._is_late and not self.horizon.is_fed:
            missed = max([missed, *(mark.front for mark in parcel.marks)])
        if missed > -NEVER:
            # Intervals that lack some partition's events would look like a drop.
            every = self.lane.monitor.every or 1
            self._first = max(self._first, (missed // every + 1) * every)
            self._silence(self._first + 1)
        if parcel.history_until is not None:
            self._silence(parcel.history_until)

    def _silence(self, until: int) -> None:
        if until > self._silent_until:
            self._silent_until = until
            self.lane.apply(AddSilence(monitor=self.lane.name, id=_SILENCE, until=until))

    def _load_nodes(self, records: Batch) -> Output:
        monitor: Any = self.lane.monitor
        monitor.load_nodes(records)
        seen = {name for name, column in records.columns.items() if column.present.any()}
        self._node_fields = sorted({*self._node_fields, *seen})
        return Output()

    def _guarded(self, process: Any, events: Batch) -> Output:
        """An event that the monitor fails on is set aside, or it would stop every worker."""
        try:
            return process(events)
        except (MemoryError, OutageError):
            raise
        except Exception as error:
            self._retries -= 1
            if len(events) <= 1 or self._retries < 0:
                reason, name = f"the monitor failed on it: {error!r:.300}", self.lane.name
                letters = [
                    DeadLetter(reason, events.origin(row), events.record(row, events.columns), name)
                    for row in range(len(events))
                ]
                summary = f"{len(events):,} event(s) went to dead letters"
                return replace(self._failed(error, summary), dead_letters=letters)
        middle = len(events) // 2
        return self._guarded(process, events[:middle]).extend(
            self._guarded(process, events[middle:])
        )

    def _failed(self, error: Exception, outcome: str) -> Output:
        if isinstance(error, MemoryError):
            raise error
        self.failures += 1
        if self.failures & (self.failures - 1):  # The first, second, fourth and so on are told.
            return Output()
        log.error("monitor %r failed: %s", self.lane.name, outcome, exc_info=error)
        summary = f"{outcome}, because the monitor failed: {error!r:.300}"
        return Output(notices=[notice("monitor_failed", self.lane.name, summary)])
