"""``oddwatch scan``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from connectors.cli import options
from connectors.cli.terminal import say
from stream.errors import InputError
from stream.threshold import Threshold


def _output(help: str) -> Any:
    return Option(metavar="OUT", help=help)


def scan(
    files: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE...",
            help="CSV, JSON Lines or Parquet, gzipped or not; - for standard input; or "
            "kafka://HOST:PORT/TOPIC. By default, the configuration's source.",
        ),
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Monitors to run, instead of proposed ones.")
    ] = None,
    alerts: Annotated[Path | None, _output("Write every alert, as JSON Lines.")] = None,
    scores: Annotated[Path | None, _output("Write every score, as .csv or .parquet.")] = None,
    report: Annotated[Path | None, _output("Write the incidents as one HTML page.")] = None,
    dead_letters: Annotated[Path | None, _output("Write unusable events, as JSON Lines.")] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare with labels that no detector sees.")
    ] = None,
    threshold: Annotated[
        str | None, Option(metavar="VALUE", help="For every monitor: 1/hour, 0.01% or 6.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Events per batch; results do not change.")
    ] = None,
    time: options.Time = None,
    time_format: options.TimeFormat = None,
    decimal: options.Decimal = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Replay files or a topic, and print the incidents."""
    from connectors.config_file import from_options, load_config
    from connectors.files.formats import spelling_in
    from connectors.proposal.proposal import propose
    from connectors.scan.inputs import open_input
    from connectors.scan.replay import replay
    from connectors.scan.results import Destinations

    names = files or []
    to = Destinations(alerts, scores, dead_letters, report)
    given = {"time": time, "time_format": time_format, "decimal": decimal}
    given = {key: value for key, value in given.items() if value}
    settings = load_config(config, given) if config else None
    own_file = settings and settings.source and settings.source.file
    _refuse_overwriting(to.paths(), [Path(each) for each in (*names, config, own_file) if each])
    source = open_input(names, settings, settings.decimal if settings else decimal, since, until)
    if settings is None:
        known = source.field_names()
        withheld = label and spelling_in(known, label)
        proposal = propose(source.sample(time_format), time and spelling_in(known, time), withheld)
        settings = from_options({**given, **proposal.keys()})
        say("Proposed from the data (`oddwatch init` prints this as a configuration):")
        for line in proposal.summary():
            say(f"  {line}")
    if threshold:
        settings = settings.with_monitors(threshold=Threshold.parse(threshold).text)
    replay(source, settings, to, label, batch_size)


def _refuse_overwriting(outputs: list[Path], inputs: list[Path]) -> None:
    taken = [path.resolve() for path in inputs]
    for path in outputs:
        if path.resolve() in taken and not path.is_char_device():
            raise InputError(f"{path} is already an input or an output; choose another name")
        taken.append(path.resolve())
