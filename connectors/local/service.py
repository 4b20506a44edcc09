"""The `Deployment` for a source that one process reads alone."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from connectors.config import Config
from connectors.deployment import Health
from connectors.files.dead_letters import as_line, where
from connectors.local.crew import Crew
from connectors.local.durable_lane import DurableLane
from connectors.local.feeds import Feed
from connectors.local.journal import ALERTS_KEPT, Journal
from connectors.tuning import tune_process
from stream.commands import Command
from stream.controls import Controls
from stream.engine import REMOVED, abandon
from stream.errors import InputError, suggestion
from stream.output import Alert, DeadLetter, Output
from stream.settings import MonitorSettings

STALLED_AFTER_SECONDS = 300.0
_ANSWER_SECONDS = 3.0
_DEAD_LETTERS_LOGGED = 5
_log = logging.getLogger(__name__)


def _may_be_slow(settings: MonitorSettings) -> bool:
    """Told from the settings, since building a monitor can itself be slow."""
    return settings.kind in ("graph", "embedding") or settings.detector.name != "auto"


class LocalService:
    """`new_feed` starts a pass over the source. Without a `folder`, dead letters are only counted.

    With `is_demo`, monitors start one at a time, so that on a first run the first alert does not
    wait for every kernel to compile, and one that cannot be built is left out.
    """

    def __init__(
        self,
        config: Config,
        journal: Journal,
        new_feed: Callable[[], Feed],
        folder: Path | None = None,
        is_demo: bool = False,
    ) -> None:
        self.monitors = dict(config.monitors)
        self.alert_log = journal
        self._config, self._folder, self._is_demo = config, folder, is_demo
        self._lock = threading.RLock()
        self._controls = {name: Controls(settings) for name, settings in self.monitors.items()}
        self._commands: dict[str, dict[int, Command]] = {name: {} for name in self.monitors}
        for position, stored in journal.commands():
            self._learn(position, TypeAdapter(Command).validate_json(stored))
        for name, progress in journal.lanes().items():
            if name not in self.monitors:
                journal.store(name, abandon(progress["open"], REMOVED).alerts, None)
        self._recent: deque[Alert] = deque(maxlen=ALERTS_KEPT)
        self._recent_position = self._undecodable = self._logged = 0
        self._score_writers: dict[str, Any] = {}
        self._failure: BaseException | None = None

        slow = [name for name, each in self.monitors.items() if _may_be_slow(each)]
        fast = [name for name in self.monitors if name not in slow]
        groups = [fast] if fast and not is_demo else [[name] for name in fast]
        groups += [
            [name] for name in sorted(slow, key=lambda name: self.monitors[name].kind != "graph")
        ]
        self._crews = {
            Crew(config, new_feed(), None if number else self._skip): names
            for number, names in enumerate(groups)
        }

    def run(self, stop: threading.Event) -> None:
        """Until the source ends or `stop` is set. One crew's failure stops all, and is raised."""
        with ExitStack() as writers:
            for name, settings in self.monitors.items():
                if settings.kind == "graph" and settings.tigergraph:
                    from connectors.tigergraph import ScoreWriter

                    self._score_writers[name] = writers.enter_context(
                        closing(ScoreWriter(settings))
                    )
            threads = [
                threading.Thread(target=self._run_crew, args=(crew, stop), daemon=True)
                for crew in self._crews
            ]
            for crew, thread in zip(self._crews, threads, strict=True):
                thread.start()
                if self._is_demo:
                    crew.caught_up.wait()
            for thread in threads:
                thread.join()
        if self._failure:
            raise self._failure

    def health(self) -> Health:
        crews, now = list(self._crews), time.monotonic()
        lanes = [lane for crew in crews for lane in list(crew.lanes.values())]
        stalled = [
            name
            for crew in crews
            for name in list(crew.lanes)
            if now - crew.last_turn > STALLED_AFTER_SECONDS
        ]
        starting = self.monitors.keys() - {status["monitor"] for status in self.statuses()}
        problem = f"{min(starting)} is starting" if starting else ""
        problem = f"{stalled[0]} has stopped consuming" if stalled else problem
        return Health(
            alive=not stalled and self._failure is None,
            ready=not problem and self._failure is None,
            problem=str(self._failure or problem),
            counters={
                "consumed_events": crews[0].feed.rows_read,
                "undecodable_events": self._undecodable,
                "checkpoints": sum(lane.checkpoints for lane in lanes),
            },
            gauges={
                "source_lag": crews[0].feed.rows_behind,
                "latency_seconds": crews[0].latency,
                "checkpoint_bytes": sum(lane.checkpoint_bytes for lane in lanes),
                "checkpoint_age_seconds": now
                - min((lane.checkpointed_at for lane in lanes), default=now),
            },
        )

    def statuses(self) -> list[dict[str, Any]]:
        return [status for crew in self._crews for status in crew.statuses]

    def controls(self, monitor: str) -> Controls:
        return self._controls[monitor]

    def submit(self, command: Command) -> None:
        name = command.monitor
        if name not in self.monitors:
            raise InputError(f"there is no monitor named {name!r}{suggestion(name, self.monitors)}")
        with self._lock:
            self._learn(self.alert_log.add_command(command.model_dump_json()), command)

    def ask(self, monitor: str, question: dict[str, Any]) -> list[dict[str, Any]]:
        crews = (crew for crew in self._crews if monitor in crew.lanes)
        try:
            return [crew.ask(monitor, question).result(_ANSWER_SECONDS) for crew in crews]
        except TimeoutError:
            return []

    def recent_alerts(self) -> list[Alert]:
        with self._lock:
            for position, alert in self.alert_log.alerts_after(self._recent_position):
                self._recent.append(alert)
                self._recent_position = position
            return list(self._recent)

    def _learn(self, position: int, command: Command) -> None:
        if command.monitor in self.monitors:
            self._controls[command.monitor].apply(command)
            self._commands[command.monitor][position] = command

    def _run_crew(self, crew: Crew, stop: threading.Event) -> None:
        try:
            for name in self._crews[crew]:
                self._add_lane(crew, name)
            tune_process()
            if crew.lanes:
                crew.run(stop)
        except BaseException as error:
            self._failure = self._failure or error
            stop.set()
        finally:
            crew.caught_up.set()

    def _add_lane(self, crew: Crew, name: str) -> None:
        try:
            commands = self._commands[name]
            lane = DurableLane(name, self._config, self.alert_log, commands, self._publish)
            crew.lanes[name] = lane
        except InputError as error:
            if not self._is_demo:
                raise
            _log.warning("going on without %s", error)
            self.monitors = {key: each for key, each in self.monitors.items() if key != name}

    def _publish(self, output: Output) -> None:
        self._keep(output.dead_letters)
        for scored in output.scored:
            if scored.monitor in self._score_writers:
                self._score_writers[scored.monitor].write(scored)

    def _skip(self, letters: list[DeadLetter], rows_read: int) -> None:
        """The file is read again after a restart, but its dead letters are kept once."""
        kept_until = self.alert_log.fact("dead letters kept until") or 0
        new = [letter for letter in letters if letter.origin["row"] >= kept_until]
        if new:
            self._undecodable += len(new)
            self._keep(new)
            self.alert_log.note("dead letters kept until", rows_read)

    def _keep(self, letters: list[DeadLetter]) -> None:
        if not letters or self._folder is None:
            return
        path = self._folder / "dead-letters.jsonl"
        with self._lock, path.open("ab") as file:
            file.writelines(map(as_line, letters))
            file.flush()
            os.fsync(file.fileno())
            for letter in letters[: max(_DEAD_LETTERS_LOGGED - self._logged, 0)]:
                _log.warning("skipped %s: %s; see %s", where(letter), letter.reason, path)
            self._logged += len(letters)
