"""Runs further workers as child processes, and starts again any that ends."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess

from connectors.cli.lifetime import log_to_terminal
from connectors.config import Config
from connectors.kafka.clients import log
from stream.errors import InputError

_CHECK_SECONDS = 1.0
_FAREWELL_SECONDS = 25.0


@contextmanager
def children(
    config: Config, only: list[str] | None, count: int, family: str, stop: threading.Event
) -> Iterator[None]:
    if not count:
        yield
        return
    context = multiprocessing.get_context("spawn")
    ended = threading.Event()

    def start() -> BaseProcess:
        child = context.Process(target=_work, args=(config, only, family))
        child.start()
        return child

    def watch() -> None:
        processes = [start() for _ in range(count)]
        while not (stop.wait(_CHECK_SECONDS) or ended.is_set()):
            for number, child in enumerate(processes):
                if not child.is_alive():
                    log.warning("a worker ended with status %s; starting another", child.exitcode)
                    processes[number] = start()
        for child in processes:
            child.terminate()
        for child in processes:
            child.join(_FAREWELL_SECONDS)
            child.kill()

    watcher = threading.Thread(target=watch, name="supervisor")
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _work(config: Config, only: list[str] | None, family: str) -> None:
    from connectors.kafka.service import KafkaService

    stop, parent = threading.Event(), multiprocessing.parent_process()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    log_to_terminal()

    def follow_parent() -> None:
        assert parent
        parent.join()
        stop.set()

    threading.Thread(target=follow_parent, daemon=True).start()
    try:
        with KafkaService(config, only, family=family) as service:
            service.run(stop)
    except InputError as error:
        log.error("%s", error)
        sys.exit(2)
