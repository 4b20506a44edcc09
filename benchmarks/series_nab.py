"""The Numenta Anomaly Benchmark's standard profile, scored from firing alerts."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks.harness import parser, print_table
from detectors.arrays import Floats, Ints
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings

THRESHOLDS = [2.6, 2.7, 2.8, 2.9, 3.0, 3.1, 3.2, 3.3, 3.5, 4.0, 6.0]
FALSE_ALERT_COST = 0.11


@dataclass(frozen=True)
class Labelled:
    """`windows` holds the first and last row of each labelled anomaly."""

    name: str
    seconds: Ints
    values: Floats
    windows: list[tuple[int, int]]

    @property
    def folder(self) -> str:
        return self.name.split("/")[0]


def load(nab: Path) -> list[Labelled]:
    labels = json.loads((nab / "labels" / "combined_windows.json").read_text())
    found = []
    for path in sorted((nab / "data").glob("*/*.csv")):
        name, table = f"{path.parent.name}/{path.name}", pyarrow.csv.read_csv(path)
        seconds = table["timestamp"].to_numpy().astype("datetime64[s]").astype(np.int64)
        order = np.argsort(seconds, kind="stable")
        edges = np.array(labels[name], "datetime64[us]").astype("datetime64[s]").astype(np.int64)
        windows = [(first, last) for first, last in np.searchsorted(seconds[order], edges).tolist()]
        values = table["value"].to_numpy().astype(np.float64)
        found.append(Labelled(name, seconds[order], values[order], windows))
    return found


def _worth(position: float) -> float:
    """From 1 early in a window, through 0 at its end, to −1 long after it."""
    return -1.0 if position >= 3 else -float(np.tanh(2.5 * position))


def earned(series: Labelled, rows: list[int]) -> float:
    """What alerts at these rows earn above silence: up to 2 for each window."""
    probation = min(int(0.15 * len(series.values)), 750)
    best, penalty = dict.fromkeys(series.windows, -1.0), 0.0
    for row in (row for row in rows if row >= probation):
        first, last = window = max((w for w in series.windows if w[0] <= row), default=(0, -1))
        if row <= last:
            early = _worth((row - last - 1) / (last - first + 1)) / _worth(-1)
            best[window] = max(best[window], early)
        else:
            penalty += _worth((row - last) / (last - first)) if window in best else -1
    return sum(best.values()) + len(best) + FALSE_ALERT_COST * penalty


def alert_rows(series: Labelled, threshold: float, detector: str, skipped: int = 0) -> list[int]:
    settings = monitor_settings(
        kind="series", value="value", threshold=threshold, detector=detector
    )
    lane = Lane("nab", settings)
    output = lane.process(Batch.of({"value": series.values[skipped:]}, series.seconds[skipped:]))
    firing = (a for a in output.extend(lane.finish()).alerts if a["status"] == "firing")
    times = np.array([alert["time"].removesuffix("Z") for alert in firing], "datetime64[us]")
    # An alert on silence has no row of its own, and counts at the next one.
    return np.searchsorted(series.seconds, times.astype(np.int64) / 1e6).tolist()


def summarise(corpus: list[Labelled], points: Floats) -> tuple[int, float, float]:
    """From points by threshold and file: the best threshold, its score, and the held-out score."""
    folders = np.array([series.folder for series in corpus])
    perfect = 2 * sum(len(series.windows) for series in corpus) / 100
    held_out = sum(
        points[points[:, folders != folder].sum(axis=1).argmax(), folders == folder].sum()
        for folder in set(folders)
    )
    best = int(points.sum(axis=1).argmax())
    return best, points[best].sum() / perfect, held_out / perfect


def main() -> None:
    options = parser(__doc__, needs_data=True)
    options.add_argument("--detectors", nargs="+", default=["auto"])
    chosen = options.parse_args()
    corpus, rows = load(chosen.data / "nab"), []
    # A later start shows how much of the score is luck.
    for detector, skipped in itertools.product(chosen.detectors, (0, 25, 50, 100)):
        points = [
            [earned(s, alert_rows(s, limit, detector, skipped)) for s in corpus]
            for limit in THRESHOLDS
        ]
        best, score, held_out = summarise(corpus, np.array(points))
        rows.append([f"{detector}, from row {skipped}", THRESHOLDS[best], score, held_out])
    published = json.loads((chosen.data / "nab/results/these_files_results.json").read_text())
    for name in ("ARTime", "numenta", "contextOSE", "randomCutForest"):
        rows.append([f"{name}, published", "", published[name]["standard"], ""])
    print_table(["detector", "threshold", "standard profile", "cross-validated by folder"], rows)


if __name__ == "__main__":
    main()
