"""``oddwatch status``: the console's overview, in a terminal."""

from typing import Annotated, Any

import typer

from connectors.cli.client import (
    DEFAULT_URL,
    AsJson,
    Service,
    Url,
    print_json,
    print_table,
    short_time,
)
from connectors.cli.terminal import harmless
from stream.wording import format_number


def status(
    entity: Annotated[
        str | None, typer.Option(help="Say instead why this entity did or did not alert.")
    ] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show a running service's monitors and open incidents."""
    service = Service(url)
    found = service.get("status")
    if entity:
        names = [monitor["name"] for monitor in found["monitors"]]
        found = [service.get("monitors", name, "why", entity=entity) for name in names]
    if as_json:
        print_json(found)
    elif entity:
        print_table([[each["monitor"], each["verdict"], each["explanation"]] for each in found])
    else:
        _print_overview(found)


def _print_overview(found: dict[str, Any]) -> None:
    if found["problem"]:
        print(harmless(f"This worker: {found['problem']}"), end="\n\n")
    header = ["MONITOR", "KIND", "STATE", "EVENTS/S", "SURPRISE", "THRESHOLD", "OPEN"]
    print_table([header, *map(_monitor_row, found["monitors"])])
    rows = [
        [short_time(each["opened"]), *(each[key] for key in ("monitor", "entity", "summary"))]
        for group in found["groups"]
        for each in group["incidents"]
    ]
    if rows:
        print()
        print_table([["OPENED (UTC)", "MONITOR", "ENTITY", "INCIDENT"], *rows])


def _monitor_row(monitor: dict[str, Any]) -> list[Any]:
    rate, surprise, limit = monitor["rate"], monitor["surprise"], monitor["limit"]
    return [
        monitor["name"],
        monitor["kind"],
        monitor["state"] + (f" ({monitor['detail']})" if monitor["detail"] else ""),
        None if rate is None else format_number(rate),
        None if surprise is None else f"{surprise:.1f}",
        monitor["threshold"] + ("" if limit is None else f" ({limit:.1f})"),
        monitor["open_incidents"],
    ]
