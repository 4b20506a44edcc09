"""Says in words what a series did."""

from typing import Any

from detectors.series._episodes import JUMP, SHAPE, SHIFT, SPIKE, STUCK, TREND
from detectors.series._table import Record
from stream.monitors.base import Finding
from stream.monitors.series.settings import SeriesSettings
from stream.units import DAY, HOUR, MINUTE, SECOND, format_duration
from stream.wording import format_number, plain_number, shorten

# For each cause: the pattern's name and its wording, downwards and upwards.
_PATTERNS = {
    SPIKE: (("dip", "is"), ("spike", "is")),
    JUMP: (("dip", "fell abruptly to"), ("spike", "rose abruptly to")),
    SHIFT: (("level shift", "has stayed low and is"), ("level shift", "has stayed high and is")),
    TREND: (("trend", "is trending down and is"), ("trend", "is trending up and is")),
    SHAPE: (
        ("changed shape", "varies less than usual and is"),
        ("changed shape", "varies more than usual and is"),
    ),
    STUCK: (("stuck", "is stuck at"),) * 2,
}


def _field(settings: SeriesSettings, index: int) -> str:
    return settings.values[index] if settings.values else settings.measure or ""


def _subject(settings: SeriesSettings, index: int) -> str:
    """Such as ``sum of amount per 1m``."""
    field, measure = _field(settings, index), settings.measure
    if not settings.every:
        return field
    if measure == "rate":
        return f"rate of {field} per second"
    what = "matching events" if measure == "share" else field if settings.values else "events"
    joint = " " if measure == "distinct" else " of "
    return f"{measure}{joint}{what} per {format_duration(settings.every)}"


def _spelled(numbers: list[float], as_percent: bool) -> list[str]:
    """With enough digits to tell the first from the others."""
    scaled = [100 * number if as_percent else number for number in numbers]
    texts, digits = list(map(format_number, scaled)), 3
    while texts[0] in texts[1:] and scaled[0] not in scaled[1:] and digits < 16:
        digits += 1
        texts = [f"{number:,.{digits}g}" for number in scaled]
    return [text + "%" * as_percent for text in texts]


def _rounded(number: float) -> Any:
    return plain_number(float(f"{number:.10g}"))


def describe(settings: SeriesSettings, verdict: Record, picture: dict[str, Any]) -> Finding:
    actual, low, high = (float(verdict[key]) for key in ("actual", "low", "high"))
    pattern, verb = _PATTERNS[int(verdict["cause"])][int(verdict["change"] > 0)]
    now, least, most = _spelled([actual, low, high], settings.measure == "share")
    evidence: dict[str, Any] = {"field": _field(settings, verdict["field"])}
    evidence["actual"], ending = _rounded(actual), ""
    if settings.measure:
        evidence["aggregate"] = settings.measure
    if low <= high:
        evidence["expected"] = [_rounded(low), _rounded(high)]
        ending = f", expected {least} to {most}"
    for side, limit, sign in (("above", settings.above, 1), ("below", settings.below, -1)):
        if limit is not None and sign * (actual - limit) > 0:
            now, fixed = _spelled([actual, limit], settings.measure == "share")
            pattern, verb, ending = "limit", "is", f", {side} the limit of {fixed}{ending}"
            evidence[side] = plain_number(limit)
            evidence.setdefault("expected", [settings.below, settings.above])
    summary = f"{_subject(settings, verdict['field'])} {verb} {now}{ending}"
    return Finding(summary, [evidence], {"pattern": pattern, "series": picture})


def _roughly(duration: float) -> str:
    unit = next(
        (unit for unit in (DAY, HOUR, MINUTE, SECOND) if duration >= 3 * unit), SECOND // 1_000
    )
    return format_duration(round(duration / unit) * unit)


def describe_silence(settings: SeriesSettings, item: Record, picture: dict[str, Any]) -> Finding:
    quiet, gap, field = float(item["quiet"]), float(item["gap"]), _field(settings, 0)
    summary = f"no {field} for {_roughly(quiet)}, usually one every {_roughly(gap)}"
    evidence = {
        "field": f"seconds without {field}",
        "actual": _rounded(quiet / SECOND),
        "expected": [0, _rounded(gap / SECOND)],
    }
    return Finding(summary, [evidence], {"pattern": "silence", "series": picture})


def describe_drift(
    settings: SeriesSettings, verdict: Record, entity: str | None
) -> tuple[str, str]:
    """A notice's summary, and the field that drifted."""
    subject = _subject(settings, verdict["field"]) + (f" of {shorten(entity)}" if entity else "")
    actual, expected = _spelled(
        [verdict["actual"], verdict["expected"]], settings.measure == "share"
    )
    summary = f"{subject} has drifted from its baseline: it is {actual}, and {expected} was learned"
    return summary, _field(settings, verdict["field"])
