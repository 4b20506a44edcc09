"""The ``oddwatch`` command."""

import gc
import os
import signal
import sys
from types import FrameType

import typer

from connectors.cli import alerts, demo, grafana, init, run, scan, silence, status, threshold
from connectors.cli.terminal import harmless
from stream.errors import InputError

app = typer.Typer(
    help="A streaming anomaly monitor for Kafka topics and files.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo.demo, scan.scan, init.init, run.run, status.status, alerts.alerts):
    app.command()(command)
app.add_typer(threshold.app, name="threshold")
app.add_typer(silence.app, name="silence")
app.add_typer(grafana.app, name="grafana")


def main() -> None:
    # Our matrices are small: more BLAS threads spin, and slow down the other workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba and Arrow makes many objects and no garbage: collecting less starts faster.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        app()
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Unwinds, so that half-written files are removed. Services replace this with a clean stop."""
    print("oddwatch: interrupted; no output file was replaced", file=sys.stderr)
    sys.exit(128 + number)


def _fail(message: str) -> None:
    for line in message.splitlines():
        print(f"oddwatch: {harmless(line)}", file=sys.stderr)
    sys.exit(2)
