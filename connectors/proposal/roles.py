"""What each field is for, judging by its name and a sample of its cells."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow.compute as pc

from connectors.decoding.times import UNREADABLE, TimeField
from stream.column import Column
from stream.units import DAY

_YEARS_1990_TO_2100 = (20 * 365 * DAY, 130 * 365 * DAY)
_TIME_WORDS = {"ts", "time", "timestamp", "datetime", "date", "at", "epoch", "when", "day"}
_ANSWERS = {"label", "labels", "anomaly", "outlier", "changepoint", "fraud", "attack", "split"}
_ANSWER_NAMES = {"y", "class", "target"}
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "ref", "seq", "index", "row", "offset", "hash"}
_CODE_WORDS = {"code", "status", "zip", "postcode", "mcc", "type", "category", "version"}
ENTITY_WORDS = (
    *("user", "account", "customer", "payer", "card", "client", "tenant", "host", "hostname"),
    *("sensor", "device", "machine", "instance", "node", "server", "merchant", "store", "entity"),
    *("service", "pod", "ip", "symbol", "series", "metric"),
)
_MEDIA = {"IMAGE": r"\.(png|jpe?g|webp|bmp|tiff?)$", "AUDIO": r"\.(wav|flac|ogg|mp3)$"}


class Role(Enum):
    TIME = auto()
    ANSWER = auto()
    IDENTIFIER = auto()
    NUMBER = auto()
    CATEGORY = auto()
    TEXT = auto()
    VECTOR = auto()
    IMAGE = auto()
    AUDIO = auto()
    EMPTY = auto()


@dataclass(frozen=True)
class Field:
    name: str
    role: Role
    column: Column
    distinct: int

    @property
    def words(self) -> list[str]:
        return words_of(self.name)

    @property
    def repeats(self) -> bool:
        return 1 < self.distinct <= self.column.present.sum() / 3


def words_of(name: str) -> list[str]:
    """
    >>> words_of("id.srcIP_addr")
    ['id', 'src', 'ip', 'addr']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [name]


def describe(name: str, column: Column) -> Field:
    cells = column[column.present]
    distinct = len(pc.unique(cells.values))
    return Field(name, _role(words_of(name), cells, distinct), column, distinct)


def _role(words: list[str], cells: Column, distinct: int) -> Role:
    if not len(cells):
        return Role.EMPTY
    is_numeric = cells.words.mean() < 0.1 and cells.identifiers.mean() < 0.01
    if _is_time(words, cells, is_numeric):
        return Role.TIME
    is_answer = words[-1] in _ANSWERS or ("_".join(words) in _ANSWER_NAMES and distinct <= 2)
    if is_answer and distinct <= 50:
        return Role.ANSWER
    is_unique = distinct > 0.95 * len(cells) and len(cells) > 20
    if is_numeric:
        return _role_of_numbers(words, cells, distinct, is_unique)
    text = cells[:2_000].text

    def share(pattern: str) -> float:
        return pc.match_substring_regex(text, pattern, ignore_case=True).true_count / len(text)

    if share(r"^\[\s*-?[\d.]") > 0.9:
        return Role.VECTOR
    for role, pattern in _MEDIA.items():
        if share(pattern) > 0.9:
            return Role[role]
    if share(r"\S\s+\S+\s+\S") > 0.5 and distinct > min(20, len(cells) / 4):
        return Role.TEXT
    return Role.IDENTIFIER if is_unique else Role.CATEGORY


def _role_of_numbers(words: list[str], cells: Column, distinct: int, is_unique: bool) -> Role:
    numbers = cells.numbers[~np.isnan(cells.numbers)]
    if not len(numbers) or (numbers != np.trunc(numbers)).any():
        return Role.NUMBER
    if is_unique and (words[-1] in _ID_WORDS or (np.diff(np.sort(numbers)) == 1).all()):
        return Role.NUMBER if words[-1] in ("value", "count") else Role.IDENTIFIER
    is_name = words[-1] in _ID_WORDS or words[-1] in ENTITY_WORDS or words[-1] in _CODE_WORDS
    return Role.CATEGORY if is_name or (words[-1] == "port" and distinct < 20) else Role.NUMBER


def _is_time(words: list[str], cells: Column, is_numeric: bool) -> bool:
    is_named = words[-1] in _TIME_WORDS or words[0] in ("timestamp", "datetime")
    head = cells[:200]
    if is_numeric and len(words) == 1 and words[0] in ("ts", "time", "timestamp", "t"):
        # Seconds from the start of a recording.
        rises = np.diff(cells.numbers)
        if (rises >= 0).mean() > 0.9 and (rises > 0).any():
            return True
    if is_numeric and not is_named:
        return False
    if is_numeric and words[-1] in ("date", "datetime", "timestamp"):
        return True
    for day_first in (True, False):
        times = TimeField("", day_first=day_first).read(head)
        low, high = _YEARS_1990_TO_2100 if is_numeric else (UNREADABLE, -UNREADABLE)
        if ((times > low) & (times < high)).mean() > 0.8 and (is_named or head.words.any()):
            return True
    return False
