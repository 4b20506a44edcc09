"""`oddwatch scan` beside River on one file of JSON events; its memory; and start-up times."""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ODDWATCH, parser, print_table, run_command
from benchmarks.synthetic import numeric_blocks, numeric_fields, write

WIDTH = 10


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--events", type=int, default=2_000_000)
    count = options.parse_args().events
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        config = folder / "monitors.yaml"
        monitor = {"kind": "event", "fields": numeric_fields(WIDTH)}
        config.write_text(json.dumps({"time": "ts", "monitors": {"odd": monitor}}))
        small = write(folder / "small.csv", numeric_blocks(1_000, WIDTH))
        events = write(folder / "events.jsonl", numeric_blocks(count, WIDTH))
        longer = write(folder / "longer.jsonl", numeric_blocks(10 * count, WIDTH))
        scan = [ODDWATCH, "scan", "--config", config]
        run_command([*scan, small])  # Compiles the kernels, if this is the first run.
        runs = [
            ("River", count, [sys.executable, "-m", "benchmarks.river_peer", events], 1),
            ("scan", count, [*scan, events], 3),
            ("scan, no options", count, [ODDWATCH, "scan", events], 3),
            ("scan, ten times as long", 10 * count, [*scan, longer], 1),
            ("scan of a small CSV, no options", 1_000, [ODDWATCH, "scan", small], 5),
            ("--help", 0, [ODDWATCH, "--help"], 5),
        ]
        rows, peer = [], 0.0
        for name, length, command, repeats in runs:
            best = min((run_command(command) for _ in range(repeats)), key=lambda u: u.wall_seconds)
            rate = length / best.wall_seconds
            peer = peer or rate
            speed = [rate, rate / peer] if length >= count else ["", ""]
            rows.append([name, length, best.wall_seconds, *speed, best.peak_mib])
    print_table(["run", "events", "seconds", "events a second", "× River", "peak MiB"], rows)


if __name__ == "__main__":
    main()
