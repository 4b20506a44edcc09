"""``oddwatch run``."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from stream.errors import InputError, suggestion

if TYPE_CHECKING:
    from connectors.config import Config

_log = logging.getLogger(__name__)


def run(
    config: Annotated[Path, Argument(help="The configuration; `oddwatch init` proposes one.")],
    http: Annotated[
        str | None, Option(metavar="ADDRESS", help="Where to serve the console, API and metrics.")
    ] = None,
    workers: Annotated[
        int, Option(metavar="N", min=1, help="Kafka worker processes on this machine.")
    ] = 1,
    only: Annotated[
        list[str] | None,
        Option(metavar="MONITOR", help="Run only this monitor on this worker; may be repeated."),
    ] = None,
) -> None:
    """Run the service on a Kafka source, or on a growing file."""
    from connectors.cli.lifetime import log_to_terminal, stop_on_signal
    from connectors.config_file import load_config
    from connectors.sinks.delivery import delivering
    from connectors.web.server import serving

    log_to_terminal()
    settings = load_config(config, {"http": http} if http else None)
    for name in set(only or ()) - settings.monitors.keys():
        raise InputError(
            f"--only: no monitor is named {name!r}{suggestion(name, settings.monitors)}"
        )
    with ExitStack() as stack:
        service = _service(settings, workers, only, stack)
        stop = stop_on_signal()
        url = stack.enter_context(serving(service, settings.http, settings.token))
        stack.enter_context(delivering(settings.sinks, service.alert_log, service))
        _log.info("watching with %s; console at %s", ", ".join(settings.monitors), url)
        service.run(stop)
    _log.info("stopped; the next start carries on from here")


def _service(config: "Config", workers: int, only: list[str] | None, stack: ExitStack) -> Any:
    source = config.source
    if source is None:
        raise InputError("the configuration has no source: add source.kafka or source.file")
    if source.file is None:
        from connectors.kafka.service import KafkaService

        return stack.enter_context(KafkaService(config, only, workers))
    if workers > 1 or only:
        raise InputError("--workers and --only share out a Kafka source, not a file")
    if any(sink.kafka for sink in config.sinks):
        raise InputError("a kafka sink needs a kafka source; with a file, use a file or a webhook")

    from connectors.local.feeds import FileFeed, check_same_file
    from connectors.local.journal import Journal
    from connectors.local.service import LocalService
    from connectors.sinks.delivery import reader_names

    path, whole = source.file, config.with_monitors(shards=1)
    journal = stack.enter_context(closing(Journal(config.state, list(reader_names(config.sinks)))))
    check_same_file(path, journal)
    return LocalService(whole, journal, lambda: FileFeed(path, whole, source.follow), config.state)
