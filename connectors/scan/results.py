"""Where the results of a scan go: the terminal and the files asked for."""

from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from connectors.cli.terminal import incident_lines, live_line, say
from connectors.files.dead_letters import as_line, where
from connectors.files.replacing import replacing
from connectors.files.scores_file import ScoresFile
from connectors.scan.inputs import Input
from stream.output import Alert, Output

_DEAD_LETTERS_SHOWN = 5
_MAX_ALERTS_REPORTED = 25_000


@dataclass(frozen=True)
class Destinations:
    alerts: Path | None = None
    scores: Path | None = None
    dead_letters: Path | None = None
    report: Path | None = None

    def paths(self) -> list[Path]:
        return [path for path in vars(self).values() if path]


class Results:
    """The files take their places only when `closing` unwinds without an error."""

    def __init__(self, to: Destinations, closing: ExitStack, source: Input, is_dated: bool) -> None:
        self.dead_letters = 0
        self._is_live, self._is_dated = source.is_stream, is_dated
        self._last_notes: dict[str, str] = {}
        self._alerts_file = to.alerts and closing.enter_context(replacing(to.alerts))
        self._dead_file = to.dead_letters and closing.enter_context(replacing(to.dead_letters))
        self._report_file = to.report and closing.enter_context(replacing(to.report))
        self._reported: deque[Alert] = deque(maxlen=_MAX_ALERTS_REPORTED if to.report else 0)
        self._scores = None
        if to.scores:
            as_parquet = to.scores.suffix.lower() == ".parquet"
            file = closing.enter_context(replacing(to.scores))
            self._scores = ScoresFile(file, as_parquet, source.has_several_parts)
            closing.callback(self._scores.close)

    def take(self, output: Output) -> None:
        if self._scores:
            self._scores.write(output.scored)
        if self._alerts_file:
            self._alerts_file.write(msgspec.json.Encoder().encode_lines(output.alerts))
        if self._dead_file:
            self._dead_file.writelines(map(as_line, output.dead_letters))
        self._reported.extend(output.alerts)
        for letter in output.dead_letters[: max(_DEAD_LETTERS_SHOWN - self.dead_letters, 0)]:
            say(f"skipped {where(letter)}: {letter.reason}")
        self.dead_letters += len(output.dead_letters)
        for notice in output.notices:
            monitor, summary = notice["monitor"], notice["summary"]
            if self._last_notes.get(monitor) != summary:
                self._last_notes[monitor] = summary
                say(f"note: {monitor}: {summary}")
        self._print(output.alerts)

    def write_report(self, statuses: list[dict[str, Any]]) -> None:
        if self._report_file:
            from connectors.web.report import report_html

            self._report_file.write(report_html(list(self._reported), statuses).encode())

    def _print(self, alerts: list[Alert]) -> None:
        if self._is_live:
            lines = list(map(live_line, alerts))
        else:
            ended = (alert for alert in alerts if alert["status"] == "resolved")
            lines = [
                incident_lines(alert, self._is_dated)
                for alert in sorted(ended, key=lambda alert: alert["opened"])
            ]
        if lines:
            print(*lines, sep="\n", flush=True)
