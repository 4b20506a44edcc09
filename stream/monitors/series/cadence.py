"""How often each entity reports, and who has stopped."""

import math

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.series._table import Record, Records, Table, record
from detectors.state import Stateful
from stream.units import NEVER, SECOND

_RHYTHM = record(
    last="i8",
    due="i8",  # When its silence is next scored; 0 if it keeps no schedule.
    gap="f4",
    jitter="f4",
    longest="f4",
    punctual="f4",  # The share of its gaps that were about the usual one.
    seen="i4",
)
SILENT = record(
    slot="i8", time="i8", quiet="i8", gap="f8", surprise="f8", patience="i8", given_up="?"
)
MOST_AT_ONCE = 65_536
_MEMORY = 64
_SCHEDULED_AFTER = 20
_OVERDUE = 4
"""A silence is first scored at this many times the entity's longest recent gap."""


@kernel
def _note(rhythm: Record, time: int) -> None:
    gap = time - rhythm.last
    if not rhythm.seen or gap > 0:
        if rhythm.seen:
            gain = 1 / min(rhythm.seen, _MEMORY)
            usual = rhythm.gap if rhythm.seen > 1 else gap
            # An outage says little about the schedule.
            error = min(gap, (2 if rhythm.punctual > 0.9 else 10) * usual) - usual
            rhythm.gap, rhythm.jitter = usual + gain * error, rhythm.jitter * (1 - gain)
            rhythm.jitter += gain * abs(error)
            rhythm.punctual += gain * ((abs(error) < 0.6 * usual) - rhythm.punctual)
            longest = max(rhythm.longest * 0.9995, usual)
            rhythm.longest = min(max(longest, gap), 3 * longest)
        rhythm.seen, rhythm.last = min(rhythm.seen + 1, 1_000_000), time
    scheduled = rhythm.seen > _SCHEDULED_AFTER and rhythm.punctual > 0.9
    rhythm.due = time + int(_OVERDUE * rhythm.longest) if scheduled else 0


@kernel
def _score_silence(rhythm: Record, now: int, step: int, limit: int, item: Record) -> None:
    item.time, item.quiet, item.gap = now, now - rhythm.last, rhythm.gap
    item.surprise = math.log10(rhythm.seen) + 2 * math.log2(item.quiet / rhythm.longest)
    item.given_up = item.quiet > max(limit, 16.0 * rhythm.longest)
    wait = max(int(rhythm.longest), item.quiet // 4)
    item.patience = wait + max(2 * int(rhythm.longest), step)
    rhythm.due = 0 if item.given_up else now + wait


@kernel
def _follow(
    rhythms: Records, slots: Ints, times: Ints, until: int, marks: Ints, limit: int, steps: Floats
) -> tuple[int, Records]:
    """`marks` holds an instant before which nobody is due, and the number of slots in use."""
    silent, count = np.zeros(16, SILENT), 0
    for row in range(len(slots) + 1):
        now = times[row] if row < len(slots) else until
        while marks[0] < now:
            # Each check reads every entity, so the more there are the less often it runs.
            step = SECOND << int(math.log2(1 + marks[1] / 8192))
            check = -(-marks[0] // step) * step
            if check >= now:
                break
            if count >= MOST_AT_ONCE:
                return row, silent[:count]
            marks[0] = NEVER
            for slot in range(marks[1]):
                rhythm = rhythms[slot]
                if rhythm.due and rhythm.due <= check:
                    if count == len(silent):
                        silent = np.concatenate((silent, silent))
                    silent[count].slot = slot
                    _score_silence(rhythm, check, step, limit, silent[count])
                    count += 1
                if rhythm.due:
                    marks[0] = min(marks[0], rhythm.due)
        if row < len(slots):
            rhythm = rhythms[slots[row]]
            _note(rhythm, now)
            steps[row] = rhythm.gap + 2 * rhythm.jitter
            marks[1] = max(marks[1], slots[row] + 1)
            if rhythm.due:
                marks[0] = min(marks[0], rhythm.due)
    return len(slots), silent[:count]


class Cadence(Stateful):
    """Only an entity that reports on a schedule can fall silent: a shopper who leaves has not."""

    saved = ("_rhythms", "_marks")

    def __init__(self) -> None:
        self._rhythms = Table(_RHYTHM)
        self._marks = np.array([NEVER, 0])

    def follow(self, slots: Ints, times: Ints, until: int, limit: int) -> tuple[Floats, Records]:
        """Each point's generous usual gap, and the silences before `until`, in time order.

        A silence is scored at ever longer steps, and given up when it is `limit` long. After
        very many it stops early, and returns gaps only for the points that it reached.
        """
        self._rhythms.reserve(int(slots.max(initial=-1)) + 1)
        steps = np.empty(len(slots))
        slots, times = np.array(slots), np.array(times)
        done, silent = _follow(self._rhythms.rows, slots, times, until, self._marks, limit, steps)
        return steps[:done], silent

    def is_due(self, until: int) -> bool:
        return bool(self._marks[0] < until)

    def forget(self, slots: Ints) -> None:
        self._rhythms.clear(slots)
