"""``oddwatch threshold``: reads and changes the thresholds of a running service."""

from typing import Annotated, Any

import typer

from connectors.changes import change_in_words
from connectors.cli.client import (
    DEFAULT_URL,
    AsJson,
    By,
    Service,
    Url,
    Why,
    print_json,
    print_table,
    short_time,
)
from connectors.cli.terminal import harmless
from stream.wording import counted

app = typer.Typer(help="Show, preview, change or undo a threshold.", no_args_is_help=True)

Monitor = Annotated[str, typer.Argument(metavar="MONITOR")]
Value = Annotated[
    str,
    typer.Argument(metavar="VALUE", help="A budget (1/hour), a share (0.01%) or a surprise (6)."),
]
Entity = Annotated[str | None, typer.Option(help="Only for this entity.")]
Critical = Annotated[bool, typer.Option("--critical", help="The second, critical threshold.")]
_LISTED = 20


@app.command("set")
def set_threshold(
    monitor: Monitor,
    value: Value,
    entity: Entity = None,
    critical: Critical = False,
    why: Why = "",
    by: By = "",
    url: Url = DEFAULT_URL,
) -> None:
    """Change a running monitor's threshold."""
    _put(Service(url), monitor, value=value, **_scope(entity, critical), why=why, by=by)


@app.command()
def clear(
    monitor: Monitor,
    entity: Entity = None,
    critical: Critical = False,
    why: Why = "",
    by: By = "",
    url: Url = DEFAULT_URL,
) -> None:
    """Go back to the configured threshold, or drop an entity's override."""
    _put(Service(url), monitor, value=None, **_scope(entity, critical), why=why, by=by)


@app.command()
def undo(monitor: Monitor, why: Why = "", by: By = "", url: Url = DEFAULT_URL) -> None:
    """Take back the monitor's latest threshold change."""
    _confirm(Service(url).change("POST", "monitors", monitor, "threshold", "undo", why=why, by=by))


@app.command()
def show(
    monitor: Annotated[str | None, typer.Argument(metavar="[MONITOR]")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show every threshold, or one monitor's with its overrides and changes."""
    service = Service(url)
    names = [monitor] if monitor else [each["name"] for each in service.get("monitors")]
    found = [service.get("monitors", name, "threshold") for name in names]
    if as_json:
        print_json(found[0] if monitor else found)
        return
    rows: list[list[Any]] = [["MONITOR", "THRESHOLD", "SURPRISE", "CRITICAL", "CONFIGURED"]]
    for each in found:
        limit = each["limit"] and f"{each['limit']:.1f}"
        rows.append(
            [each["monitor"], each["threshold"], limit, each["critical"], each["configured"]]
        )
    print_table(rows)
    if monitor:
        _print_details(found[0])


@app.command()
def preview(
    monitor: Monitor,
    value: Value,
    entity: Entity = None,
    critical: Critical = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show the incidents that a threshold would have raised lately. Changes nothing."""
    path = ("monitors", monitor, "threshold", "preview")
    found = Service(url).get(*path, value=value, **_scope(entity, critical))
    if as_json:
        print_json(found)
    elif found["since"] is None:
        print(f"{monitor} has scored nothing yet")
    else:
        print(
            f"{found['value']} would have raised {'' if found['complete'] else 'at least '}"
            f"{counted(found['count'], 'incident')} since {short_time(found['since'])} UTC, "
            f"against {found['current_count']:,} as things are"
        )
        listed = [*found["incidents"][:_LISTED], *found["dropped"][:_LISTED]]
        listed.sort(key=lambda each: each["time"])
        print_table(
            [
                [each["change"], short_time(each["time"]), f"{each['score']:.1f}", each["entity"]]
                for each in listed
            ]
        )


def _scope(entity: str | None, critical: bool) -> dict[str, Any]:
    return {"entity": entity, "severity": "critical" if critical else "warning"}


def _put(service: Service, monitor: str, **change: Any) -> None:
    _confirm(service.change("PUT", "monitors", monitor, "threshold", **change))


def _confirm(thresholds: dict[str, Any]) -> None:
    print(harmless(f"{thresholds['monitor']}: {change_in_words(thresholds['changes'][0])}"))


def _print_details(thresholds: dict[str, Any]) -> None:
    if overrides := thresholds["overrides"]:
        print()
        rows = [[each["entity"], each["value"], each["severity"]] for each in overrides]
        print_table([["ENTITY", "THRESHOLD", "SEVERITY"], *rows])
    if changes := thresholds["changes"][:_LISTED]:
        print()
        rows = [
            [short_time(each["at"]), each["by"], change_in_words(each), each["why"]]
            for each in changes
        ]
        print_table([["WHEN (UTC)", "WHO", "CHANGE", "WHY"], *rows])
