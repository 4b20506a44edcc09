"""Logging and signals, for the commands that keep running."""

import logging
import signal
import threading
from types import FrameType

from connectors.cli.terminal import harmless


class _HarmlessFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return harmless(super().formatMessage(record))


def log_to_terminal() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_HarmlessFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("connectors")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


def stop_on_signal() -> threading.Event:
    """Ctrl-C or SIGTERM asks for a clean stop. A second one ends the process at once."""
    stop = threading.Event()

    def ask_to_stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        logging.getLogger(__name__).info("stopping on %s", signal.Signals(number).name)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)
    return stop
