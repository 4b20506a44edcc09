"""Writes a file so that a crash or a full disk leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stream.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writes beside `path`, syncs, and renames. A pipe or a device is written directly."""
    is_direct = path.exists() and not path.is_file()
    target = path if is_direct else path.resolve()
    draft = target if is_direct else target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
            file.flush()
            if not is_direct:
                os.fsync(file.fileno())
                draft.replace(target)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        if not is_direct:
            draft.unlink(missing_ok=True)
