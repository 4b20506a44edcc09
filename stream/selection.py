"""Cuts a decoded batch down to the events and fields that one monitor reads."""

import re
from dataclasses import replace

import numpy as np

from stream.batch import Batch
from stream.settings import MonitorSettings

_TEMPLATE = re.compile(r"template\((.+)\)")


def _source_field(name: str) -> str:
    derived = _TEMPLATE.fullmatch(name)
    return derived[1] if derived else name


def _used_fields(settings: MonitorSettings) -> list[str]:
    return settings.lane_fields() + (settings.where.fields() if settings.where else [])


def source_fields(settings: MonitorSettings) -> list[str]:
    """What must be decoded for this monitor. ``template(message)`` needs ``message``."""
    return list(dict.fromkeys(map(_source_field, _used_fields(settings))))


class Selection:
    """Stateless, so it can run wherever events are decoded."""

    def __init__(self, settings: MonitorSettings) -> None:
        self._settings = settings
        self._fields = settings.lane_fields()
        self._templates = [name for name in _used_fields(settings) if _source_field(name) != name]

    def __call__(self, events: Batch) -> Batch:
        topics, where = self._settings.topics, self._settings.where
        if topics:
            wanted = [source.get("topic", topics[0]) in topics for source in events.sources]
            events = events[np.array(wanted, bool)[events.source]]
        for name in self._templates:
            from stream.templates import template_of

            column = template_of(events.column(_source_field(name)))
            events = replace(events, columns={**events.columns, name: column})
        kept = events.only(self._fields)
        return kept[where.holds(events)] if where else kept
