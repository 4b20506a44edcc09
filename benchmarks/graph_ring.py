"""A ring planted among ordinary users of uci_messages, and the other alerts of that run."""

from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import csv

from benchmarks.harness import parser, print_table
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
WINDOWS = [("1d", "1d"), ("1d", "6h"), ("1d", "1h"), ("6h", "1h"), ("7d", "1d")]


def planted(data: Path, shape: str, seed: int) -> tuple[Batch, set[str], int]:
    """132 messages in three hours, among 12 users who had written a few times before."""
    table = csv.read_csv(data / "edges" / "uci_messages.csv.gz")
    time, source, target = (table[name].to_numpy() for name in ("ts", "src", "dst"))
    chance = np.random.default_rng(seed)
    start = int(np.quantile(time, chance.uniform(0.3, 0.95)))
    users, sent = np.unique(source[time < start], return_counts=True)
    ring = chance.choice(users[(sent >= 3) & (sent <= 30)], 12, replace=False)
    steps = np.repeat(np.arange(1, 12), 12) if shape == "clique" else 1
    members = np.tile(np.arange(12), 11)
    time = np.append(time, start + chance.integers(3 * HOUR, size=132))
    columns = {
        "src": np.append(source, ring[members]),
        "dst": np.append(target, ring[(members + steps) % 12]),
    }
    events = Batch.of(columns, time)[np.argsort(time, kind="stable")]
    return events, set(map(str, ring)), int(time.max() - time.min())


def incidents(events: Batch, **keys: Any) -> list[set[str]]:
    """The nodes that each incident names."""
    settings = monitor_settings(kind="graph", threshold="1/week", to="dst", **keys)
    lane = Lane("rings", settings)
    named: dict[str, set[str]] = {}
    for alert in lane.process(events).extend(lane.finish()).alerts:
        named.setdefault(alert["incident"], set()).update(alert["nodes"])
    return list(named.values())


def main() -> None:
    options = parser(__doc__, needs_data=True)
    options.add_argument("--detector", default="auto")
    options.add_argument("--device", default="auto")
    options.add_argument("--seeds", type=int, default=3)
    arguments = options.parse_args()
    keys = {"from": "src", "detector": arguments.detector, "device": arguments.device}
    rows = []
    for window, every in WINDOWS:
        for shape in ("clique", "cycle"):
            named, others = [], []
            for seed in range(arguments.seeds):
                events, ring, seconds = planted(arguments.data, shape, seed)
                found = incidents(events, window=window, every=every, **keys)
                named.append(max((len(nodes & ring) for nodes in found), default=0))
                others.append(sum(len(nodes & ring) < 3 for nodes in found) * WEEK / seconds)
            rows.append([window, every, shape, ", ".join(map(str, named)), max(others)])
    header = ["window", "every", "ring", "of 12 named in one incident", "other incidents a week"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
