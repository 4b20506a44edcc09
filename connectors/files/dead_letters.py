"""Dead letters as lines of JSON."""

import base64
from typing import Any

import msgspec

from stream.output import DeadLetter


def as_line(letter: DeadLetter) -> bytes:
    record: dict[str, Any] = dict(vars(letter))
    if isinstance(letter.event, bytes):
        try:
            record["event"] = letter.event.decode()
        except UnicodeError:
            record["event_base64"] = base64.b64encode(record.pop("event")).decode()
    return msgspec.json.encode(record) + b"\n"


def where(letter: DeadLetter) -> str:
    return ", ".join(
        str(value) if key == "file" else f"{key} {value}" for key, value in letter.origin.items()
    )
