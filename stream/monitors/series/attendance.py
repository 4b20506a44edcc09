"""Which entities an interval scores, and how coarse their values are."""

import math

import numpy as np

from detectors.arrays import Floats, Ints, Mask, kernel
from detectors.series._table import Record, Records, record

ATTENDANCE = record(
    events="i4",  # In the open interval.
    busy="i4",  # Intervals that had events.
    scored="i4",
    credit="i4",  # Empty intervals that are still to be scored.
    emptiness="f4",
    event_size="f4",
)
COUNTED, SUMMED, SHARED, MEASURED = range(4)
GAP_INTERVALS, _GAP_POINTS = 1_440, 2**22
"""Of a gap in all the data, only the start is scored: this many intervals or points."""
_MEMORY = 256


@kernel
def count_events(attendance: Records, slots: Ints) -> None:
    for slot in slots:
        attendance[slot].events += 1


@kernel
def _grain(entity: Record, kind: int) -> float:
    """The noise of a single event: all of one where they are rare, little where they are steady."""
    if kind == COUNTED:
        return 0.25 + 0.75 * math.sqrt(entity.emptiness)
    if kind == SUMMED:
        return float(entity.event_size * math.sqrt(entity.emptiness))
    return 0.7 / entity.events if kind == SHARED else 0.0


@kernel
def _call_roll(
    attendance: Records, order: Ints, values: Floats, kind: int, warm_up: int, points: Records
) -> tuple[int, int, Ints]:
    """Fills in a point for each entity with a value, and starts the next interval.

    An entity without events scores a zero only while it has credit, which events earn, so the
    work grows with the events and not with every name ever seen. Returns the number of points,
    how many of them are past warm-up, and the established entities whose credit has just run out.
    """
    count, warm, lapsed = 0, 0, np.empty(len(order), np.int64)
    lapses = 0
    for slot in order:
        entity = attendance[slot]
        if entity.events:
            entity.busy = min(entity.busy + 1, 100_000)
            entity.credit = 8 + 4 * entity.busy if kind <= SUMMED else 0
        if (entity.events or entity.credit) and not np.isnan(values[slot].sum()):
            points[count].slot, points[count].grain = slot, _grain(entity, kind)
            count, warm = count + 1, warm + (entity.scored >= warm_up)
            entity.scored = min(entity.scored + 1, 1_000_000)
            entity.emptiness += ((not entity.events) - entity.emptiness) / min(
                entity.scored, _MEMORY
            )
            if not entity.events:
                entity.credit -= 1
                if not entity.credit and entity.busy >= warm_up // 2:
                    lapsed[lapses], lapses = slot, lapses + 1
            elif kind == SUMMED:
                size = abs(values[slot, 0]) / entity.events
                size = min(size, 4 * entity.event_size) if entity.event_size else size
                entity.event_size += (size - entity.event_size) / min(entity.busy, _MEMORY)
        entity.events = 0
    return count, warm, lapsed[:lapses]


@kernel
def call_rolls(
    attendance: Records,
    order: Ints,
    events: Ints,
    values: Floats,
    is_busy: Mask,
    kind: int,
    warm_up: int,
    gap_left: int,
    points: Records,
) -> tuple[Ints, Ints, int, Ints]:
    """Closes intervals up to a lapse, or up to where a gap stops being scored.

    `events`, `values` and `is_busy` have a row for each. Returns each closed one's points and
    warm points, how many empty intervals may yet be scored, and the entities that lapsed.
    """
    counts, warm = np.zeros(len(events), np.int64), np.zeros(len(events), np.int64)
    lapsed: Ints = counts[:0]
    filled = 0
    for at in range(len(events)):
        if len(lapsed) or not (is_busy[at] or gap_left or kind > SUMMED):
            return counts[:at], warm[:at], gap_left, lapsed
        for slot in order:
            attendance[slot].events = events[at, slot]
        count, warm[at], lapsed = _call_roll(
            attendance, order, values[at], kind, warm_up, points[filled:]
        )
        counts[at], filled = count, filled + count
        if is_busy[at] and kind <= SUMMED:
            gap_left = min(_GAP_POINTS // max(count, 1) + 1, GAP_INTERVALS)
        else:
            gap_left = gap_left - 1 if count and gap_left else 0
    return counts, warm, gap_left, lapsed
