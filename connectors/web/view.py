"""The deployment as the routes use it."""

import logging
import threading
import time
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from connectors.deployment import Deployment
from connectors.web.incident_index import IncidentIndex
from connectors.web.monitor_board import MonitorBoard
from stream.commands import Command
from stream.controls import Controls
from stream.errors import InputError, suggestion
from stream.units import SECOND

_log = logging.getLogger(__name__)


class View:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.monitors = MonitorBoard(deployment)
        self.incidents = IncidentIndex(deployment.recent_alerts)
        self._submitting = threading.Lock()

    def known(self, monitor: str) -> str:
        names = self.deployment.monitors
        if monitor not in names:
            hint = suggestion(monitor, names) or f"; the monitors are {', '.join(list(names)[:20])}"
            raise HTTPException(404, f"there is no monitor named {monitor!r}{hint}")
        return monitor

    def controls(self, monitor: str) -> Controls:
        return self.deployment.controls(self.known(monitor))

    def submit(self, command: Command, request: Request) -> None:
        """Signs a command with the time and, if it names nobody, the client's address."""
        client = request.client.host if request.client else ""
        signature = {"at": round(time.time() * SECOND), "by": command.by or client}
        with self._submitting:
            if refusal := self.controls(command.monitor).refusal(command):
                raise HTTPException(409, refusal)
            try:
                self.deployment.submit(command.model_copy(update=signature))
            except InputError:
                raise
            except Exception as error:
                _log.warning("a command was not confirmed: %r", error)
                problem = self.deployment.health().problem or type(error).__name__
                raise HTTPException(503, f"the change was not confirmed: {problem}") from None

    def ask(self, monitor: str, **question: Any) -> list[dict[str, Any]]:
        answers = self.deployment.ask(self.known(monitor), question)
        if not answers:
            raise HTTPException(503, f"{monitor} did not answer: it is starting, moving or busy")
        return answers


async def _view_of(request: Request) -> View:
    return request.app.state.view


Viewing = Annotated[View, Depends(_view_of)]
