"""One series' step in `AutoSeries`: forecast, read the signs, score, and learn or hold."""

import math

import numpy as np

from detectors.arrays import Floats, kernel
from detectors.series import _baseline, _signs
from detectors.series._baseline import BASELINE, DAILY, LEVEL_GAIN, PLAIN
from detectors.series._contract import SeriesDetector
from detectors.series._doubt import DOUBT, believed, claimed, count_overruns
from detectors.series._episodes import (
    HELD,
    HOUR,
    SETTLED,
    SHAPE,
    SHIFT,
    STUCK,
    TREND,
    WEEK,
    Policy,
    follow_episode,
    name_lasting,
)
from detectors.series._ladder import FIT, height_at
from detectors.series._signs import CAUSES, COSTS, DRIFT, INNOVATION, POINT, READING, SIGNS, TRACKS
from detectors.series._statistics import LN10, least_noise, ranked
from detectors.series._table import Record, Records, inner, record

MODEL = record(
    baseline=BASELINE,
    tracks=TRACKS,
    doubt=DOUBT,
    hours=("f4", 24),  # Relative variance by hour of the day. Until warm, the first values.
    strikes=("i1", 24),  # Days in a row on which that hour was anomalous.
    struck="?",
    signed="?",  # Whether any value was negative.
    hour="i1",
    fitted_to="i1",  # The forecast whose residuals the ladders describe.
    seen="i8",
    last_time="i8",
    left_at="i8",  # When the series was last at its long-run level.
    last="f8",
    source="i4",  # The forecast, and its cycle, that gave the last residual.
    moved="f4",
    run="i4",  # How often the value has just repeated.
    longest_run="f4",
    flatness="f4",  # The share of points that repeat the one before.
    unrest="f4",  # The mean step from point to point during the present anomaly.
)
SCRATCH = record(fit=FIT, readings=(READING, SIGNS), step="i8", spread="f8", floor="f8")
_WARM_UP = SeriesDetector.warm_up
_NEVER = 52 * WEEK


@inner
def _begin(model: Record, point: Record, now: Record) -> None:
    """Starts from the first values, by medians, so that an outlier among them does no harm."""
    baseline, tracks, half = model.baseline, model.tracks, _WARM_UP // 2
    values, others = np.empty(_WARM_UP), np.empty(_WARM_UP)
    for at in range(_WARM_UP):
        others[at] = (model.hours[at % half + half] - model.hours[at % half]) / half
    baseline.slope = ranked(others, half)
    for at in range(_WARM_UP):
        values[at] = model.hours[at] + baseline.slope * (_WARM_UP - 1 - at)
    middle = ranked(values, half)
    baseline.origin, baseline.born = baseline.origin + middle, point.local
    baseline.forecasts[PLAIN].seen, model.left_at = _WARM_UP, point.time
    for at in range(_WARM_UP):
        others[at] = abs(values[at] - middle)
    # Among equal values, two odd ones show a sparse series; one may be a partial first interval.
    most = 2 * (ranked(others, _WARM_UP - 3) or ranked(others, _WARM_UP - 2))
    for value in values:
        residual = min(max(value - middle, -most), most)
        _signs.read_signs(tracks, residual, 1e30, 1e30, False, now.fit, now.readings)
        _signs.note_peaks(tracks, now.readings)
        _signs.learn_noise(tracks, now.readings)
        tracks.previous, tracks.roughness = residual, tracks.jitter
    for hour in range(24):
        model.hours[hour] = 1.0


@inner
def _warm_up(model: Record, point: Record, now: Record) -> None:
    """Keeps the values as distances from the median of the first three, which is no outlier."""
    baseline = model.baseline
    if model.seen < 3:
        baseline.forecasts[model.seen].value = model.last
    if model.seen == 2:
        one, two = baseline.forecasts[0].value, baseline.forecasts[1].value
        baseline.origin = max(min(one, two), min(max(one, two), model.last))
        model.hours[0], model.hours[1] = one - baseline.origin, two - baseline.origin
    model.hours[model.seen] = model.last - baseline.origin
    model.flatness += (model.run > 0) / _WARM_UP
    model.seen += 1
    if model.seen == _WARM_UP:
        _begin(model, point, now)


@inner
def _follow_repeats(model: Record, value: float, step: int) -> None:
    if value != model.last:
        longest = max(model.longest_run, min(model.run, 2 * model.longest_run + 2))
        model.run, model.longest_run = 0, longest * (1 - 1 / 8192)
    elif step:
        model.run += 1
    model.last, model.moved = value, value - model.last
    model.signed |= value < 0


