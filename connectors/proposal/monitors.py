"""Chooses monitors for fields of known roles."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from connectors.proposal.roles import ENTITY_WORDS, Field, Role
from stream.units import DAY, HOUR, MINUTE, SECOND, WEEK, format_duration

_ENDS = [
    *[("src", "dst"), ("src", "dest"), ("source", "target"), ("source", "destination")],
    *[("from", "to"), ("payer", "payee"), ("sender", "receiver"), ("sender", "recipient")],
    *[("orig", "resp"), ("orig", "dest"), ("caller", "callee"), ("buyer", "seller")],
    ("client", "server"),
]
_NODE_WORDS = {"ip", "addr", "address", "h", "id", "name", "email", *ENTITY_WORDS}
_ROUND_DURATIONS = [SECOND * n for n in (1, 5, 10, 30)] + [MINUTE * n for n in (1, 5, 10, 30)]
_ROUND_DURATIONS += [HOUR * n for n in (1, 2, 6, 12)] + [DAY, 2 * DAY, WEEK, 4 * WEEK]
_BUDGETS = {HOUR: "1/hour", DAY: "1/day", WEEK: "1/week", 30 * DAY: "1/month", 365 * DAY: "1/year"}
_MAX_GRAPH_FIELDS = 4
_MAX_COPIED = 3


@dataclass(frozen=True)
class Proposed:
    name: str
    why: str
    keys: dict[str, Any]


@dataclass(frozen=True)
class Extent:
    """How long the whole source lasts, and the mean time from one event to the next."""

    span: float
    spacing: float
    resolution: int
    """The smallest step between its times."""

    def holding(self, events: int, parts: int) -> int:
        """A round duration with about this many events, if the span has `parts` of those."""
        wanted = max(min(self.spacing * events, self.span / parts), self.resolution)
        return min(_ROUND_DURATIONS, key=lambda each: abs(np.log(each / max(wanted, 1))))

    @property
    def budget(self) -> str:
        """About one false alert in all of it, or at most one an hour."""
        fitting = (text for period, text in _BUDGETS.items() if period >= self.span / 2)
        return next(fitting, "1/year")


def choose(fields: list[Field], extent: Extent | None, folder: str | None) -> list[Proposed]:
    ends = _edge_ends(fields)
    rest = [field for field in fields if not ends or all(field is not end for end in ends)]
    numbers = [field for field in rest if field.role is Role.NUMBER]
    categories = [field for field in rest if field.role is Role.CATEGORY]
    # A lone number with a time is a metric, and its categories say of what.
    is_metric = extent is not None and not ends and len(numbers) == 1
    is_metric = is_metric and _is_sampled(categories, len(numbers[0].column), extent)
    entity = ends[0] if ends else _entity(categories)
    about: dict[str, Any] = {"entity": entity.name} if entity else {}
    if copied := [field.name for field in rest if field.role is Role.IDENTIFIER][:_MAX_COPIED]:
        about["include"] = copied

    chosen = []
    scored = [
        field.name
        for field in rest
        if field.role is Role.NUMBER
        or (field.role is Role.CATEGORY and field is not entity and not _is_crowd(field))
    ]
    if is_metric:
        keys: dict[str, Any] = {"kind": "series", "value": numbers[0].name}
        keys |= {"entity": [field.name for field in categories]} if categories else {}
        chosen.append(Proposed(_name(numbers[0].name), "each reading against its own past", keys))
    elif scored:
        keys = {"kind": "event", "fields": scored, **_code_types(categories, scored), **about}
        chosen.append(Proposed("odd-event", "events unlike the others in these fields", keys))
    chosen += _content_monitors(rest, about, extent, folder)
    if ends and extent:
        chosen += _graph_monitors(ends, numbers, extent)
    if extent and not chosen:
        every = format_duration(extent.holding(events=100, parts=200))
        keys = {"kind": "series", "aggregate": "count", "every": every}
        keys |= {"entity": entity.name} if entity else {}
        chosen.append(Proposed("volume", "floods and silences", keys))
    if not chosen and (names := [field.name for field in fields if field.role is Role.CATEGORY]):
        chosen.append(Proposed("odd-event", "rare values", {"kind": "event", "fields": names}))
    return chosen


def _code_types(categories: list[Field], scored: list[str]) -> dict[str, Any]:
    """A monitor would take a code such as 404 for a quantity."""
    codes = [field.name for field in categories if not field.column.words.any()]
    types = {name: "category" for name in codes if name in scored}
    return {"types": types} if types else {}


def _content_monitors(
    fields: list[Field], about: dict[str, Any], extent: Extent | None, folder: str | None
) -> Iterator[Proposed]:
    for role in (Role.TEXT, Role.VECTOR, Role.IMAGE, Role.AUDIO):
        field = max(
            (field for field in fields if field.role is role),
            key=lambda field: field.distinct,
            default=None,
        )
        if field is None:
            continue
        what = role.name.lower()
        keys = {"kind": "embedding", what: field.name, **about}
        if role in (Role.IMAGE, Role.AUDIO):
            if folder is None:
                continue
            keys["media"] = folder
        yield Proposed(f"odd-{what}", f"{what} unlike any seen lately", keys)
        if role is Role.TEXT and extent and _is_log(field):
            every = format_duration(extent.holding(events=100, parts=100))
            entity = f"template({field.name})"
            keys = {"kind": "series", "aggregate": "count", "every": every, "entity": entity}
            yield Proposed("line-counts", "a flood of a familiar line, or its absence", keys)


def _graph_monitors(
    ends: tuple[Field, Field], numbers: list[Field], extent: Extent
) -> Iterator[Proposed]:
    window = format_duration(extent.holding(events=2_000, parts=40))
    edges: dict[str, Any] = {"kind": "graph", "from": ends[0].name, "to": ends[1].name}
    keys = dict(edges)
    attributes = [field.name for field in numbers if field.words[-1] != "port"]
    keys |= {"fields": attributes[:_MAX_GRAPH_FIELDS]} if attributes else {}
    why = "rings, fan-in, fan-out, and nodes unlike their neighbours"
    yield Proposed("odd-nodes", why, {**keys, "window": window})
    if extent.spacing < 3 * SECOND:
        why = "sudden bursts between two nodes, without waiting for a window"
        yield Proposed("bursts", why, {**edges, "detector": "midas"})


def _edge_ends(fields: list[Field]) -> tuple[Field, Field] | None:
    def is_node(field: Field, end: str) -> bool:
        others = set(field.words) - {end}
        return end in field.words and others <= _NODE_WORDS and field.role is not Role.TEXT

    for first, second in _ENDS:
        sources = [field for field in fields if is_node(field, first)]
        targets = [field for field in fields if is_node(field, second)]
        if sources and targets and all(map(_holds_names, (sources[0], targets[0]))):
            return sources[0], targets[0]
    return None


def _holds_names(field: Field) -> bool:
    numbers = field.column.numbers
    return field.role is not Role.TIME and not (np.abs(numbers - np.trunc(numbers)) > 0).any()


def _entity(categories: list[Field]) -> Field | None:
    """The field whose name most suggests a who, among those with values that recur."""
    for word in ENTITY_WORDS:
        for field in categories:
            named = [each for each in field.words if each not in ("id", "name")][-1:] == [word]
            # A service is who a request came from, but in a flow it is a protocol.
            if named and field.repeats and (word != "service" or len(categories) <= 2):
                return field
    return None


def _is_crowd(field: Field) -> bool:
    """Names of people or things say who was involved, not what happened."""
    is_named = field.words[-1] == "id" or field.words[-1] in ENTITY_WORDS
    return is_named and field.distinct > 100


def _is_sampled(categories: list[Field], rows: int, extent: Extent | None) -> bool:
    """Whether the categories pick out a few long series."""
    if not categories:
        return True
    keys = sum(field.column.keys * np.uint64(2 * at + 1) for at, field in enumerate(categories))
    series = len(np.unique(keys))
    is_regular = extent is not None and extent.resolution >= 0.2 * extent.spacing * series
    return series <= rows / 20 and (
        is_regular or _entity(categories) is categories[0] is categories[-1]
    )


def _is_log(field: Field) -> bool:
    from stream.templates import template_of

    return len(np.unique(template_of(field.column).keys)) < 0.3 * field.distinct


def _name(field: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", field.lower()).strip("-")[:60] or "value"
