"""Memory over a long stream whose entities keep turning over: event, series and graph monitors."""

import os
import time
from pathlib import Path

from benchmarks.harness import parser, print_table
from benchmarks.synthetic import numeric_blocks, numeric_fields
from stream.batch import Batch
from stream.engine import Engine
from stream.monitors.kinds import monitor_settings

MONITORS = {
    "odd": {"kind": "event", "fields": numeric_fields(3), "entity": "user"},
    "level": {"kind": "series", "value": "f0", "entity": "user", "max_entities": 100_000},
    "rings": {"kind": "graph", "from": "user", "to": "peer", "window": "5m"},
}


def resident_mib() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--events", type=int, default=100_000_000)
    count = options.parse_args().events
    engine = Engine({name: monitor_settings(**keys) for name, keys in MONITORS.items()})
    rows, seen, started = [], 0, time.process_time()
    for block in numeric_blocks(count, 3, users=10_000):
        times = block.pop("ts")
        engine.process(Batch.of(block, times, seen))
        seen += len(times)
        if seen >= count * (len(rows) + 1) // 10:
            counters = [lane.status()["counters"] for lane in engine.lanes.values()]
            evicted = sum(each.get("evicted_entities", 0) for each in counters)
            rows.append([seen, time.process_time() - started, resident_mib(), evicted])
    print_table(["events", "CPU seconds", "resident MiB", "entities evicted"], rows)


if __name__ == "__main__":
    main()
