"""The table of scores, as CSV or Parquet."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detectors.arrays import Ints
from stream.output import Scored

_COLUMNS = {
    "monitor": pa.string(),
    "row": pa.int64(),
    "time": pa.string(),
    "entity": pa.string(),
    "score": pa.float64(),
    "file": pa.string(),
}
_ROWS_PER_WRITE = 65_536


class ScoresFile:
    """One row for each item that has a score. The column ``file`` is there for several files."""

    def __init__(self, file: BinaryIO, as_parquet: bool, names_files: bool) -> None:
        self._schema = pa.schema(list(_COLUMNS.items())[: None if names_files else -1])
        self._is_csv = not as_parquet
        self._held: list[pa.RecordBatch] = []
        self._rows = 0
        self._writer: Any
        if as_parquet:
            from pyarrow import parquet

            self._writer = parquet.ParquetWriter(file, self._schema)
        else:
            from pyarrow import csv

            file.write(",".join(self._schema.names).encode() + b"\n")
            options = csv.WriteOptions(include_header=False)
            self._writer = csv.CSVWriter(file, self._schema, write_options=options)

    def write(self, runs: Sequence[Scored]) -> None:
        for run in runs:
            has_score = ~np.isnan(run.surprise)
            if has_score.any():
                rows = self._rows_of(run)
                self._held.append(rows if has_score.all() else rows.filter(has_score))
                self._rows += len(rows)
            if self._rows >= _ROWS_PER_WRITE:
                self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        table = pa.Table.from_batches(self._held, self._schema).combine_chunks()
        self._held, self._rows = [], 0
        self._writer.write_table(table)

    def _rows_of(self, run: Scored) -> pa.RecordBatch:
        count, events = len(run.time), run.events
        columns = {
            "monitor": pa.repeat(run.monitor, count),
            "time": _rfc3339(run.time),
            "score": pa.array(run.surprise, pa.float64()),
        }
        if run.entity is not None:
            columns["entity"] = self._as_text(run.entity.text)
        if events is not None:
            columns["row"] = pa.array(events.position, pa.int64())
            if "file" in self._schema.names:
                names = [
                    each.get("file") or "{topic}/{partition}".format(**each)
                    for each in events.sources
                ]
                columns["file"] = self._as_text(pa.array(names)).take(events.source)
        arrays = [columns.get(each.name, pa.nulls(count, each.type)) for each in self._schema]
        return pa.record_batch(arrays, schema=self._schema)

    def _as_text(self, cells: pa.Array) -> pa.Array:
        """Keeps a spreadsheet from running ``=1+1``, and a terminal from obeying an escape."""
        if not self._is_csv or not _may_be_unsafe(cells):
            return cells
        shown = pc.replace_substring_regex(cells, r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd")
        is_number = pc.match_substring_regex(shown, r"^[-+]?[\d.]+$")
        return pc.if_else(
            is_number, shown, pc.replace_substring_regex(shown, r"^(\s*[-+=@]|\t)", r"'\1")
        )


def _may_be_unsafe(cells: pa.Array) -> bool:
    return bool(pc.match_substring_regex(cells, r"^\s*[-+=@]|[\x00-\x1f\x7f-\x9f]").true_count)


def _rfc3339(times: Ints) -> pa.Array:
    text = pa.array(times).cast(pa.timestamp("us")).cast(pa.string())
    text = pc.replace_substring(pc.binary_replace_slice(text, 10, 11, "T"), ".000000", "")
    return pc.binary_join_element_wise(text, "Z", "")
