"""``oddwatch silence``: keeps a monitor, or one of its entities, from alerting."""

from typing import Annotated, Any

import typer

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
from stream.errors import InputError

app = typer.Typer(help="Add, list or remove silences.", no_args_is_help=True)


def _option(example: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=example, help=meaning)


@app.command()
def add(
    monitor: Annotated[str, typer.Argument(metavar="MONITOR")],
    entity: Annotated[str | None, typer.Option(help="Only this entity.")] = None,
    duration: Annotated[str | None, _option("2h", "How long it lasts.", "--for")] = None,
    start: Annotated[str | None, _option("TIME", "When it starts (RFC 3339).", "--from")] = None,
    until: Annotated[str | None, _option("TIME", "When it ends (RFC 3339).")] = None,
    days: Annotated[str, _option("sat,sun", "Every week on these days.")] = "",
    dates: Annotated[str, _option("12-25,2027-03-26", "On these dates.")] = "",
    hours: Annotated[str, _option("22:00-02:00", "Between these times of day.")] = "",
    timezone: Annotated[str, _option("ZONE", "Of the days, dates and hours.")] = "UTC",
    learn: Annotated[
        bool | None, typer.Option(help="Learn the period; by default, only an unplanned one.")
    ] = None,
    why: Why = "",
    by: By = "",
    url: Url = DEFAULT_URL,
) -> None:
    """Silence a monitor for a while, until a time, or on a schedule."""
    schedule = _schedule(days, dates, hours, timezone)
    if not (duration or until or schedule):
        raise InputError(
            "say when it ends, with --for or --until, or give --days, --dates or --hours"
        )
    period = {"duration": duration, "start": start, "until": until, "schedule": schedule}
    path = ("monitors", monitor, "silences")
    added = Service(url).change("POST", *path, **period, entity=entity, learn=learn, why=why, by=by)
    print(harmless(f"silence {added['id']}: {monitor}, {entity or 'all entities'}, {_when(added)}"))


@app.command("list")
def list_silences(
    monitor: Annotated[str | None, typer.Argument(metavar="[MONITOR]")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """List the silences that are not over."""
    found = [each for each in Service(url).get("silences", monitor=monitor) if not each["expired"]]
    if as_json:
        print_json(found)
        return
    rows = [
        [each["id"], each["monitor"], each["entity"], _when(each), each["by"], each["why"]]
        for each in found
    ]
    print_table([["ID", "MONITOR", "ENTITY", "WHEN", "WHO", "WHY"], *rows])


@app.command()
def remove(
    silence: Annotated[str, typer.Argument(metavar="ID")],
    why: Why = "",
    by: By = "",
    url: Url = DEFAULT_URL,
) -> None:
    """End a silence now."""
    Service(url).change("DELETE", "silences", silence, why=why, by=by)
    print(f"silence {silence} removed")


def _schedule(days: str, dates: str, hours: str, timezone: str) -> dict[str, Any] | None:
    if not (days or dates or hours):
        return None
    start, dash, end = (hours or "00:00-00:00").partition("-")
    if not dash:
        raise InputError("write --hours like 22:00-02:00")
    return {
        "days": [day[:3] for day in days.lower().replace(",", " ").split()],
        "dates": dates.replace(",", " ").split(),
        "start": start.zfill(5),
        "end": "00:00" if end == "24:00" else end.zfill(5),
        "timezone": timezone,
    }


def _when(silence: dict[str, Any]) -> str:
    parts = [
        silence["recurs"],
        silence["start"] and f"from {short_time(silence['start'])} UTC",
        silence["until"] and f"until {short_time(silence['until'])} UTC",
        None if silence["learn"] else "not learned",
    ]
    return ", ".join(filter(None, parts))
