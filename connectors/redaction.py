"""Replaces the named fields with keyed hashes, before anything else sees them."""

import difflib
import hmac
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import SecretStr

from stream.settings import MonitorSettings

if TYPE_CHECKING:
    from stream.batch import Batch
    from stream.column import Column
    from stream.output import DeadLetter

_DIGITS = 20
_MAX_REMEMBERED = 200_000
_LONGEST_REMEMBERED = 200
_READ_FOR_MEANING = ("value", "weight", "text", "image", "audio", "vector")
_WITHHELD = b"withheld: it may hold a redacted field"


def check_redaction(
    fields: Sequence[str], monitors: Mapping[str, MonitorSettings], time: str | None
) -> None:
    """A hash can name an entity or a category. It is no time, quantity or text."""
    if time and is_covered(time, fields):
        raise ValueError(f"{time!r} is the time, so it cannot be redacted")
    for name, monitor in monitors.items():
        for needed in _needed_in_the_clear(monitor):
            if is_covered(needed, fields):
                raise ValueError(f"monitor {name!r} reads {needed!r}, so it cannot be redacted")
    read = [each for monitor in monitors.values() for each in monitor.lane_fields()]
    exposed = {each.lower(): each for each in read if not is_covered(each, fields)}
    for field in fields:
        # A misspelt name would leave the real field in every alert.
        near = difflib.get_close_matches(field.lower(), exposed, n=1, cutoff=0.8)
        if near and not any(is_covered(each, [field]) for each in read):
            raise ValueError(
                f"no monitor reads the redacted field {field!r}, so it is never kept; "
                f"remove it, or did you mean {exposed[near[0]]!r}?"
            )


def _needed_in_the_clear(monitor: MonitorSettings) -> Iterator[str]:
    only_tells_apart = getattr(monitor, "aggregate", None) == "distinct"
    for part in () if only_tells_apart else (monitor, *getattr(monitor, "relations", ())):
        for named in (getattr(part, key, None) for key in _READ_FOR_MEANING):
            if isinstance(named, str | list):
                yield from [named] if isinstance(named, str) else named
    yield from monitor.where.fields() if monitor.where else []
    for field in monitor.lane_fields():
        if field.startswith("template("):
            yield field.removeprefix("template(").removesuffix(")")


def is_covered(name: str, fields: Sequence[str]) -> bool:
    """A field takes with it what is nested in it, and any object that is read whole around it.

    >>> [is_covered(name, ["card.number"]) for name in ("card", "card.number.last", "card.brand")]
    [True, True, False]
    """
    return any(f"{name}.".startswith(f"{each}.") or each.startswith(f"{name}.") for each in fields)


class Redactor:
    """Equal values keep equal hashes, so entities, categories and graphs work as before."""

    def __init__(self, fields: Sequence[str], key: str | SecretStr | None) -> None:
        secret = key.get_secret_value() if isinstance(key, SecretStr) else key
        if fields and not secret:
            raise ValueError("'redact' needs a 'redact_key'")
        self.fields = list(fields)
        self._key = (secret or "").encode()
        self._hashes: dict[str, str] = {}

    def __call__(self, events: "Batch") -> "Batch":
        hashed = {
            name: self._hashed(column)
            for name, column in events.columns.items()
            if is_covered(name, self.fields)
        }
        return replace(events, columns=events.columns | hashed) if hashed else events

    def hash(self, value: str) -> str:
        """The ``#`` keeps it from ever being read as a number."""
        return "#" + hmac.digest(self._key, value.encode(), "sha256").hex()[:_DIGITS]

    def dead_letter(self, letter: "DeadLetter") -> "DeadLetter":
        """What cannot be decoded cannot be searched for secrets. Its origin still finds it."""
        if not self.fields:
            return letter
        # In a row whose cells have slipped, the time that a reason quotes may be any of them.
        reason = re.sub(r" is (['\"]).*\1", " is withheld", letter.reason)
        return replace(letter, event=_WITHHELD, reason=reason)

    def _hashed(self, column: "Column") -> "Column":
        import pyarrow as pa

        from stream.column import Column

        if len(self._hashes) > _MAX_REMEMBERED:
            self._hashes = {}
        distinct, known = column.text.dictionary_encode(), self._hashes
        hashes = [known.get(value) or self._learn(value) for value in distinct.dictionary.tolist()]
        return Column(pa.array(hashes, pa.string()).take(distinct.indices))

    def _learn(self, value: str) -> str:
        hashed = self.hash(value)
        if len(value) <= _LONGEST_REMEMBERED:
            self._hashes[value] = hashed
        return hashed
