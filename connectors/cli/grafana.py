"""``oddwatch grafana``."""

import os
from typing import Annotated

import typer

from connectors.cli.client import DEFAULT_URL
from connectors.cli.terminal import harmless

app = typer.Typer(help="Provision Grafana.", no_args_is_help=True)


@app.command()
def push(
    url: Annotated[
        str,
        typer.Option(
            "--url",
            envvar="GRAFANA_URL",
            metavar="URL",
            help="Grafana's. A service account's token is read from GRAFANA_TOKEN.",
        ),
    ] = "http://127.0.0.1:3000",
    console: Annotated[
        str, typer.Option(metavar="URL", help="Where a browser reaches oddwatch, for links.")
    ] = DEFAULT_URL,
    datasource: Annotated[
        str | None, typer.Option(metavar="UID", help="The Prometheus to show at first.")
    ] = None,
) -> None:
    """Create or replace oddwatch's dashboards, in a folder of their own."""
    from connectors.grafana import push as pushing

    token = os.environ.get(pushing.TOKEN_VARIABLE, "").strip() or None
    for address in pushing.push(url, token, console, datasource):
        print(harmless(address))
