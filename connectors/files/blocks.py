"""Reads a file or a pipe, gzipped or not, as blocks of whole lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from connectors.decoding.json_events import MAX_MESSAGE_BYTES
from stream.errors import InputError

STANDARD_INPUT = "-"
BLOCK_BYTES = 2**21
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class ByteSource:
    """`wait` is called at the end of the file, and returns whether to look for more."""

    def __init__(self, name: str, wait: Callable[[], bool] | None = None) -> None:
        self.name = name
        self._raw: Any
        self._raw = sys.stdin.buffer if name == STANDARD_INPUT else Path(name).open("rb")  # noqa: SIM115
        self.compressed = self._raw.peek(2)[:2] == b"\x1f\x8b"
        self.stream: Any = gzip.GzipFile(fileobj=self._raw) if self.compressed else self._raw
        self.seekable = name != STANDARD_INPUT and self._raw.seekable()
        self.size = Path(name).stat().st_size if self.seekable else None
        self._wait = None if self.compressed or not self.seekable else wait

    @property
    def position(self) -> int:
        """How much of the stored file has been read."""
        return self._raw.tell() if self.seekable and not self._raw.closed else self.size or 0

    def close(self) -> None:
        if self.name != STANDARD_INPUT:
            self._raw.close()

    def starts_with(self, magic: bytes) -> bool:
        return bool(self._guarded(lambda: self.stream.peek(len(magic))).startswith(magic))

    def whole(self) -> Any:
        """For formats that are read from their end."""
        if self.seekable and not self.compressed:
            return self._raw
        return io.BytesIO(self._guarded(self.stream.read))

    def blocks(self) -> Iterator[bytes]:
        """Each ends with a line feed. A followed file gives an empty block when it has no more."""
        # A pipe gives what it has at once, so that a lone event does not wait for a full block.
        read = self.stream.read if self.seekable else self.stream.read1
        parts: list[bytes] = []
        length, is_first, line_end = 0, True, b"\n"
        while True:
            block = self._guarded(lambda: read(BLOCK_BYTES))
            if not block:
                if self._wait is None:
                    break
                yield b""
                if not self._wait():
                    return  # A line that is still being written is left for the next run.
                self._check_not_truncated()
                continue
            if is_first:
                block, is_first = block.removeprefix(_BYTE_ORDER_MARK), False
                line_end = b"\r" if b"\n" not in block and block.count(b"\r") > 1 else b"\n"
            if line_end != b"\n":
                block = block.replace(line_end, b"\n")
            cut = block.rfind(b"\n") + 1
            if cut:
                yield b"".join([*parts, block[:cut]])
                parts, length = [], 0
            # The start of an oversized line is enough to refuse it by.
            if length <= MAX_MESSAGE_BYTES:
                parts.append(block[cut:])
                length += len(block) - cut
        if length:
            yield b"".join([*parts, b"\n"])

    def _check_not_truncated(self) -> None:
        if Path(self.name).stat().st_size < self._raw.tell():
            raise InputError(f"{self.name} was truncated or replaced while it was being followed")

    def _guarded(self, read: Callable[[], bytes]) -> bytes:
        try:
            return read()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name} is a damaged gzip file: {error}") from None
