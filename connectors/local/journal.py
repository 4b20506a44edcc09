"""Everything that a file service must not lose, in one SQLite database."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from stream import snapshot
from stream.errors import InputError
from stream.output import Alert

ALERTS_KEPT = 25_000
"""Beyond those that some sink has yet to take."""
_ALERTS_PER_READ = 500
_PART_BYTES = 2**26
_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS alerts (position INTEGER PRIMARY KEY AUTOINCREMENT, alert BLOB);
CREATE TABLE IF NOT EXISTS readers (name TEXT PRIMARY KEY, position INTEGER);
CREATE TABLE IF NOT EXISTS commands (position INTEGER PRIMARY KEY AUTOINCREMENT, command TEXT);
CREATE TABLE IF NOT EXISTS lanes (name TEXT PRIMARY KEY, progress BLOB);
CREATE TABLE IF NOT EXISTS checkpoints (lane TEXT, part INTEGER, bytes BLOB);
"""


class Journal:
    """Safe to share between threads. It is also the `AlertLog` that sinks follow.

    With no folder it lives in memory.
    """

    def __init__(self, folder: Path | None, readers: Sequence[str] = ()) -> None:
        self.path = folder / "journal.sqlite" if folder else ":memory:"
        self._changed = threading.Condition()
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._explained():
            self._db = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
            # The lock is held until the process ends, which keeps a second service out.
            self._db.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
                + _SCHEMA
            )
        with self._transaction() as db:
            saved = dict(db.execute("SELECT name, position FROM readers").fetchall())
            (newest,) = db.execute("SELECT coalesce(max(position), 0) FROM alerts").fetchone()
            self._positions = {name: saved.get(name, newest) for name in readers}
            db.execute("DELETE FROM readers")
            db.executemany("INSERT INTO readers VALUES (?, ?)", self._positions.items())

    def close(self) -> None:
        with self._changed:
            self._db.close()

    def fact(self, name: str) -> Any:
        rows = self._select("SELECT value FROM facts WHERE name = ?", name)
        return rows[0][0] if rows else None

    def note(self, name: str, value: Any) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def add_command(self, command: str) -> int:
        with self._transaction() as db:
            return db.execute("INSERT INTO commands VALUES (NULL, ?)", (command,)).lastrowid or 0

    def commands(self) -> list[tuple[int, str]]:
        return self._select("SELECT position, command FROM commands ORDER BY position")

    def lanes(self) -> dict[str, dict[str, Any]]:
        """The last committed progress of each lane."""
        rows = self._select("SELECT name, progress FROM lanes")
        with self._explained():
            return {name: snapshot.decode(progress) for name, progress in rows}

    def checkpoint(self, lane: str) -> dict[str, Any]:
        parts = self._select("SELECT bytes FROM checkpoints WHERE lane = ? ORDER BY part", lane)
        with self._explained():
            return snapshot.decode(b"".join(part for (part,) in parts))

    def store(
        self,
        lane: str,
        alerts: Sequence[Alert],
        progress: dict[str, Any] | None,
        checkpoint: bytes | None = None,
    ) -> None:
        """Saves alerts and the position that they bring a lane to, both or neither.

        No `progress` forgets the lane.
        """
        with self._transaction() as db:
            encoded = ((msgspec.json.encode(alert),) for alert in alerts)
            db.executemany("INSERT INTO alerts VALUES (NULL, ?)", encoded)
            if progress is None:
                db.execute("DELETE FROM lanes WHERE name = ?", (lane,))
            else:
                db.execute("REPLACE INTO lanes VALUES (?, ?)", (lane, snapshot.encode(progress)))
            if progress is None or checkpoint:
                db.execute("DELETE FROM checkpoints WHERE lane = ?", (lane,))
            for part in range(0, len(checkpoint or b""), _PART_BYTES):
                piece = memoryview(checkpoint or b"")[part : part + _PART_BYTES]
                db.execute("INSERT INTO checkpoints VALUES (?, ?, ?)", (lane, part, piece))
            db.execute(
                "DELETE FROM alerts WHERE position <= (SELECT min(position) FROM ("
                "SELECT position FROM readers UNION SELECT max(position) - ? FROM alerts))",
                (ALERTS_KEPT,),
            )
            self._changed.notify_all()

    def alerts_after(self, position: int, limit: int = -1) -> list[tuple[int, Alert]]:
        query = "SELECT position, alert FROM alerts WHERE position > ? ORDER BY position LIMIT ?"
        rows = self._select(query, position, limit)
        return [(at, msgspec.json.decode(alert)) for at, alert in rows]

    def read(self, reader: str, timeout: float) -> list[Alert]:
        with self._changed:
            rows = self._changed.wait_for(
                lambda: self.alerts_after(self._positions[reader], _ALERTS_PER_READ), timeout
            )
            if rows:
                self._positions[reader] = rows[-1][0]
        return [alert for _, alert in rows]

    def commit(self, reader: str) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO readers VALUES (?, ?)", (reader, self._positions[reader]))

    def _select(self, query: str, *values: Any) -> list[Any]:
        with self._changed, self._explained():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._changed, self._explained(), self._db:
            yield self._db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, InputError) as error:
            cause = "another oddwatch is using it" if "locked" in str(error) else error
            raise InputError(f"cannot use the state in {self.path}: {cause}") from None
