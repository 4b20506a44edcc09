"""Gives a lane what its settings name in files: training events, node records and history."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from connectors.config import Config
from connectors.files.event_file import EventFile
from connectors.files.reading import read_files, redacted
from stream.batch import Batch
from stream.errors import InputError
from stream.front import Front
from stream.lane import Lane
from stream.selection import Selection, source_fields
from stream.units import NEVER


def warm_up(lane: Lane, config: Config, keep: Callable[[Batch], Batch] | None = None) -> int:
    """For a lane with no state. Returns the time from which its source takes over.

    `keep` narrows history to one shard's entities.
    """
    try:
        _train(lane, config)
        load_nodes(lane, config)
        return _replay_history(lane, config, keep) if config.history else -NEVER
    except InputError as error:
        raise InputError(f"monitor {lane.name!r}: {error}") from error


def not_in_history(events: Batch, resume: int) -> Batch:
    return events if resume == -NEVER else events[events.time >= resume]


def refresh(lane: Lane, config: Config) -> None:
    """For a restored lane: its node records, or its encoder, may have changed."""
    if getattr(lane.monitor, "encoder_changed", False):
        _train(lane, config)
    load_nodes(lane, config)


def load_nodes(lane: Lane, config: Config) -> None:
    settings: Any = lane.settings
    monitor: Any = lane.monitor
    nodes = getattr(settings, "nodes", None)
    if nodes and nodes.file:
        for records in _undated([nodes.file], config, [nodes.id, *nodes.fields]):
            monitor.load_nodes(records)
    if getattr(settings, "tigergraph", None):
        from connectors.tigergraph import preload

        preload(settings, monitor)


def _train(lane: Lane, config: Config) -> None:
    paths = getattr(lane.settings, "train", None)
    if paths:
        scored = lane.settings.model_copy(update={"include": []})
        monitor: Any = lane.monitor
        monitor.train(map(Selection(scored), _undated(paths, config, source_fields(scored))))


def _replay_history(lane: Lane, config: Config, keep: Callable[[Batch], Batch] | None) -> int:
    select = Selection(lane.settings)
    lane.judge.muted = True
    files = [EventFile(str(path), config.decimal) for path in config.history]
    front = Front()
    chunks = read_files(files, config, source_fields(lane.settings), must_sort=True)
    for events, _ in redacted(chunks, config):
        front.follow(events.time)
        selected = select(events)
        lane.process(keep(selected) if keep else selected)
    last = front.conclude()
    lane.advance(last + lane.settings.lateness + 1)
    lane.judge.muted = False
    return last + 1


def _undated(paths: Sequence[Path | str], config: Config, fields: list[str]) -> Iterator[Batch]:
    files = [EventFile(str(path), config.decimal) for path in paths]
    chunks = read_files(files, config.model_copy(update={"time": None}), fields, must_sort=False)
    return (events for events, _ in redacted(chunks, config))
