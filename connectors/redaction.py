"""Replaces the named fields with keyed hashes, before anything else sees them."""

import hmac
import re
from collections.abc import Mapping, Sequence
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
_READ_FOR_MEANING = ("value", "text", "image", "audio", "vector")
_WITHHELD = b"withheld: it may hold a redacted field"


def check_redaction(
    fields: Sequence[str], monitors: Mapping[str, MonitorSettings], time: str | None
) -> None:
    """A hash can name an entity or a category. It is no time, quantity or text."""
    if time and is_covered(time, fields):
        raise ValueError(f"{time!r} is the time, so it cannot be redacted")
    for name, monitor in monitors.items():
        clear = [getattr(monitor, key, None) for key in _READ_FOR_MEANING]
        clear += monitor.where.fields() if monitor.where else []
        templates = (each for each in monitor.lane_fields() if each.startswith("template("))
        clear += [each.removeprefix("template(").removesuffix(")") for each in templates]
        for needed in (each for one in clear for each in (one if isinstance(one, list) else [one])):
            if isinstance(needed, str) and is_covered(needed, fields):
                raise ValueError(f"monitor {name!r} reads {needed!r}, so it cannot be redacted")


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
