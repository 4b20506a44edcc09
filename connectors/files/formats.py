"""What every file format provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from connectors.decoding.decoded import Decoded
from stream.column import Column

SAMPLE_ROWS = 20_000


class Format(ABC):
    """One open file. Its rows are numbered from 0; blank lines and headers are not rows."""

    names: list[str]
    """Its fields, or those of its first rows."""
    has_fixed_fields = True
    rows: int | None = None
    """How many it has, if that is known before it is read."""

    @abstractmethod
    def sample(self, names: Sequence[str]) -> dict[str, Column]:
        """Its first rows, which `read` will still give."""

    @abstractmethod
    def read(self, names: Sequence[str]) -> Iterator[Decoded]:
        """Every row, once. The names are spelled as in the file; an unknown one is missing."""


def spelling_in(known: Iterable[str], wanted: str) -> str:
    """How a file spells a field: letter case, spaces, hyphens and underscores do not matter.

    >>> spelling_in(["Order ID", "ts"], "order_id")
    'Order ID'
    """
    names = list(known)
    if wanted in names:
        return wanted
    alike = [name for name in names if _folded(name) == _folded(wanted)]
    return alike[0] if len(alike) == 1 else wanted


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
