"""False alerts of series monitors against their budget, and planted anomalies found."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
from scipy.signal import lfilter

from benchmarks import series_nab
from benchmarks.harness import parser, print_table
from detectors.arrays import Floats, Ints
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from stream.threshold import Threshold
from stream.units import SECOND

Series = tuple[Ints, Floats]


def autoregressive(length: int, memory: float, rng: np.random.Generator) -> Floats:
    return 100 + lfilter([1], [1, -memory], rng.normal(size=length))


def firing(series: Series, threshold: Any, detector: str) -> list[dict[str, Any]]:
    settings = monitor_settings(kind="series", value="v", threshold=threshold, detector=detector)
    lane = Lane("bench", settings)
    output = lane.process(Batch.of({"v": series[1]}, series[0])).extend(lane.finish())
    return [alert for alert in output.alerts if alert["status"] == "firing"]


def clean_sets(data: Path | None) -> Iterator[tuple[str, list[Series], list[str]]]:
    """Each set's name, series and budgets."""
    rng, seconds = np.random.default_rng(7), np.arange(14 * 1440) * 60
    length, cycle = len(seconds), 20 * np.sin(seconds * 2 * np.pi / 86_400)
    makers = {
        "white noise": lambda: autoregressive(length, 0, rng),
        "AR(1), 0.9": lambda: autoregressive(length, 0.9, rng),
        "AR(1), 0.99": lambda: autoregressive(length, 0.99, rng),
        "random walk": lambda: autoregressive(length, 1, rng),
        "daily cycle and AR(1), 0.9": lambda: cycle + autoregressive(length, 0.9, rng),
        "log-normal": lambda: rng.lognormal(size=length),
        "Student's t, 3 degrees": lambda: rng.standard_t(3, length),
    }
    for name, make in makers.items():
        yield name, [(seconds, make()) for _ in range(10)], ["1/day", "1/week"]
    if data:
        quiet = [s for s in series_nab.load(data / "nab") if s.folder == "artificialNoAnomaly"]
        yield "NAB artificialNoAnomaly", [(s.seconds, s.values) for s in quiet], ["1/day", "1/week"]
        (path,) = (data / "events/skab/anomaly-free").glob("*.csv*")
        table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter=";"))
        times = table["datetime"].to_numpy().astype("datetime64[s]").astype(np.int64)
        sensors = [(times, column.to_numpy()) for column in table.columns[1:]]
        yield "SKAB anomaly-free, 8 sensors", sensors, ["6/hour", "1/hour", "1/day"]


def planted(history: int, threshold: Any, detector: str) -> int:
    """Of 100 streams of white noise, those that alert on one point 8 standard deviations out."""
    found, seconds = 0, np.arange(history + 1) * 60
    for seed in range(100):
        values = autoregressive(history + 1, 0, np.random.default_rng(seed))
        values[-1] += 8 * (-1) ** seed
        alerts = firing((seconds, values), threshold, detector)
        last = np.datetime64(int(seconds[-1]) * SECOND, "us").astype("datetime64[s]")
        found += any(alert["time"] == f"{last}Z" for alert in alerts)
    return found


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--detector", default="auto")
    chosen, rows = options.parse_args(), []
    for name, group, budgets in clean_sets(chosen.data):
        span = sum(int(seconds[-1] - seconds[0]) for seconds, _ in group)
        for budget in budgets:
            allowed = span * (Threshold.parse(budget).alerts_per_second or 0)
            raised = sum(len(firing(series, budget, chosen.detector)) for series in group)
            rows.append([name, budget, allowed, raised, raised / allowed])
    print_table(["clean data", "budget", "allowed", "raised", "ratio"], rows)
    thresholds = ["1/day", "0.01%", 6]
    rows = [
        [history, *(planted(history, threshold, chosen.detector) for threshold in thresholds)]
        for history in (100, 300, 1_000, 3_000)
    ]
    print_table(["points of history", *(f"found at {each}" for each in thresholds)], rows)


if __name__ == "__main__":
    main()
