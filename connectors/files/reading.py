"""Several files as one stream of events."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from connectors.config import Config
from connectors.decoding.times import UNREADABLE, TimeField
from connectors.files.event_file import Chunk, EventFile
from connectors.files.time_sort import TimeSort, is_roughly_ordered
from stream.errors import InputError, suggestion


def read_files(
    files: Sequence[EventFile], config: Config, fields: Sequence[str], must_sort: bool | None
) -> Iterator[Chunk]:
    """Sorted by time if a monitor needs that, or if the files are clearly in another order.

    With `must_sort` None, they are never sorted.
    """
    for field in fields:
        if all(file.lacks(field) for file in files):
            hint = suggestion(field, files[0].format.names)
            raise InputError(f"{files[0].name} has no field {field!r}{hint}")
    time, pattern = config.time, config.time_format
    times = [file.time_field(time, pattern) if time else None for file in files]
    chunks = _in_file_order(files, times, fields)
    if time is None or must_sort is None or any(file.is_stream for file in files):
        return chunks
    return _sorted(chunks) if must_sort or not _looks_ordered(files, times) else chunks


def redacted(chunks: Iterator[Chunk], config: Config) -> Iterator[Chunk]:
    if not config.redact:
        return chunks
    from connectors.redaction import Redactor

    redact = Redactor(config.redact, config.redact_key)
    return ((redact(events), list(map(redact.dead_letter, dead))) for events, dead in chunks)


def _in_file_order(
    files: Sequence[EventFile], times: Sequence[TimeField | None], fields: Sequence[str]
) -> Iterator[Chunk]:
    rows = 0
    for file, time in zip(files, times, strict=True):
        yield from file.chunks(fields, time, first_second=rows)
        rows += file.rows_read


def _looks_ordered(files: Sequence[EventFile], times: Sequence[TimeField | None]) -> bool:
    sampled = np.concatenate(
        [
            time.read(file.sample([time.name])[time.name])
            for file, time in zip(files, times, strict=True)
            if time
        ]
    )
    return is_roughly_ordered(sampled[sampled != UNREADABLE])


def _sorted(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    with closing(TimeSort()) as sort:
        for events, dead_letters in chunks:
            sort.add(events)
            yield events[:0], dead_letters
        for events in sort.merged():
            yield events, []
