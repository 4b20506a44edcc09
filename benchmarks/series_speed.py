"""Points a second and memory of a series monitor, from one entity to a million, beside River."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import cpu_seconds, parser, print_table
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings

BATCH = 50_000
ROUNDS = 26
"""Points of each entity: enough to pass warm-up."""


def _batch(first: int, entities: int, rng: np.random.Generator) -> Batch:
    """Every entity reports once a minute, each at its own moment."""
    rows = np.arange(first, first + BATCH)
    numbers = pa.array(rows * 7_919 % entities).cast(pa.string())
    columns = {
        "host": pc.binary_join_element_wise("host-", numbers, ""),
        "v": rng.normal(size=BATCH),
    }
    return Batch.of(columns, rows * (60 / entities), first)


def measure(entities: int, keys: dict[str, Any]) -> tuple[float, float]:
    """Points a CPU second once past warm-up, and the process's peak MiB."""
    settings = monitor_settings(kind="series", value="v", entity="host", threshold="1/day", **keys)
    lane, rng = Lane("bench", settings), np.random.default_rng(0)
    warm = max(22 * entities, BATCH)
    spent, timed = 0.0, 0
    for first in range(0, max(ROUNDS * entities, warm + BATCH), BATCH):
        events, start = _batch(first, entities, rng), time.process_time()
        lane.process(events)
        if first >= warm:
            spent, timed = spent + time.process_time() - start, timed + BATCH
    return timed / spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def river_points_a_second(entities: int = 1_000) -> float:
    """A Gaussian scorer for each entity: River's moving z-score."""
    from river.anomaly import GaussianScorer

    models = {f"host-{number}": GaussianScorer(grace_period=20) for number in range(entities)}
    events = _batch(0, entities, np.random.default_rng(0))
    pairs = list(
        zip(events.column("host").strings(), events.column("v").numbers.tolist(), strict=True)
    )

    def work() -> None:
        for name, value in pairs:
            models[name].score_one(None, value)
            models[name].learn_one(None, value)

    return BATCH / cpu_seconds(work, repeats=2)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--entities", type=int, nargs="+", default=[1, 1_000, 1_000_000])
    rows: list[list[Any]] = []
    for entities in options.parse_args().entities:
        for name, keys in {
            "points": {},
            "points, zscore": {"detector": "zscore"},
            "sums per minute": {"every": "1m", "aggregate": "sum"},
        }.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                rows.append([name, entities, *pool.submit(measure, entities, keys).result()])
    rows.append(["River GaussianScorer", 1_000, river_points_a_second(), ""])
    print_table(["series of", "entities", "points a second", "peak MiB"], rows)


if __name__ == "__main__":
    main()
