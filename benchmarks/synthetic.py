"""Seeded events for the speed benchmarks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

START = 1_700_000_000
_BLOCK_ROWS = 50_000


def numeric_fields(width: int) -> list[str]:
    return [f"f{index}" for index in range(width)]


def numeric_blocks(
    count: int, width: int, users: int = 0, per_second: float = 1_000
) -> Iterator[dict[str, Any]]:
    """Columns of correlated numbers. With `users`, also a population that keeps turning over."""
    rng = np.random.default_rng(0)
    mixing = np.eye(width) + rng.normal(size=(width, width)) / np.sqrt(width)
    rows = max(_BLOCK_ROWS * 10 // max(width, 10), 1)
    for first in range(0, count, rows):
        serial = np.arange(first, min(first + rows, count))
        values = np.round(rng.normal(size=(len(serial), width)) @ mixing, 4)
        block = {"ts": np.round(START + serial / per_second, 3)}
        block |= dict(zip(numeric_fields(width), values.T, strict=True))
        for role in ("user", "peer") if users else ():
            number = serial // 20 + rng.integers(users, size=len(serial))
            block[role] = pc.binary_join_element_wise("u", pa.array(number).cast(pa.string()), "")
        yield block


def json_lines(block: dict[str, Any]) -> bytes:
    event = msgspec.defstruct("Event", list(block))
    events = map(event, *(pa.array(column).to_pylist() for column in block.values()))
    return msgspec.json.Encoder().encode_lines(events)


def write(path: Path, blocks: Iterator[dict[str, Any]]) -> Path:
    """As JSON Lines, CSV or Parquet, by the name's ending."""
    with path.open("wb") as file:
        writer = None
        for block in blocks:
            if path.suffix == ".jsonl":
                file.write(json_lines(block))
                continue
            table = pa.table(block)
            kind = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
            writer = writer or kind(file, table.schema)
            writer.write_table(table)
        if writer:
            writer.close()
    return path
