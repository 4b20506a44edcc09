"""Turns incidents and threshold changes into Grafana annotations."""

from connectors.sinks.base import Receiver
from connectors.sinks.http import HeaderValue, HttpTarget


class GrafanaTarget(HttpTarget):
    token: HeaderValue | None = None

    def open(self) -> Receiver:
        from connectors.grafana.annotations import Annotator

        return Annotator(self.address(), self.token.get_secret_value() if self.token else None)


TARGET = GrafanaTarget
