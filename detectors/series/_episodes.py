"""A series' run of anomalous points: when its baseline is held, and when it gives way."""

from typing import NamedTuple

from detectors.series._table import Record, inner, record

HOUR = 3_600_000_000
DAY = 24 * HOUR
WEEK = 7 * DAY

EPISODE = record(
    opened="i8",
    began="i8",  # When the series left its baseline, which for a slow change is much earlier.
    grew="i8",  # When its departure from the baseline last passed `reach`.
    reach="f4",
    worst="f4",
    points="i4",
    quiet="i2",
    accepted="?",
    refused="?",
)
SPIKE, JUMP, SHIFT, TREND, SHAPE, STUCK = range(6)
"""Causes. Those from SHIFT on rest on many points."""
NORMAL, HELD, SETTLED = range(3)
PATIENCE = 3
"""Quiet points that end an anomaly."""
FAINT_PATIENCE = 24
"""The same for a lasting one near the threshold, which would otherwise flap."""
_ABRUPT_POINTS, _GRADUAL_POINTS, _FAINT_POINTS = 48, 144, 480
"""Points that it takes to be sure that a change has come to rest."""


class Policy(NamedTuple):
    """A change is the new normal after `new_normal` microseconds.

    Unless that is `exact`, sparse series, faint changes and stuck values wait longer.
    """

    new_normal: int = HOUR
    exact: bool = False


@inner
def _has_lasted(episode: Record, point: Record, faint: bool, stuck: bool, policy: Policy) -> bool:
    elapsed = point.time - episode.opened
    # What is still growing is a trend, and has no level to settle at.
    is_growing = point.time - episode.began < 4 * (episode.grew - episode.began)
    if episode.refused or point.outage or is_growing:
        return False
    if policy.exact:
        return bool(elapsed >= policy.new_normal)
    clear_points = _GRADUAL_POINTS if episode.began < episode.opened else _ABRUPT_POINTS
    enough = episode.points >= (_FAINT_POINTS if faint else clear_points)
    return bool(enough and elapsed >= (WEEK if stuck else policy.new_normal))


@inner
def name_lasting(episode: Record, point: Record, verdict: Record) -> None:
    """A spike that has lasted is a level shift, or a trend if it has kept growing."""
    if verdict.cause == SPIKE and episode.points > 8:
        is_growing = 2 * episode.grew > episode.opened + point.time
        verdict.cause = TREND if is_growing and episode.points > _ABRUPT_POINTS else SHIFT


@inner
def follow_episode(
    episode: Record, point: Record, verdict: Record, departure: float, began: int, policy: Policy
) -> int:
    """Says what to do with a scored point. `departure` is how far the series has moved."""
    if not verdict.surprise >= point.limit:
        episode.quiet = max(episode.quiet - 1, 0)
        if not episode.quiet:
            episode.points, episode.accepted, episode.refused = 0, False, False
        return NORMAL
    if not episode.points:
        episode.opened, episode.reach, episode.worst = point.time, 0.0, 0.0
        episode.began = began
    episode.points += 1
    episode.worst = max(episode.worst, verdict.surprise)
    if abs(departure) > 1.3 * episode.reach or episode.points == 1:
        episode.grew, episode.reach = point.time, abs(departure)
    lasting, stuck = SHIFT <= verdict.cause < STUCK, verdict.cause == STUCK
    faint = episode.worst < 2 * point.limit + 2
    verdict.patience = PATIENCE
    if lasting and faint:
        verdict.patience = FAINT_PATIENCE * (4 if verdict.cause == TREND else 1)
    episode.quiet = max(episode.quiet - 1, verdict.patience)
    if point.frozen or not (episode.accepted or _has_lasted(episode, point, faint, stuck, policy)):
        return HELD
    episode.points, episode.quiet, episode.accepted = 0, 0, False
    verdict.settled, verdict.surprise = True, 0.0
    return SETTLED
