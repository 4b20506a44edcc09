"""What a series is expected to do: three forecasts, of which the most accurate leads.

The plain one is a level with a slope. The daily and weekly ones are a profile of the cycle plus a
level of their own, as in Holt-Winters. A profile starts as a copy of its first cycle, so it is
useful from the second.
"""

import numpy as np

from detectors.series._episodes import DAY, HOUR, WEEK
from detectors.series._table import Record, inner, record

PLAIN, DAILY, WEEKLY = range(3)
PERIODS = (0, DAY, WEEK)
_WIDTHS = (0, HOUR // 4, HOUR)
_CELLS = (0, 96, 168)
_FIRST_CELL = (0, 0, 96)
LEVEL_GAIN = 1 / 256
_PROFILE_GAIN = 1 / 10
_SLOPE_MEMORY = 8192
_CLEARLY_BETTER = 0.93

_FORECAST = record(
    level="f8",
    value="f8",  # For the present point; NaN if it has none.
    departure="f4",  # Its mean error during the present anomaly.
    error="f4",
    rival="f4",  # The error of the best simpler forecast, on the same points.
    seen="i4",
    cycle="i4",
    cell="i2",
    pending="i4",  # Points of the present visit to `cell`, and the sum of their errors.
    sum="f4",
    centre="f4",  # Where in a cell points fall on average.
    mark="f4",  # The level when the last cycle ended.
)
BASELINE = record(
    forecasts=(_FORECAST, 3),
    cells=("u2", sum(_CELLS)),
    origin="f8",
    slope="f8",
    born="i8",
    owed="f4",  # The growth that was due while the level was held.
    leader="i1",
)


@inner
def _read(baseline: Record, kind: int, cell: int) -> float:
    """Cells are the top halves of single-precision floats, measured from `origin`; 0 is unset."""
    bits = baseline.cells[_FIRST_CELL[kind] + cell % _CELLS[kind]]
    return np.uint32(np.uint32(bits) << 16).view(np.float32) + 0.0 if bits else np.nan  # type: ignore[return-value]


@inner
def _end_visit(baseline: Record, kind: int) -> None:
    forecast = baseline.forecasts[kind]
    if forecast.pending:
        known, mean = _read(baseline, kind, forecast.cell), forecast.sum / forecast.pending
        gain = max(1 / (forecast.cycle + 1), _PROFILE_GAIN)
        if forecast.cycle == 1 and abs(mean) > 3 * forecast.error:
            gain = 1.0  # The first cycle was copied with its anomalies. This visit was normal.
        value = np.float32(mean if np.isnan(known) else known + gain * mean)
        bits = (value.view(np.uint32) + 0x8000) >> 16
        baseline.cells[_FIRST_CELL[kind] + forecast.cell] = max(bits, 1)
    forecast.pending, forecast.sum = 0, 0.0


@inner
def _agreed(one: float, other: float) -> float:
    """The smaller of two changes that have the same sign, and otherwise none."""
    return (one if abs(one) < abs(other) else other) if one * other > 0 else 0.0


@inner
def _end_cycle(forecast: Record, cycle: int) -> None:
    """A profile holds one cycle's growth, so a growing series steps up as each cycle ends.

    Only growth that it has shown all along counts: a new trend must not be expected.
    """
    growth = _agreed(forecast.level - forecast.mark, forecast.level / max(forecast.cycle, 1))
    forecast.mark, forecast.cycle = forecast.level, cycle
    forecast.level += growth


@inner
def predict(baseline: Record, local: int) -> None:
    """Moves to this moment, and sets each forecast's `value`."""
    plain = baseline.forecasts[PLAIN]
    plain.value = baseline.origin + plain.level + baseline.slope
    for kind in (DAILY, WEEKLY):
        forecast, width = baseline.forecasts[kind], _WIDTHS[kind]
        cell = local // width % _CELLS[kind]
        if cell != forecast.cell:
            _end_visit(baseline, kind)
            forecast.cell = cell
            cycle = (local // width - baseline.born // width) // _CELLS[kind]
            if cycle > forecast.cycle:
                _end_cycle(forecast, cycle)
        place = local % width / width
        forecast.centre += (place - forecast.centre) / min(plain.seen + 1, 4096)
        here = _read(baseline, kind, cell)
        before, after = (
            here - _read(baseline, kind, cell - 1),
            _read(baseline, kind, cell + 1) - here,
        )
        # A limited slope follows a smooth cycle and leaves a sharp edge sharp.
        slope = 2 * before * after / (before + after) if before * after > 0 else 0.0
        forecast.value = baseline.origin + forecast.level + here + slope * (place - forecast.centre)


@inner
def owe_growth(baseline: Record, noise: float) -> None:
    """Only a slope that is clearly more than noise. Learning a point cancels the debt."""
    if abs(baseline.slope) * baseline.forecasts[PLAIN].seen > 4 * noise:
        baseline.owed += baseline.slope


@inner
def catch_up(baseline: Record, value: float) -> None:
    """Growth may or may not have gone on during an anomaly, so the line takes what fits."""
    plain = baseline.forecasts[PLAIN]
    growth = _agreed(baseline.owed, value - plain.value)
    plain.level, plain.value = plain.level + growth, plain.value + growth
    baseline.owed -= growth


@inner
def learn_profiles(baseline: Record, value: float, cleaned: float) -> None:
    """A cell's first visit takes the `value` as it is. Later ones take it `cleaned`, if not NaN."""
    for kind in (DAILY, WEEKLY):
        forecast = baseline.forecasts[kind]
        if np.isnan(forecast.value):
            error = value - baseline.origin - forecast.level
        else:
            error = cleaned - forecast.value
        if not np.isnan(error):
            forecast.pending, forecast.sum = forecast.pending + 1, forecast.sum + error


@inner
def learn_levels(baseline: Record, value: float) -> None:
    plain = baseline.forecasts[PLAIN]
    plain.seen, baseline.owed = min(plain.seen + 1, _SLOPE_MEMORY), 0.0
    count, error = plain.seen + 1.0, value - plain.value
    # The gains of a least-squares line through every point so far, until the level's is too slow.
    plain.level += baseline.slope + error * max((4 * count - 2) / (count * (count + 1)), LEVEL_GAIN)
    baseline.slope += error * 6 / (count * (count + 1))
    for kind in (DAILY, WEEKLY):
        forecast = baseline.forecasts[kind]
        if not np.isnan(forecast.value):
            forecast.seen = min(forecast.seen + 1, 1 << 30)
            forecast.level += (value - forecast.value) * max(1 / forecast.seen, LEVEL_GAIN)


@inner
def elect(baseline: Record, value: float, step: int) -> None:
    """Picks the leader. `step` is the time since the last point."""
    best, baseline.leader = abs(value - baseline.forecasts[PLAIN].value), PLAIN
    for kind in (DAILY, WEEKLY):
        forecast = baseline.forecasts[kind]
        error = abs(value - forecast.value)
        if not np.isnan(error):
            gain = max(1 / forecast.seen, min(step / (2 * PERIODS[kind]), 1 / 512), 1e-6)
            forecast.error += gain * (error - forecast.error)
            forecast.rival += gain * (best - forecast.rival)
        if forecast.error < forecast.rival * (_CLEARLY_BETTER - 2 / (forecast.seen + 1)):
            baseline.leader = kind
            best = best if np.isnan(error) else error


@inner
def choose(baseline: Record, value: float, usual_error: float) -> int:
    """The forecast to hold a value against: the leader, or a simpler one where that has a hole.

    A cycle that was seen only once may excuse a departure that it foresaw, such as a weekend,
    and may be overruled where it holds an anomaly of its own.
    """
    chosen = baseline.leader + 0
    while chosen and np.isnan(baseline.forecasts[chosen].value):
        chosen -= 1
    in_doubt = baseline.forecasts[chosen].cycle == 1
    for kind in range(WEEKLY + 1):
        error, other = abs(value - baseline.forecasts[chosen].value), baseline.forecasts[kind]
        may_excuse = in_doubt if kind < chosen else other.cycle == 1
        if may_excuse and error > usual_error and error > 2 * abs(value - other.value):
            chosen = kind
    return int(chosen)


@inner
def note_departure(baseline: Record, value: float, gain: float) -> None:
    for kind in range(WEEKLY + 1):
        forecast = baseline.forecasts[kind]
        error = 0.0 if np.isnan(forecast.value) else value - forecast.value
        forecast.departure += gain * (error - forecast.departure)


@inner
def rebase(baseline: Record) -> None:
    """Moves every level to where the series has been during its anomaly."""
    baseline.owed = 0.0
    for kind in range(WEEKLY + 1):
        forecast = baseline.forecasts[kind]
        forecast.level += forecast.departure
        forecast.mark += forecast.departure
