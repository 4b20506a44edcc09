"""A proposed configuration, as a `Config` and as commented YAML."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import yaml

from connectors.decoding.times import UNREADABLE, TimeField
from connectors.proposal.monitors import Extent, Proposed, choose
from connectors.proposal.roles import Field, Role, describe
from detectors.arrays import Ints
from stream.column import Column
from stream.controls import DEFAULT_SHARE
from stream.errors import InputError

_PREFERRED_TIMES = ("ts", "timestamp", "time", "datetime", "date")


@dataclass(frozen=True)
class Sample:
    """The first events of a source."""

    name: str
    columns: dict[str, Column]
    total_rows: int
    time_field: Callable[[str], TimeField]
    spacing: float | None = None
    """Microseconds between events, for a source that dates them itself."""
    folder: str | None = None
    """Where the images or clips that it names would be."""
    least_span: int = 0
    """For a source that goes on, however little it holds so far."""


@dataclass(frozen=True)
class Proposal:
    time: str | None
    monitors: list[Proposed]
    answers: list[str]
    """Fields left out because they look like labels."""

    def keys(self) -> dict[str, Any]:
        monitors = {monitor.name: monitor.keys for monitor in self.monitors}
        return {"monitors": monitors, **({"time": self.time} if self.time else {})}

    def summary(self) -> Iterator[str]:
        yield f"time: {self.time or 'none found, so row numbers stand in for it'}"
        for monitor in self.monitors:
            settings = (f"{key} {_brief(value)}" for key, value in monitor.keys.items())
            yield f"{monitor.name}: {'; '.join(settings).removeprefix('kind ')}"
        if self.answers:
            yield f"left out as labels: {', '.join(self.answers)}"

    def as_yaml(self, head: dict[str, Any], tail: dict[str, Any]) -> str:
        lines = [
            "# Proposed by `oddwatch init`. Try it with `oddwatch scan --config`.",
            *_yaml(head),
        ]
        lines += _yaml({"time": self.time}) if self.time else ["# time: FIELD  # none was found"]
        lines.append("monitors:")
        for monitor in self.monitors:
            lines.append(f"  {monitor.name}:  # {monitor.why}")
            lines += [f"    {line}" for line in _yaml(monitor.keys)]
            lines[-1] += "  # a budget (1/hour), a share (0.01%) or a surprise (6)"
        return "\n".join([*lines, *_yaml(tail), "http: 127.0.0.1:8470  # console, API, /metrics\n"])


def propose(sample: Sample, time: str | None = None, withheld: str | None = None) -> Proposal:
    fields = [describe(name, column) for name, column in sample.columns.items() if name != withheld]
    time = time or _time_of(fields)
    fields = [field for field in fields if field.name != time]
    extent = None
    if time in sample.columns:
        extent = _extent(sample.time_field(time).read(sample.columns[time]), sample.total_rows)
    elif sample.spacing:
        extent = Extent(sample.spacing * sample.total_rows, sample.spacing, 1)
    extent = extent and replace(extent, span=max(extent.span, sample.least_span))
    threshold = extent.budget if extent else DEFAULT_SHARE
    monitors = [
        Proposed(monitor.name, monitor.why, {**monitor.keys, "threshold": threshold})
        for monitor in choose(fields, extent, sample.folder)
    ]
    if not monitors:
        raise InputError(
            f"found nothing to monitor in {sample.name}: it has no events with numbers, "
            "categories, text or times"
        )
    return Proposal(time, monitors, [field.name for field in fields if field.role is Role.ANSWER])


def _time_of(fields: list[Field]) -> str | None:
    def rank(field: Field) -> tuple[bool, bool, bool]:
        is_patchy = field.column.present.mean() < 0.9
        return is_patchy, field.distinct == 1, field.words[-1] not in _PREFERRED_TIMES

    best = min((field for field in fields if field.role is Role.TIME), key=rank, default=None)
    return best.name if best and best.column.present.mean() > 0.5 else None


def _extent(times: Ints, total_rows: int) -> Extent | None:
    times = np.sort(times[times != UNREADABLE])
    # The ends are left out, since one wrong date would stretch the span.
    margin = len(times) // 100
    steps = np.diff(times[margin : len(times) - margin])
    if not steps.any():
        return None
    spacing = float(steps.mean())
    return Extent(spacing * total_rows, spacing, int(np.quantile(steps[steps > 0], 0.05)))


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} as {each}" for key, each in value.items())
    if not isinstance(value, list):
        return str(value)
    return ", ".join(value[:12]) + (f" and {len(value) - 12} more" if len(value) > 12 else "")


class _Dumper(yaml.SafeDumper):
    """Writes lists of names on one line."""

    def represent_names(self, items: list[Any]) -> yaml.Node:
        are_names = all(isinstance(item, str) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=are_names)


_Dumper.add_representer(list, _Dumper.represent_names)


def _yaml(keys: dict[str, Any]) -> list[str]:
    text = yaml.dump(keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=90)
    return text.splitlines()
