"""``oddwatch init``."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument

from connectors.cli import options


def init(
    source: Annotated[
        str, Argument(help="A file of events, - for standard input, or kafka://HOST:PORT/TOPIC.")
    ],
    time: options.Time = None,
    time_format: options.TimeFormat = None,
    decimal: options.Decimal = None,
    since: options.Since = None,
    until: options.Until = None,
) -> None:
    """Print a configuration proposed from a file or a topic."""
    from connectors.config_file import from_options
    from connectors.files.formats import spelling_in
    from connectors.proposal.proposal import propose
    from connectors.scan.inputs import open_input

    events = open_input([source], None, decimal, since, until)
    proposal = propose(events.sample(time_format), time and spelling_in(events.field_names(), time))
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(source).name.partition(".")[0]).strip("-")[:60]
    head = {
        "name": name or "oddwatch",
        "source": events.source_keys(),
        "time_format": time_format,
        "decimal": decimal,
    }
    head = {key: value for key, value in head.items() if value}
    sink = (
        {"kafka": {"topic": "alerts"}}
        if "kafka" in events.source_keys()
        else {"file": "alerts.jsonl"}
    )
    from_options({**head, **proposal.keys()})
    print(proposal.as_yaml(head, {"sinks": [sink]}), end="")
