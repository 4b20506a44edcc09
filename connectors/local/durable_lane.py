"""A lane whose alerts are stored exactly once, whenever the process dies.

Each commit holds alerts, the row reached, the open incidents, and the commands and ticks since the
last checkpoint. Recovery loads that checkpoint and repeats the rest in silence.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from connectors.config import Config
from connectors.local.journal import Journal
from connectors.refit_timer import RefitTimer
from connectors.warming import not_in_history, refresh, warm_up
from stream import snapshot
from stream.batch import Batch
from stream.commands import Command, Feedback
from stream.engine import CHANGED, abandon
from stream.lane import Lane
from stream.output import Output
from stream.selection import Selection

REPLAY_LIMIT_SECONDS = 5.0
"""A checkpoint is written once repeating the work since the last one would take this long."""
_MAX_STEPS = 1_000
Step = tuple[int, str, int]
"""The row before which it came; ``tick``, ``command`` or ``committed``; idle time or position."""


class DurableLane:
    """`commands` has this monitor's commands by their position in the journal, and may grow."""

    def __init__(
        self,
        name: str,
        config: Config,
        journal: Journal,
        commands: dict[int, Command],
        publish: Callable[[Output], None],
    ) -> None:
        self.lane = Lane(name, config.monitors[name])
        self.row = 0
        self.refit_timer = RefitTimer()
        self.checkpoints = self.checkpoint_bytes = 0
        self.checkpointed_at = time.monotonic()
        self._config, self._journal = config, journal
        self._commands, self._publish = commands, publish
        self._select = Selection(self.lane.settings)
        self._steps: list[Step] = []
        self._to_repeat: deque[Step] = deque()
        self._last_command = 0
        self._busy_seconds = 0.0
        self._saved = journal.lanes().get(name)
        if self._saved and self._saved["fingerprint"] == self.lane.settings.fingerprint():
            self._restore(self._saved)
        else:
            self._start_afresh()

    def feed(self, events: Batch, rows_read: int) -> None:
        """`events` are the usable ones among the rows before `rows_read`."""
        while self._to_repeat and self._to_repeat[0][0] <= rows_read:
            row, kind, value = self._to_repeat.popleft()
            self._process(events, row)
            self._repeat(kind, value)
        self.obey()  # Commands that waited for the replay come before any new event.
        output = self._process(events, rows_read)
        if not self._to_repeat:
            self._commit(output)

    def obey(self) -> None:
        """Applies the commands that have come since the last call."""
        if self._to_repeat or next(reversed(self._commands), 0) <= self._last_command:
            return
        for position in [each for each in list(self._commands) if each > self._last_command]:
            self._steps.append((self.row, "command", position))
            self._store(self._apply(position), None)

    def tick(self, idle: int) -> None:
        if not self._to_repeat:
            if self._steps and self._steps[-1][:2] == (self.row, "tick"):
                idle = max(idle, self._steps.pop()[2])
            self._steps.append((self.row, "tick", idle))
            self._commit(self._timed(lambda: self.lane.tick(idle)))

    def finish(self) -> None:
        if not self._to_repeat:
            self.checkpoint(self.lane.finish())

    def checkpoint(self, output: Output | None = None) -> None:
        if self._to_repeat:
            return
        self._steps.clear()
        state = {
            "lane": self.lane.state(),
            "row": self.row,
            "resume": self._resume,
            "last_command": self._last_command,
        }
        started = time.monotonic()
        stored = snapshot.encode(state)
        self._store(output or Output(), stored)
        self.checkpoints += 1
        self.checkpoint_bytes, self.checkpointed_at = len(stored), time.monotonic()
        # A large state is written less often, so that writing stays under a tenth of the work.
        self._busy_seconds = min(REPLAY_LIMIT_SECONDS - 10 * (self.checkpointed_at - started), 0)

    def _start_afresh(self) -> None:
        self._resume = warm_up(self.lane, self._config)
        for position, command in list(self._commands.items()):
            if not isinstance(command, Feedback):
                self.lane.apply(command)
            self._last_command = position
        # Rows that the old monitor judged are history to this one: it learns them in silence.
        self._quiet_until = self._saved["row"] if self._saved else 0
        self.checkpoint(abandon(self._saved["open"], CHANGED) if self._saved else None)

    def _restore(self, progress: dict[str, Any]) -> None:
        state = self._journal.checkpoint(self.lane.name)
        self.lane.restore(state["lane"])
        self.row, self._resume = state["row"], state["resume"]
        self._last_command, self._quiet_until = state["last_command"], progress["quiet_until"]
        self._steps = list(map(tuple, progress["steps"]))
        self._to_repeat.extend([*self._steps, (progress["row"], "committed", 0)])

    def _repeat(self, kind: str, value: int) -> None:
        if kind == "tick":
            self.lane.tick(value)
        elif kind == "command":
            self._apply(value)
        elif self._saved:
            # What was announced is a matter of record; a replay on a GPU could round otherwise.
            self.lane.judge.incidents.restore_open(self._saved["open"])
            refresh(self.lane, self._config)

    def _apply(self, position: int) -> Output:
        self._last_command = position
        return self.lane.apply(self._commands[position])

    def _process(self, events: Batch, until: int) -> Output:
        if self.row < self._quiet_until < until:
            return self._process(events, self._quiet_until).extend(self._process(events, until))
        start, end = events.position.searchsorted([self.row, until])
        self.lane.judge.muted = self.row < self._quiet_until
        self.row = max(self.row, until)
        if start >= end:
            return Output()
        selected = self._select(not_in_history(events[start:end], self._resume))
        return self._timed(lambda: self.lane.process(selected))

    def _timed(self, work: Callable[[], Output]) -> Output:
        started = time.thread_time()
        with self.refit_timer.timing():
            output = work()
        self._busy_seconds += time.thread_time() - started
        return output

    def _commit(self, output: Output) -> None:
        if self._busy_seconds > REPLAY_LIMIT_SECONDS or len(self._steps) > _MAX_STEPS:
            self.checkpoint(output)
        elif output.alerts or output.notices or output.dead_letters:
            self._store(output, None)
        else:
            self._publish(output)

    def _store(self, output: Output, checkpoint: bytes | None) -> None:
        self._publish(output)  # Dead letters first: a crash here repeats them, and loses none.
        progress = {
            "fingerprint": self.lane.settings.fingerprint(),
            "row": self.row,
            "quiet_until": self._quiet_until,
            "steps": self._steps,
            "open": self.lane.judge.incidents.open_state(),
        }
        self._journal.store(self.lane.name, output.alerts + output.notices, progress, checkpoint)