@inner
def _hourly_spread(model: Record, local: int) -> float:
    """How noisy this hour of the day is against the others, shrunk halfway to the same."""
    hour = local // HOUR % 24
    if hour != model.hour:
        model.strikes[model.hour] = min(model.strikes[model.hour] + 1, 9) if model.struck else 0
        model.tracks.previous *= math.sqrt((model.hours[model.hour] + 1) / (model.hours[hour] + 1))
        model.hour, model.struck = hour, False
    return math.sqrt((model.hours[hour] + 1) / 2)


@inner
def _learn_hour(model: Record, error: float, step: int) -> None:
    if model.baseline.forecasts[DAILY].cycle and model.tracks.fresh_square > 0:
        known = model.hours[model.hour]
        variance = min(error * error / model.tracks.fresh_square, 25 * known + 4, 1e8)
        model.hours[model.hour] += min(step / (7 * HOUR), 1 / 16) * (variance - known)


@inner
def _read(model: Record, episode: Record, point: Record, now: Record) -> float:
    """Reads the signs, and returns the expected value."""
    baseline, tracks = model.baseline, model.tracks
    _baseline.predict(baseline, point.local)
    _baseline.catch_up(baseline, model.last)
    now.spread = _hourly_spread(model, point.local)
    usual_error = np.inf if point.outage and episode.points else 3 * tracks.noise * now.spread
    chosen = _baseline.choose(baseline, model.last, usual_error)
    forecast = baseline.forecasts[chosen]
    # Where a series mostly rests, a tenth of its usual step is as nothing, even the other way.
    grain = max(point.grain, 0.1 * model.flatness**4 * tracks.jitter / (1.001 - model.flatness))
    now.floor = least_noise(forecast.value, grain, model.flatness) / now.spread
    residual, source = (model.last - forecast.value) / now.spread, chosen + 4 * forecast.cycle
    if source != model.source and not episode.points:
        tracks.previous = residual  # Residuals of different forecasts do not follow one another.
    model.source = source
    moved, repeats = (
        model.moved / now.spread,
        model.run > model.longest_run and model.flatness < 0.5,
    )
    _signs.read_signs(tracks, residual, moved, now.floor, repeats, now.fit, now.readings)
    return forecast.value


@inner
def _score(model: Record, episode: Record, point: Record, now: Record, verdict: Record) -> None:
    readings, lead, age = now.readings, 0, model.tracks.age
    for sign in range(SIGNS):
        if readings[sign].nats - COSTS[sign] > readings[lead].nats - COSTS[lead]:
            lead = sign
    nats = readings[lead].nats - COSTS[lead]
    if not point.frozen and not episode.refused:
        count_overruns(model.doubt, age, nats)
    nats, limit = believed(model.doubt, age, nats), claimed(model.doubt, age, point.limit * LN10)
    if lead != DRIFT and readings[POINT].nats - COSTS[POINT] > limit:
        lead = POINT  # The plainest account that is enough.
    verdict.cause, verdict.change = CAUSES[lead], readings[lead].value * now.spread
    # No events is not a stuck value, and neither is a series that mostly repeats itself.
    if model.run and model.flatness < 0.5 and (model.last or not point.grain):
        stuck = math.log(age + 1) * model.run / (1.5 * model.longest_run + 4) - 2
        if stuck > min(nats, point.limit * LN10):
            verdict.cause, verdict.change = STUCK, readings[POINT].value * now.spread
        nats = max(nats, stuck)
    verdict.surprise = (nats + math.log1p(math.exp(-nats))) / LN10
    # A jump is held against where the series just was, and anything else against its baseline.
    sign = lead if lead == INNOVATION else POINT
    centre = model.last - readings[sign].value * now.spread
    for way in (-1.0, 1.0):
        _signs.fit_sign(model.tracks, sign, way, now.floor, now.fit)
        reach = now.spread * height_at(now.fit, limit + COSTS[sign])
        verdict.low, verdict.high = verdict.high, centre + way * reach
    if not model.signed and verdict.low < 0 < verdict.high:
        verdict.low = 0.0


@inner
def _settle(model: Record, point: Record, now: Record, cause: int) -> None:
    tracks = model.tracks
    _baseline.rebase(model.baseline)
    ratio = (model.unrest + now.floor) / (1.3 * tracks.jitter + now.floor)
    ratio = max(ratio, 0.01 if cause == SHAPE else 1.0) if abs(math.log(ratio)) > 0.5 else 1.0
    _signs.rescale(tracks, ratio, ratio, model.unrest + now.floor)
    tracks.roughness = tracks.jitter = max(tracks.jitter, model.unrest / 2)
    tracks.noise = max(tracks.noise, tracks.jitter)
    model.longest_run, model.left_at = max(model.longest_run, 1000.0 * model.run), point.time


@inner
def _is_beyond_doubt(
    model: Record, episode: Record, point: Record, cause: int, policy: Policy
) -> bool:
    """A baseline that stood still for every false alert would make that alert last."""
    if episode.refused or point.outage or cause == TREND:
        return True
    if policy.new_normal > _NEVER and cause >= SHIFT:
        return True
    return episode.worst > math.log10(model.tracks.age) + 2


