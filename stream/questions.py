"""What an operator can ask a lane. Answering changes nothing."""

from typing import Any

from stream.errors import InputError
from stream.judge import Judge
from stream.monitors.base import Monitor


def answer(question: dict[str, Any], judge: Judge, monitor: Monitor) -> dict[str, Any]:
    if question.get("ask") == "open_incidents":
        return {"incidents": [incident.id for incident in judge.incidents.open.values()]}
    raise InputError(f"unknown question {question.get('ask')!r}")
