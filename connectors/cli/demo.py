"""``oddwatch demo``."""

from typing import Annotated

from typer import Option


def demo(
    seconds: Annotated[
        int | None, Option(metavar="N", min=0, help="End the simulation after this long.")
    ] = None,
    http: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="For the console. Default: 127.0.0.1:8470, or a free port."),
    ] = None,
    token: Annotated[
        str | None, Option(envvar="ODDWATCH_TOKEN", help="Needed on any address but loopback.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="For other payments.")] = 0,
    produce: Annotated[
        str | None, Option(metavar="BROKERS", help="Only write the payments to Kafka.")
    ] = None,
    topic: Annotated[str, Option(metavar="NAME", help="The topic for --produce.")] = "payments",
    print_config: Annotated[
        bool, Option("--print-config", help="Only print the demo's monitors.")
    ] = False,
) -> None:
    """Watch simulated payments with all four kinds of monitor. Needs no broker."""
    from connectors.cli.lifetime import log_to_terminal, stop_on_signal
    from connectors.demo import show

    log_to_terminal()
    if print_config:
        print(show.monitors_yaml(), end="")
    elif produce:
        show.produce(produce, topic, seconds, seed, stop_on_signal())
    else:
        show.show(seconds, seed, http, token, stop_on_signal())
