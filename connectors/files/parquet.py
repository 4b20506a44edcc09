"""Parquet files."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from connectors.decoding.decoded import Decoded
from connectors.files.formats import SAMPLE_ROWS, Format
from stream.column import Column
from stream.errors import InputError


class Parquet(Format):
    def __init__(self, name: str, stream: Any) -> None:
        self._name = name
        try:
            self._file = pq.ParquetFile(stream)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        self.names = _flattened(self._file.schema_arrow.empty_table()).column_names
        self.rows = self._file.metadata.num_rows

    def sample(self, names: Sequence[str]) -> dict[str, Column]:
        first = next(self.read(names), None)
        return first.columns if first else {name: Column.missing(0) for name in names}

    def read(self, names: Sequence[str]) -> Iterator[Decoded]:
        stored, row = [name for name in names if name in self.names], 0
        try:
            for batch in self._file.iter_batches(SAMPLE_ROWS, columns=stored, use_threads=False):
                table, count = _flattened(pa.Table.from_batches([batch])), batch.num_rows
                columns = {
                    name: _column(table[name]) if name in stored else Column.missing(count)
                    for name in names
                }
                yield Decoded(columns, {"file": self._name}, np.arange(row, row + count))
                row += count
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self._name} is a damaged Parquet file: {error}")


def _column(values: pa.ChunkedArray) -> Column:
    if pa.types.is_timestamp(values.type):
        # Arrow stores UTC. Dropping the zone spares a slow look-up for every cell.
        values = values.cast(pa.timestamp(values.type.unit))
    return Column.of(values)


def _flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table
