"""Runs the demo: on its own with the console, or as a producer for a Kafka topic."""

import threading
import time
from contextlib import ExitStack
from importlib.resources import files

import msgspec

from connectors.cli.terminal import live_line, say
from connectors.config_file import parse_config
from connectors.demo.feed import DemoFeed, paced
from connectors.local.journal import Journal
from connectors.local.service import LocalService
from connectors.web.server import serving
from stream.errors import InputError

_TERMINAL = "terminal"


def monitors_yaml() -> str:
    return files("connectors.demo").joinpath("monitors.yaml").read_text()


def show(
    seconds: int | None, seed: int, http: str | None, token: str | None, stop: threading.Event
) -> None:
    # A whole number of windows, so that every run cuts the same payments into them.
    start = time.time() // 10 * 10
    config, journal = parse_config(monitors_yaml()), Journal(None, [_TERMINAL])
    until = None if seconds is None else seconds + int(time.time() - start)
    service = LocalService(config, journal, lambda: DemoFeed(start, until, seed), is_demo=True)
    with ExitStack() as stack:
        try:
            url = stack.enter_context(serving(service, http or config.http, token))
        except InputError:
            if http:
                raise
            url = stack.enter_context(serving(service, "127.0.0.1:0", token))
        say(f"Simulated payments are flowing through {len(config.monitors)} monitors.")
        say(f"Console: {url}  (Ctrl-C stops)")
        done = threading.Event()
        printer = threading.Thread(target=_print_alerts, args=(journal, done), daemon=True)
        printer.start()
        stack.callback(printer.join)
        stack.callback(done.set)
        service.run(stop)


def _print_alerts(journal: Journal, done: threading.Event) -> None:
    while True:
        is_last = done.is_set()
        alerts = journal.read(_TERMINAL, 0 if is_last else 0.2)
        for alert in alerts:
            if "incident" in alert:
                print(live_line(alert), flush=True)
        if is_last and not alerts:
            return


def produce(
    brokers: str, topic: str, seconds: int | None, seed: int, stop: threading.Event
) -> None:
    from kafka import KafkaProducer
    from kafka.errors import KafkaError

    try:
        producer = KafkaProducer(bootstrap_servers=brokers.split(","), linger_ms=10)
        say(f"Producing simulated payments to {topic}  (Ctrl-C stops)")
        for due in paced(time.time(), seconds, seed, stop):
            sent = [
                producer.send(topic, msgspec.json.encode(each), timestamp_ms=int(each["ts"] * 1000))
                for each in due
            ]
            for receipt in sent:
                receipt.get(timeout=60)
        producer.close()
    except KafkaError as error:
        raise InputError(f"cannot produce to {topic} at {brokers}: {error}") from None
