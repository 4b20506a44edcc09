"""Text for a terminal. Whatever came from an event is shown, never obeyed."""

import sys
from datetime import datetime, timedelta
from typing import Any

from stream.wording import counted, shorten

_BOLD, _DIM, _RED, _GREEN = "1", "2", "1;31", "32"


def harmless(text: str) -> str:
    r"""
    >>> print(harmless("\x1b[2Jé"))
    \x1b[2Jé
    """
    if text.isprintable():
        return text
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)


def say(message: str) -> None:
    """Standard output is for results; everything else goes here."""
    print(harmless(message), file=sys.stderr, flush=True)


def live_line(alert: dict[str, Any]) -> str:
    """One alert, as it happens."""
    if alert["status"] == "firing":
        return f"{_heading(alert, alert['time'], _styled('FIRING', _RED))}\n{_body(alert)}"
    status = _styled(alert["status"], _GREEN if alert["status"] == "resolved" else _BOLD)
    return f"{_heading(alert, alert['time'], status)}  {_extent(alert)}"


def incident_lines(resolved: dict[str, Any], is_dated: bool) -> str:
    """A whole incident, from its last alert. Undated events have their row as their second."""
    opened = resolved["opened"]
    when = opened if is_dated else f"row {datetime.fromisoformat(opened).timestamp():.0f}"
    heading = f"{_heading(resolved, when)}  {_extent(resolved, is_dated)}"
    return f"{heading.rstrip()}\n{_body(resolved)}"


def _styled(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if sys.stdout.isatty() else text


def _heading(alert: dict[str, Any], time: str, status: str = "") -> str:
    who = harmless(shorten(alert.get("entity") or "", 60))
    others = len(alert.get("entities", [])) - 1
    parts = [
        _styled(time[:19].replace("T", " "), _DIM),
        status,
        _styled(alert["monitor"], _BOLD),
        f"{who} and {others}{'+' * (others >= 99)} more" if who and others > 0 else who,
        f"surprise {alert['score']:.1f}",
    ]
    return "  ".join(filter(None, parts))


def _body(alert: dict[str, Any]) -> str:
    origin = alert.get("origin", {})
    where = f"row {origin['row']}" if "row" in origin else ""
    copied = [f"{name} {value}" for name, value in alert.get("include", {}).items()]
    notes = harmless(shorten(", ".join(filter(None, [where, *copied])), 120))
    return f"    {harmless(alert['summary'])}" + (_styled(f"  ({notes})", _DIM) if notes else "")


def _extent(alert: dict[str, Any], is_dated: bool = True) -> str:
    lasted = datetime.fromisoformat(alert["last_seen"]) - datetime.fromisoformat(alert["opened"])
    extent = counted(alert["count"], "anomaly", "anomalies") if alert["count"] > 1 else ""
    if (seconds := int(lasted.total_seconds())) >= 1:
        extent += f" over {timedelta(seconds=seconds) if is_dated else counted(seconds + 1, 'row')}"
    reason = alert.get("reason", "quiet")
    return _styled(", ".join(filter(None, [extent, "" if reason == "quiet" else reason])), _DIM)
