"""Times a lane's refits from outside, because the engine has no clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class RefitTimer:
    """Between two statuses whose count of refits differs, the longest call held the refit."""

    def __init__(self) -> None:
        self._longest = 0.0
        self._refits = 0
        self._gauges: dict[str, float] = {}

    @contextmanager
    def timing(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._longest = max(self._longest, time.perf_counter() - started)

    def stamped(self, status: dict[str, Any]) -> dict[str, Any]:
        """A `Lane.status` with the gauge ``refit_seconds``, once there has been a refit."""
        refits = status["counters"].get("refits", 0)
        if refits != self._refits and self._longest:
            self._gauges = {"refit_seconds": self._longest}
        self._refits, self._longest = refits, 0.0
        return status | {"gauges": status["gauges"] | self._gauges}
