"""Runs the engine over an input, to its end."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from connectors.cli.terminal import say
from connectors.config import Config
from connectors.files.reading import redacted
from connectors.scan.inputs import Input
from connectors.scan.labels import LabelCheck
from connectors.scan.progress import showing_progress
from connectors.scan.results import Destinations, Results
from connectors.warming import not_in_history, warm_up
from stream.batch import Batch
from stream.engine import Engine
from stream.errors import InputError, suggestion
from stream.output import Output
from stream.wording import counted

_LOSSES = {
    "late_events": ["late event"],
    "future_events": ["future event"],
    "evicted_entities": ["evicted entity", "evicted entities"],
    "evicted_edges": ["evicted edge"],
}
_SLOW_CHUNK_ROWS = 2_048
"""Keeps progress and incidents coming while an encoder works."""


def replay(
    source: Input,
    config: Config,
    to: Destinations,
    label: str | None = None,
    batch_size: int | None = None,
) -> None:
    started = time.monotonic()
    if label and label.casefold() in map(str.casefold, config.fields()):
        raise InputError(f"a monitor reads {label!r}, so it cannot be the label")
    with ExitStack() as closing:
        results = Results(to, closing, source, is_dated=source.has_own_time or bool(config.time))
        with showing_progress() as show:
            engine = Engine(config.with_monitors(shards=1).monitors)
            check = LabelCheck(label, engine) if label else None
            count = 0
            for events, output in _steps(source, config, engine, label, batch_size):
                results.take(output)
                if check:
                    check.see(events, output)
                count += len(events)
                show(count, source.share_done(count))
        if not count and results.dead_letters:
            raise InputError(f"none of the {results.dead_letters:,} events could be read")
        statuses = [lane.status() for lane in engine.lanes.values()]
        results.write_report(statuses)

    incidents = sum(status["counters"]["incidents"] for status in statuses)
    seconds = time.monotonic() - started
    say(f"{counted(incidents, 'incident')} in {counted(count, 'event')}, {seconds:.1f} s")
    for status in statuses:
        say(f"  {status['monitor']}: {', '.join(_account(status))}")
    if results.dead_letters:
        kept = f"see {to.dead_letters}" if to.dead_letters else "--dead-letters saves them"
        say(f"{counted(results.dead_letters, 'event')} skipped; {kept}")
    if check:
        print(*check.report(), sep="\n")
    _refuse_unseen_fields(statuses, source)


def _steps(
    source: Input, config: Config, engine: Engine, label: str | None, batch_size: int | None
) -> Iterator[tuple[Batch, Output]]:
    """Events, with all that came of them."""
    lanes, no_events = engine.lanes.values(), Batch.of({}, time=[])
    fields = [*config.fields(), *([label] if label else [])]
    chunks = source.chunks(config, fields, must_sort=any(lane.monitor.ordered for lane in lanes))
    resume = max(warm_up(lane, config) for lane in lanes)
    has_encoder = any(lane.settings.kind == "embedding" for lane in lanes)
    for chunk, dead_letters in redacted(chunks, config):
        yield no_events, Output(dead_letters=dead_letters)
        events = not_in_history(chunk, resume)
        step = _SLOW_CHUNK_ROWS if has_encoder else max(len(events), 1)
        for start in range(0, len(events), step):
            part = events[start : start + step]
            yield part, engine.process(part, batch_size)
    yield no_events, engine.finish()


def _account(status: dict[str, Any]) -> Iterator[str]:
    counters = status["counters"]
    yield counted(counters["incidents"], "incident")
    yield f"{status['scored']:,} scored at {status['threshold']}"
    if status["learning"]:
        yield "too little data to score: learned {} of the {} needed".format(*status["learning"])
    for name, noun in _LOSSES.items():
        if counters.get(name):
            yield counted(counters[name], *noun)


def _refuse_unseen_fields(statuses: list[dict[str, Any]], source: Input) -> None:
    problems = [
        f"{status['monitor']}: no event has a value for {field!r}"
        + suggestion(field, set(source.field_names()) - {field})
        for status in statuses
        for field in status["unseen_fields"]
    ]
    if problems:
        raise InputError("\n".join(problems))
