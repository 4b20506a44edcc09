"""Imported by the fork server, so that a worker is up in a moment, with its kernels loaded."""

import connectors.kafka.service  # noqa: F401
from tests.kafka.traffic import MONITORS, payments, replayed

for _settings in MONITORS.values():
    replayed(_settings, list(payments(0, 4500)))
