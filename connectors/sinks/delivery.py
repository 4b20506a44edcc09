"""Feeds each sink from the alert log, on its own thread and from its own saved position."""

import hashlib
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from prometheus_client import Counter, Gauge

from connectors.deployment import AlertLog, Deployment
from connectors.sinks.base import Rejected, Target, Unavailable
from connectors.sinks.settings import SinkSettings
from stream.errors import InputError

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30.0
_LONGEST_ASKED_PAUSE = 600.0
_POLL_SECONDS = 0.25
_REFRESH_SECONDS = 1.0
_FAREWELL_SECONDS = 10.0

Result = TypeVar("Result")

_log = logging.getLogger(__name__)
_DELIVERED = Counter("oddwatch_sink_delivered", "Alerts that a sink took.", ["sink"])
_RETRIES = Counter("oddwatch_sink_retries", "Failed attempts that are tried again.", ["sink"])
_REJECTED = Counter("oddwatch_sink_rejected", "Alerts that a sink refused for good.", ["sink"])
_UP = Gauge("oddwatch_sink_up", "Whether the sink's last attempt worked.", ["sink"])


@contextmanager
def delivering(
    sinks: Sequence[SinkSettings], alert_log: AlertLog, deployment: Deployment | None = None
) -> Iterator[None]:
    """On leaving, sinks that are up get what is left; the others get it after the next start.

    Without `deployment`, Alertmanager is not reminded of open incidents.
    """
    stopping = threading.Event()
    couriers = [
        _Courier(name, sink, sink.target, alert_log, deployment, stopping)
        for name, sink in reader_names(sinks).items()
        if sink.target
    ]
    for courier in couriers:
        courier.start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for courier in couriers:
            courier.join(max(deadline - time.monotonic(), 0))
            courier.dismissed = True


def reader_names(sinks: Sequence[SinkSettings]) -> dict[str, SinkSettings]:
    """The sinks that follow the log, by names that hold no secret and survive a reordering."""
    named: dict[str, SinkSettings] = {}
    for sink in sinks:
        if sink.target is None:
            continue
        if sink.name in named:
            raise InputError(f"two sinks are named {sink.name!r}")
        digest = hashlib.sha256(sink.target.address().encode()).hexdigest()[:8]
        name = sink.name or f"{sink.kind}-{digest}"
        while name in named:
            name += "-again"
        named[name] = sink
    return named


class _Stopped(Exception):
    """The service is stopping, and the sink is still down."""


class _Courier(threading.Thread):
    def __init__(
        self,
        name: str,
        sink: SinkSettings,
        target: Target,
        alert_log: AlertLog,
        deployment: Deployment | None,
        stopping: threading.Event,
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.dismissed = False
        self._receiver = target.open()
        self._receiver.wants = sink.wants
        self._alert_log = alert_log
        self._deployment = deployment
        self._stopping = stopping
        self._next_refresh = 0.0
        for counter in (_DELIVERED, _RETRIES, _REJECTED):
            counter.labels(name)
        _UP.labels(name).set(1)

    def run(self) -> None:
        try:
            self._insist(self._receiver.flush)
            while True:
                last_call = self._stopping.is_set()
                if not self._carry(0 if last_call else _POLL_SECONDS) and last_call:
                    break
                self._refresh()
        except _Stopped:
            _log.warning("sink %s is behind; it gets its alerts after the next start", self.name)
        finally:
            self._receiver.close()

    def _carry(self, timeout: float) -> bool:
        """Delivers one read of the log, and says whether there was any."""
        alerts = self._insist(partial(self._alert_log.read, self.name, timeout))
        if not alerts:
            return False
        delivered = 0
        for alert in filter(self._receiver.wants, alerts):
            try:
                self._insist(partial(self._receiver.send, alert))
                delivered += 1
            except Rejected as error:
                _REJECTED.labels(self.name).inc()
                _log.error("sink %s refused alert %s: %s", self.name, alert["id"], error)
        self._insist(self._receiver.flush)
        _DELIVERED.labels(self.name).inc(delivered)
        self._insist(partial(self._alert_log.commit, self.name))
        return True

    def _refresh(self) -> None:
        if self._deployment is None or time.monotonic() < self._next_refresh:
            return
        try:
            self._insist(partial(self._receiver.refresh, self._deployment))
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        except Rejected as error:
            _log.error("sink %s refused an update: %s", self.name, error)
            self._next_refresh = time.monotonic() + LONGEST_PAUSE

    def _insist(self, step: Callable[[], Result]) -> Result:
        """Repeats a step until it works, with longer and longer pauses."""
        pause = FIRST_PAUSE
        while not self.dismissed:
            try:
                result = step()
                _UP.labels(self.name).set(1)
                return result
            except Rejected:
                _UP.labels(self.name).set(1)
                raise
            except Unavailable as error:
                cause, asked = str(error), min(error.retry_after, _LONGEST_ASKED_PAUSE)
            except Exception as error:
                # A thread that died would hold back every later alert. The text may hold a URL.
                cause, asked = type(error).__name__, 0.0
            _UP.labels(self.name).set(0)
            _RETRIES.labels(self.name).inc()
            if self._stopping.is_set():
                break
            wait = max(asked, pause * random.uniform(0.5, 1))
            _log.warning("sink %s failed (%s); trying again in %.1f s", self.name, cause, wait)
            self._stopping.wait(wait)
            pause = min(2 * pause, LONGEST_PAUSE)
        raise _Stopped
