"""The errors that users see without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad usage, configuration or data. The message names the cause and, if there is one, a fix."""


class OutageError(InputError):
    """What a monitor depends on has failed. No event is to blame, and none may be lost."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint to end an error message with, or nothing if no known name is near.

    >>> suggestion("AMONT", ["amount", "payer"])
    "; did you mean 'amount'?"
    """
    by_folded = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_folded, n=1, cutoff=0.5)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
