"""A file of events in any format, as batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from connectors.decoding.decoded import Decoded
from connectors.decoding.times import TimeField, infer_time_field
from connectors.files.blocks import ByteSource
from connectors.files.formats import Format, spelling_in
from stream.batch import Batch
from stream.column import Column
from stream.errors import InputError, suggestion
from stream.output import DeadLetter
from stream.units import SECOND

Chunk = tuple[Batch, list[DeadLetter]]
_PIPED_SAMPLE_LINES = 1_000


class EventFile:
    """The format is told by the content; only a plain log needs ``.log`` in its name.

    It can be read once.

    With `wait`, a plain text file is followed as it grows; see `ByteSource`.
    """

    def __init__(
        self,
        name: str,
        decimal: str | None = None,
        wait: Callable[[], bool] | None = None,
        needs_sample: bool = False,
    ) -> None:
        self.name = name
        self.rows_read = 0
        self._decimal = decimal
        try:
            self._bytes = ByteSource(name, wait)
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        self.format = self._open_format(needs_sample)
        self._sampled_bytes = self._bytes.position

    @property
    def is_stream(self) -> bool:
        return not self._bytes.seekable

    @property
    def size(self) -> int:
        return self._bytes.size or 0

    @property
    def bytes_read(self) -> int:
        if self.format.rows:
            return self.size * self.rows_read // self.format.rows
        return self._bytes.position

    def estimated_rows(self, sampled_rows: int) -> int:
        if self.format.rows or self.is_stream:
            return self.format.rows or sampled_rows
        return max(self._head_lines * self.size // max(self._sampled_bytes, 1), sampled_rows)

    def sample(self, fields: Sequence[str]) -> dict[str, Column]:
        spelled = self._spelled(fields)
        columns = self.format.sample(list(spelled.values()))
        return {name: columns[own] for name, own in spelled.items() if own in columns}

    def lacks(self, field: str) -> bool:
        """Whether it is certain that no row has this field."""
        names = self.format.names
        return self.format.has_fixed_fields and spelling_in(names, field) not in names

    def time_field(self, name: str, time_format: str | None) -> TimeField:
        """Reads as much of the file as it takes to tell days from months."""
        if self.lacks(name):
            hint = suggestion(name, self.format.names)
            raise InputError(f"{self.name} has no time field {name!r}{hint}")
        if time_format:
            return TimeField(name, time_format)
        return infer_time_field(name, self._columns_of(name))

    def chunks(
        self, fields: Sequence[str], time: TimeField | None, first_second: int = 0
    ) -> Iterator[Chunk]:
        """Without `time`, row n is dated n seconds after `first_second`."""
        for decoded in self._decoded([*fields, *([time.name] if time else [])]):
            self.rows_read += len(decoded.positions) + len(decoded.dead_letters)
            yield decoded.dated(time or (first_second + decoded.positions) * SECOND)

    def _decoded(self, fields: Sequence[str]) -> Iterator[Decoded]:
        spelled = self._spelled(fields)
        try:
            for decoded in self.format.read(list(dict.fromkeys(spelled.values()))):
                columns = {name: decoded.columns[own] for name, own in spelled.items()}
                yield replace(decoded, columns=columns)
        finally:
            self._bytes.close()

    def _spelled(self, fields: Sequence[str]) -> dict[str, str]:
        return {name: spelling_in(self.format.names, name) for name in fields}

    def _columns_of(self, name: str) -> Iterator[Column]:
        yield from self.sample([name]).values()
        if not self.is_stream:
            for decoded in EventFile(self.name, self._decimal)._decoded([name]):
                yield decoded.columns[name]

    def _open_format(self, needs_sample: bool) -> Format:
        if self._bytes.starts_with(b"PAR1"):
            from connectors.files.parquet import Parquet

            return Parquet(self.name, self._bytes.whole())
        if self._bytes.starts_with(b"PK\x03\x04"):
            if self.name.lower().endswith(".npz"):
                raise InputError(
                    f"{self.name} holds NumPy arrays, not events; "
                    "use them in Python, as with detectors.AutoGraph"
                )
            raise InputError(f"{self.name} is a zip archive or a workbook; save the table as CSV")
        if self._bytes.starts_with(b"\xff\xfe") or self._bytes.starts_with(b"\xfe\xff"):
            raise InputError(f"{self.name} is UTF-16 text; save it as UTF-8")
        blocks, head = self._bytes.blocks(), b""
        for block in blocks:
            head += block
            # A pipe may start with a trickle. Only a live stream of JSON needs no look ahead.
            is_enough = head.lstrip().startswith(b"{") and not needs_sample
            if head.strip() and (
                is_enough or not self.is_stream or head.count(b"\n") > _PIPED_SAMPLE_LINES
            ):
                break
        if not head.strip():
            raise InputError(f"{self.name} is empty")
        self._head_lines = head.count(b"\n")
        if _is_json(head):
            from connectors.files.json_lines import JsonLines

            return JsonLines(self.name, head, blocks)
        if ".log" in Path(self.name.lower()).suffixes:
            from connectors.files.log_lines import LogLines

            return LogLines(self.name, head, blocks)
        from connectors.files.csv_table import CsvTable

        return CsvTable(self.name, head, blocks, self._decimal)


def _is_json(head: bytes) -> bool:
    """The first line may be broken, as in the tail of a log."""
    lines = [line.strip() for line in head.lstrip().split(b"\n", 20)[:20] if line.strip()]
    is_array = lines[0].startswith(b"[") and head.lstrip()[1:200].lstrip()[:1] in (b"{", b"]")
    return (
        is_array
        or lines[0] in (b"{", b"[")
        or 2 * sum(line.startswith(b"{") for line in lines) >= len(lines)
    )
