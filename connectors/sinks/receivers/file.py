"""Appends alerts to a file, one JSON object a line."""

import json
import os
import re
from pathlib import Path
from typing import ClassVar

from connectors.sinks.base import Alert, Receiver, Target, Unavailable

_TAIL_BYTES = 32 * 2**20
"""Holds more than one read of the alert log, which is the most that a crash can repeat."""
_ID = re.compile(rb'^\{"id": "([^"]+)"', re.MULTILINE)


class FileTarget(Target):
    shorthand: ClassVar[str] = "path"

    path: Path

    def open(self) -> Receiver:
        return FileReceiver(self.path)


class FileReceiver(Receiver):
    """Opens the file for each write, so that it can be rotated."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: dict[bytes, bytes] = {}
        self._written: set[bytes] | None = None

    def send(self, alert: Alert) -> None:
        line = json.dumps({"id": alert["id"], **alert}) + "\n"
        self._waiting[alert["id"].encode()] = line.encode()

    def flush(self) -> None:
        try:
            if self._written is None:
                self._written = self._recover()
            with self._path.open("ab") as file:
                file.writelines(
                    line for name, line in self._waiting.items() if name not in self._written
                )
                file.flush()
                if self._path.is_file():
                    os.fsync(file.fileno())
        except OSError as error:
            self._written = None
            raise Unavailable(f"cannot write {self._path}: {error.strerror}") from None
        self._waiting.clear()

    def _recover(self) -> set[bytes]:
        """Mends a last line that a crash left unfinished, and returns the last alerts' ids."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.is_file():
            return set()
        with self._path.open("rb+") as file:
            start = file.seek(max(self._path.stat().st_size - _TAIL_BYTES, 0))
            whole, newline, rest = file.read().rpartition(b"\n")
            if rest and b'{"id": "'.startswith(rest[:8]):
                file.truncate(start + len(whole + newline))
            elif rest:
                file.write(b"\n")  # Something else wrote it.
        return set(_ID.findall(whole))


TARGET = FileTarget
