"""The incidents of a scan as one HTML file, with the console's pictures and no outside links."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import msgspec

from stream.output import Alert
from stream.wording import counted

MAX_INCIDENTS = 2_000
_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("dom", "format", "charts", "ring", "evidence", "report")
"""In the order that they need one another."""
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>{headline} · oddwatch</title>
<style>{style}summary {{ cursor: pointer; }}</style>
</head>
<body>
<main class="page">
<header><h1>{headline}</h1><p class="muted">{note}</p></header>
<section><h2>Monitors</h2><div class="card padded">{monitors}</div></section>
<section><h2>Incidents</h2>
<div class="card" id="incidents"><div class="padded">{incidents}</div></div></section>
</main>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def report_html(alerts: Iterable[Alert], statuses: Sequence[dict[str, Any]]) -> str:
    """Takes every alert, or only each incident's last; `statuses` are from `Lane.status`."""
    latest = {alert["incident"]: alert for alert in alerts if "incident" in alert}
    shown = sorted(latest.values(), key=lambda alert: -alert["score"])[:MAX_INCIDENTS]
    which = f"The {len(shown):,} most" if len(shown) < len(latest) else "The most"
    script = "".join(re.sub(r"(?m)^import .*\n", "", _read(f"{name}.js")) for name in _SCRIPTS)
    return _PAGE.format(
        headline=counted(len(latest), "incident"),
        note=f"Found by oddwatch scan. {which} surprising come first. Times are in UTC.",
        monitors=_monitors_table(statuses, Counter(each["monitor"] for each in latest.values())),
        incidents=_incidents_table(shown) if shown else "None.",
        # No text in the data can end its element.
        data=msgspec.json.encode(shown).decode().replace("<", "\\u003c"),
        style=_read("base.css") + _read("pictures.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def _monitors_table(statuses: Sequence[dict[str, Any]], incidents: Counter[str]) -> str:
    rows = [
        [
            *(status[key] for key in ("monitor", "kind", "threshold")),
            f"{status['scored']:,}",
            f"{incidents[status['monitor']]:,}",
            "; ".join(_remarks(status)),
        ]
        for status in statuses
    ]
    return _table(["Monitor", "Kind", "Threshold", "Scored", "Incidents", ""], rows)


def _remarks(status: dict[str, Any]) -> list[str]:
    learning = (
        ["still learning ({:,}/{:,})".format(*status["learning"])] if status["learning"] else []
    )
    unseen = [f"no event has the field {name}" for name in status["unseen_fields"]]
    return [*learning, *unseen, *status["notes"]]


def _incidents_table(alerts: Sequence[Alert]) -> str:
    """What shows where scripts may not run, as in a mail client."""
    keys = ("opened", "monitor", "entity", "score", "summary")
    rows = [[alert[key] or "" for key in keys] for alert in alerts]
    return _table([key.capitalize() for key in keys], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
