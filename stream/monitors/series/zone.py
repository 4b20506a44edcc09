"""Local wall-clock time, which is what daily and weekly cycles follow."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from detectors.arrays import Ints
from stream.units import MINUTE, SECOND

_STEP = 15 * MINUTE
"""Every zone changes its offset on a quarter of an hour."""
_LAST = 253_000_000_000


def local_times(times: Ints, zone: str) -> Ints:
    """
    >>> (local_times(np.array([0]), "Asia/Kolkata") // MINUTE).tolist()
    [330]
    """
    if zone == "UTC" or not len(times):
        return times
    quarters, which = np.unique(times // _STEP, return_inverse=True)
    seconds = np.clip(quarters * (_STEP // SECOND), 0, _LAST).tolist()
    moments = (datetime.fromtimestamp(each, UTC).astimezone(ZoneInfo(zone)) for each in seconds)
    offsets = [(moment.utcoffset() or timedelta()).total_seconds() for moment in moments]
    return times + (np.array(offsets, np.int64) * SECOND)[which]
