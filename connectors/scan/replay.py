"""Runs the engine over an input, to its end."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from connectors.cli.terminal import say
from connectors.config import Config
from connectors.files.reading import redacted
from connectors.scan.inputs import Input, Topics
from connectors.scan.labels import LabelCheck
from connectors.scan.progress import showing_progress
from connectors.scan.results import Destinations, Results
from connectors.warming import not_in_history, warm_up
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
    several_files: bool = False,
) -> None:
    started, fields = time.monotonic(), config.fields()
    if label and label.casefold() in map(str.casefold, fields):
        raise InputError(f"a monitor reads {label!r}, so it cannot be the label")
    with ExitStack() as closing:
        several_sources = several_files or isinstance(source, Topics)
        results = Results(to, closing, source.is_stream, several_sources)
        with showing_progress() as show:
            engine = Engine(config.with_monitors(shards=1).monitors)
            lanes = list(engine.lanes.values())
            must_sort = any(lane.monitor.ordered for lane in lanes)
            chunks = source.chunks(config, [*fields, *([label] if label else [])], must_sort)
            resume = max(warm_up(lane, config) for lane in lanes)
            check = LabelCheck(label, engine) if label else None

            def take(output: Output) -> None:
                results.take(output)
                if check:
                    check.see_output(output)

            count = 0
            has_encoder = any(lane.settings.kind == "embedding" for lane in lanes)
            for events, dead_letters in redacted(chunks, config):
                take(Output(dead_letters=dead_letters))
                events = not_in_history(events, resume)
                if check:
                    check.see_events(events)
                step = _SLOW_CHUNK_ROWS if has_encoder else max(len(events), 1)
                for start in range(0, len(events), step):
                    take(engine.process(events[start : start + step], batch_size))
                    count += min(step, len(events) - start)
                    show(count, source.share_done(count))
            take(engine.finish())
        statuses = [lane.status() for lane in lanes]
        if not count and results.dead_letters:
            raise InputError(f"none of the {results.dead_letters:,} events could be read")
        results.write_report(statuses)
    seconds = time.monotonic() - started
    incidents = sum(status["counters"]["incidents"] for status in statuses)
    say(f"{counted(incidents, 'incident')} in {counted(count, 'event')}, {seconds:.1f} s")
    for status in statuses:
        say(f"  {status['monitor']}: {', '.join(_account(status))}")
    if results.dead_letters:
        kept = f"; see {to.dead_letters}" if to.dead_letters else "; --dead-letters saves them"
        say(f"{counted(results.dead_letters, 'event')} skipped{kept}")
    if check:
        print(*check.report(), sep="\n")
    _refuse_unseen_fields(statuses, source)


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
