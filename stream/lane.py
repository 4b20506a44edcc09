"""One monitor at work: its model, thresholds and incidents, as one unit of state."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from detectors.state import Stateful
from stream.batch import Batch
from stream.commands import Command, Feedback
from stream.errors import InputError
from stream.judge import Judge
from stream.ordering import Ordering
from stream.output import Output
from stream.questions import answer
from stream.settings import MonitorSettings
from stream.units import NEVER

END_OF_INPUT = "end of input"
MARKED_NORMAL = "marked normal"


class Lane(Stateful):
    """Sequential, and a function of the calls made on it. It takes events from a `Selection`."""

    saved = ("monitor", "judge", "_ordering", "_counts", "_unseen")

    def __init__(self, name: str, settings: MonitorSettings) -> None:
        self.name = name
        self.settings = settings
        try:
            self.monitor = settings.build()
        except InputError as error:
            raise type(error)(f"monitor {name!r}: {error}") from error
        self.judge = Judge(name, settings, self.monitor)
        self._ordering = Ordering(settings.lateness, self.monitor.every)
        self._counts: dict[str, int] = {}
        self._unseen = settings.lane_fields()

    @property
    def reached(self) -> int:
        """The latest trusted event time, or -NEVER."""
        return (self._ordering.front if self.monitor.ordered else self.judge.front).reached

    def process(self, events: Batch, horizon: int | None = None) -> Output:
        """Takes a batch, of any length.

        Events merged from several sources come with a `horizon`, the time that all of those have
        reached. Without one, the events are one stream and set their own.
        """
        if len(events):
            self._count(events=len(events))
            self._unseen = [name for name in self._unseen if not events.column(name).present.any()]
            if self.monitor.ordered:
                self._ordering.add(events, own_horizon=horizon is None)
            else:
                self.monitor.process(events, self.judge)
        if self.monitor.ordered:
            self._hand_over(self._ordering.release(self.reached if horizon is None else horizon))
        return self._collect()

    def tick(self, idle: int) -> Output:
        """Every source has been quiet for `idle` microseconds in all since its last event."""
        return self.advance(self.reached + idle) if self.reached > -NEVER else Output()

    def advance(self, horizon: int) -> Output:
        """Every source has reached this time."""
        if self.monitor.ordered:
            self._hand_over(self._ordering.release(horizon))
        else:
            self.judge.advance(horizon)
        return self._collect()

    def apply(self, command: Command) -> Output:
        self.judge.controls.apply(command)
        if isinstance(command, Feedback):
            self._take_feedback(command)
        return self._collect()

    def finish(self) -> Output:
        """Scores what is left, and resolves every open incident."""
        if self.monitor.ordered:
            self._hand_over(self._ordering.release_all())
        self.monitor.finish(self.judge)
        return self.retire(END_OF_INPUT)

    def retire(self, reason: str) -> Output:
        self.judge.resolve_all(reason)
        return self._collect()

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        return answer(question, self.judge, self.monitor)

    def status(self) -> dict[str, Any]:
        """A bounded summary, in plain JSON values."""
        progress, incidents = self.monitor.progress(), self.judge.incidents
        threshold = self.judge.controls.threshold()
        return {
            **asdict(progress),
            **self.judge.history.summary(),
            "monitor": self.name,
            "kind": self.settings.kind,
            "threshold": threshold and threshold.text,
            "reached": self.reached if self.reached > -NEVER else None,
            "open_incidents": sum(bool(each.alerts_sent) for each in incidents.open.values()),
            "unseen_fields": self._unseen if self._counts.get("events") else [],
            "counters": {
                **dict.fromkeys(("events", "incidents", "alerts", "dead_letters"), 0),
                **self._counts,
                "late_events": self._ordering.late,
                "future_events": self._ordering.front.refuted + self.judge.front.refuted,
                "early_releases": self._ordering.forced,
                "merged_incidents": incidents.overflowed,
                **progress.counters,
            },
        }

    def _hand_over(self, events: Batch | None) -> None:
        if events is not None:
            self.monitor.process(events, self.judge)
        if self._ordering.watermark > -NEVER // 2:
            self.monitor.advance(self._ordering.watermark, self.judge)
            self.judge.advance(self._ordering.watermark)

    def _take_feedback(self, feedback: Feedback) -> None:
        known = self.judge.incidents.recall(feedback.incident)
        if known is None:
            return  # It belongs to another shard.
        serial, entities = known
        incident = self.judge.incidents.open.get(serial)
        if feedback.verdict == "confirmed":
            self.monitor.refuse(serial, entities)
            if incident:
                incident.confirmed = True
        else:
            if incident:
                self.judge.resolve(incident, MARKED_NORMAL)
            self.monitor.accept(serial, entities, self.judge)

    def _collect(self) -> Output:
        output, self.judge.output = self.judge.output, Output()
        if output.alerts or output.dead_letters:
            statuses = Counter(alert["status"] for alert in output.alerts)
            self._count(
                incidents=statuses["firing"],
                alerts=len(output.alerts),
                dead_letters=len(output.dead_letters),
            )
        return output

    def _count(self, **gains: int) -> None:
        for name, gain in gains.items():
            self._counts[name] = self._counts.get(name, 0) + gain
