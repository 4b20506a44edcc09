"""Where a local service gets its events."""

import threading
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from connectors.config import Config
from connectors.files.event_file import Chunk, EventFile
from connectors.files.reading import read_files
from connectors.local.journal import Journal
from stream.errors import InputError

POLL_SECONDS = 0.05
_HEAD_BYTES = 4_096


class Feed(Protocol):
    """One pass over a source, from its first row. It gives an empty batch when it has to wait."""

    @property
    def rows_read(self) -> int: ...

    @property
    def rows_behind(self) -> int: ...

    def chunks(self, fields: Sequence[str], stop: threading.Event) -> Iterator[Chunk]: ...

    def field_names(self) -> list[str]: ...


class FileFeed:
    def __init__(self, path: Path, config: Config, follow: bool) -> None:
        self._path, self._config, self._follow = path, config, follow
        self._file: EventFile | None = None

    @property
    def rows_read(self) -> int:
        return self._file.rows_read if self._file else 0

    @property
    def rows_behind(self) -> int:
        read = self._file.bytes_read if self._file else 0
        size = self._path.stat().st_size if self._path.is_file() else 0
        return max(size - read, 0) * self.rows_read // max(read, 1)

    def chunks(self, fields: Sequence[str], stop: threading.Event) -> Iterator[Chunk]:
        wait = (lambda: not stop.wait(POLL_SECONDS)) if self._follow else None
        try:
            self._file = EventFile(str(self._path), self._config.decimal, wait)
        except InputError:
            if stop.is_set():
                return  # It was still empty.
            raise
        yield from read_files([self._file], self._config, fields, must_sort=None)

    def field_names(self) -> list[str]:
        return self._file.format.names if self._file else []


def check_same_file(path: Path, journal: Journal) -> None:
    """Saved rows mean nothing in another file: its first rows would be skipped unseen."""
    if not path.is_file():
        cause = "it is not a regular file" if path.exists() else "there is no such file"
        raise InputError(f"cannot follow {path}: {cause}")
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(min(size, _HEAD_BYTES))
    # A digest, because the first rows may hold fields that are redacted.
    known_size, _, digest = (journal.fact("source") or "0:").partition(":")
    known_head = head[: int(known_size)]
    if digest and (size < int(known_size) or sha256(known_head).hexdigest() != digest):
        raise InputError(
            f"{path} is not the file that the state in {journal.path} was built from; put that "
            "file back, or choose a new state folder and list the old file under history"
        )
    journal.note("source", f"{size}:{sha256(head).hexdigest()}")
