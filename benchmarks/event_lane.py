"""CPU time of a whole event lane, beside River."""

import numpy as np
from river import anomaly, preprocessing

from benchmarks.harness import cpu_seconds, parser, print_table
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings

RIVER_EVENTS = 10_000


def make_events(count: int, numbers: int, categories: int = 0, entities: int = 0) -> Batch:
    rng = np.random.default_rng(0)
    words = np.array([f"v{number}" for number in range(max(entities, 20))])
    columns = {f"n{at}": rng.normal(size=count) for at in range(numbers)}
    columns |= {f"c{at}": words[rng.zipf(2, count) % 20] for at in range(categories)}
    if entities:
        columns["user"] = words[rng.integers(entities, size=count)]
    return Batch.of(columns, time=np.arange(count) / 1000)


def lane_microseconds(events: Batch, batch_size: int) -> float:
    """From a new lane, so that warm-up and refits count."""
    fields = [name for name in events.columns if name != "user"]
    entity = [name for name in events.columns if name == "user"]
    settings = monitor_settings(kind="event", fields=fields, entity=entity)

    def run(count: int) -> None:
        lane = Lane("bench", settings)
        for start in range(0, count, batch_size):
            lane.process(events[start : start + batch_size])

    run(1000)
    return cpu_seconds(lambda: run(len(events)), repeats=2) / len(events) * 1e6


def river_microseconds(width: int) -> float:
    rows = np.random.default_rng(0).normal(size=(RIVER_EVENTS, width))
    records = [dict(enumerate(row)) for row in rows.tolist()]
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)

    def run() -> None:
        for record in records:
            model.score_one(record)
            model.learn_one(record)

    return cpu_seconds(run) / RIVER_EVENTS * 1e6


def lanes() -> None:
    river = {width: river_microseconds(width) for width in (10, 300)}
    cases = [
        ("10 numbers", (2_000_000, 10), 16_384, 10),
        ("10 numbers", (1_000_000, 10), 1000, 10),
        ("10 numbers", (5000, 10), 1, 10),
        ("7 numbers, 3 categories", (1_000_000, 7, 3), 16_384, 10),
        ("the same, 10,000 entities", (1_000_000, 7, 3, 10_000), 16_384, 10),
        ("300 numbers", (100_000, 300), 4096, 300),
    ]
    results = []
    for name, shape, batch_size, width in cases:
        ours = lane_microseconds(make_events(*shape), batch_size)
        results.append([name, shape[0], batch_size, ours, river[width], river[width] / ours])
    print_table(["fields", "events", "batch", "µs an event", "River", "speed-up"], results)


if __name__ == "__main__":
    parser(__doc__).parse_args()
    lanes()