@inner
def _hold(model: Record, episode: Record, point: Record, now: Record, policy: Policy) -> None:
    """What comes back at the same hour on a third day is part of the cycle."""
    model.struck = True
    is_habit = model.strikes[model.hour] >= 2 and point.time - episode.opened < 12 * HOUR
    is_habit = is_habit and policy.new_normal <= _NEVER and not episode.refused
    _baseline.learn_profiles(model.baseline, model.last, model.last if is_habit else np.nan)
    if is_habit and model.tracks.square > 0:
        # A job seldom starts on the minute, so its whole hour makes room for it.
        variance = (now.readings[POINT].value * now.spread) ** 2 / (2 * model.tracks.square)
        model.hours[model.hour] = max(model.hours[model.hour], min(variance, 1e8))


@inner
def _learn(model: Record, point: Record, now: Record, expected: float) -> None:
    baseline, tracks = model.baseline, model.tracks
    residual = _signs.tamed(now.readings[POINT])
    _baseline.learn_profiles(baseline, model.last, expected + residual * now.spread)
    _baseline.learn_levels(baseline, expected + residual * now.spread)
    # During a leak, the forecast that follows it fastest would win, and hide it.
    if abs(now.readings[DRIFT].value) <= now.readings[DRIFT].top or tracks.age < 1024:
        _baseline.elect(baseline, expected + residual * now.spread, now.step)
    _signs.learn_noise(tracks, now.readings)
    _learn_hour(model, _signs.capped(now.readings[INNOVATION]) * now.spread, now.step)
    model.flatness += ((model.run > 0) - model.flatness) / min(model.seen, 1024)
    tracks.drift += LEVEL_GAIN * residual - min(now.step / (4 * WEEK), 1 / 8192) * tracks.drift
    if tracks.drift * baseline.slope < 0:  # Growth that merely slows is no trend.
        excused = min(abs(baseline.slope) / now.spread, abs(tracks.drift))
        tracks.drift += math.copysign(excused, baseline.slope)
    if abs(tracks.drift + tracks.slow) < tracks.noise / 2:
        model.left_at = point.time
    leader = baseline.forecasts[baseline.leader]
    if (
        baseline.leader > model.fitted_to
        and leader.seen >= 32
        and leader.error < 0.6 * leader.rival
    ):
        model.fitted_to = baseline.leader
        _signs.grow_young(tracks, math.sqrt(leader.error / leader.rival))


@inner
def _follow_anomaly(
    model: Record, episode: Record, point: Record, now: Record, policy: Policy, verdict: Record
) -> int:
    baseline = model.baseline
    _baseline.note_departure(baseline, model.last, 1 / min(episode.points + 1, 16))
    # The step into the anomaly says nothing of the noise within it.
    gain = 1 / min(max(episode.points - 1, 1), 16)
    model.unrest += gain * (abs(model.moved) / now.spread - model.unrest)
    departure = model.tracks.drift + baseline.forecasts[baseline.leader].departure
    began = model.left_at if SHIFT <= verdict.cause < STUCK else point.time
    return follow_episode(episode, point, verdict, departure, began, policy)


@kernel
def follow(
    models: Records,
    episodes: Records,
    points: Records,
    values: Floats,
    policy: Policy,
    verdicts: Records,
    scratch: Records,
) -> None:
    now = scratch[0]
    for row in range(len(points)):
        point, verdict = points[row], verdicts[row]
        model, episode = models[point.slot], episodes[point.slot]
        tracks, now.step, model.last_time = model.tracks, point.time - model.last_time, point.time
        _follow_repeats(model, values[row, 0], now.step)
        if model.seen < _WARM_UP:
            if not point.frozen:
                _warm_up(model, point, now)
            continue
        means = tracks.fast, tracks.slow, tracks.roughness
        verdict.expected = _read(model, episode, point, now)
        _score(model, episode, point, now, verdict)
        status = _follow_anomaly(model, episode, point, now, policy, verdict)
        tracks.previous, model.seen = now.readings[POINT].value, model.seen + 1
        if not point.outage:
            _baseline.owe_growth(model.baseline, tracks.noise * now.spread)
        if point.frozen:
            tracks.fast, tracks.slow, tracks.roughness = means
        elif status == SETTLED:
            _settle(model, point, now, verdict.cause)
        else:
            _signs.note_peaks(tracks, now.readings)
            if status == HELD and _is_beyond_doubt(model, episode, point, verdict.cause, policy):
                _hold(model, episode, point, now, policy)
            else:
                _learn(model, point, now, verdict.expected)
        name_lasting(episode, point, verdict)
