"""``oddwatch alerts``: a running service's latest alerts, and those to come."""

import json
import time
from typing import Annotated, Any

import typer

from connectors.cli.client import DEFAULT_URL, Service, Unreachable, Url
from connectors.cli.terminal import live_line, say

_POLL_SECONDS = 0.5
_PAGE = 1000


def alerts(
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new ones.")] = False,
    monitor: Annotated[str | None, typer.Option(help="Only this monitor's.")] = None,
    last: Annotated[int, typer.Option(min=1, max=_PAGE, help="How many to start with.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Print a running service's latest alerts."""
    service = Service(url)
    if monitor:
        service.get("monitors", monitor)  # A misspelt name would look like a quiet monitor.
    page = service.get("alerts", monitor=monitor, limit=last)
    while True:
        if page["gap"]:
            say("The service no longer has the last alert shown; some may be missing or repeated.")
        for alert in page["alerts"]:
            print(json.dumps(alert) if as_json else live_line(alert), flush=True)
        if not follow:
            return
        if len(page["alerts"]) < _PAGE:
            time.sleep(_POLL_SECONDS)
        page = _next_page(service, page["cursor"], monitor)


def _next_page(service: Service, cursor: str, monitor: str | None) -> Any:
    """Waits through a restart of the service."""
    warned = False
    while True:
        try:
            page = service.get("alerts", after=cursor, monitor=monitor, limit=_PAGE)
            return page if page["alerts"] else page | {"gap": False}
        except Unreachable:
            if not warned:
                say("Lost the service; waiting for it to come back.")
            warned = True
            time.sleep(_POLL_SECONDS)
