"""The tabular detectors beside PyOD's: time to fit and to score, and with --data, AUROC."""

import importlib
import inspect
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import cpu_seconds, parser, print_table
from detectors import catalogue
from detectors.arrays import Floats

WITH_A_PEER = ["iforest", "knn", "lof", "lunar", "hbos", "ecod", "mcd", "pca", "gmm", "ocsvm"]
WITH_A_PEER += ["hdbscan", "auto_encoder", "deep_svdd"]
ALONE = ["auto_tabular", "zscore", "iqr", "svdd", "kmeans", "ensemble", "suod"]
ACCURACY_ROWS = 2000


def contenders(name: str, width: int) -> list[Any]:
    """Ours, then PyOD's if it has one, both with default settings."""
    kinds: list[Any] = [catalogue.find("tabular", name)]
    if name in WITH_A_PEER:
        kinds.append(getattr(importlib.import_module(f"pyod.models.{name}"), kinds[0].__name__))
    common = {"random_state": 0, "verbose": 0, "n_features": width}
    return [
        kind(**{key: common[key] for key in common.keys() & inspect.signature(kind).parameters})
        for kind in kinds
    ]


def seconds_per_call(call: Any) -> float:
    """Quick calls are timed in loops of about 20 ms."""
    first = cpu_seconds(call)
    if first > 0.5:
        return first
    loops = max(1, int(0.02 / max(first, 1e-5)))
    return cpu_seconds(lambda: [call() for _ in range(loops)], repeats=3) / loops


def milliseconds(detector: Any, training: Floats, fresh: Floats) -> list[float]:
    """To score 1,000 rows, to score one, and to fit."""
    detector.fit(training[:64, :]).decision_function(fresh[:2])  # Imports and compiles.
    fit = seconds_per_call(partial(detector.fit, training))
    scoring = [seconds_per_call(partial(detector.decision_function, r)) for r in (fresh, fresh[:1])]
    return [1000 * seconds for seconds in (*scoring, fit)]


def speed(names: list[str], count: int, width: int) -> None:
    random = np.random.default_rng(0)
    training, fresh = random.normal(size=(count, width)), random.normal(size=(1000, width))
    table = []
    for name in names:
        ours, *peer = (milliseconds(one, training, fresh) for one in contenders(name, width))
        cells: list[Any] = [name]
        for measure, own in enumerate(ours):
            cells += [own, peer[0][measure] / own if peer else ""]
        table.append(cells)
    print(f"Fitted on {count:,} rows of {width} features; CPU milliseconds.\n")
    header = ["1,000 rows", "× PyOD", "one row", "× PyOD", "fit", "× PyOD"]
    print_table(["detector", *header], table)


def split(path: Path) -> tuple[Floats, Floats, Floats]:
    """Standardised, polluted training rows; other rows to score; and their labels."""
    data = np.random.default_rng(0).permutation(np.loadtxt(path, delimiter=",", skiprows=1))
    cut = min(len(data) // 2, ACCURACY_ROWS)
    rows = StandardScaler().fit(data[:cut, :-1]).transform(data[:, :-1])
    return rows[:cut], rows[cut : cut + 20_000], data[cut : cut + 20_000, -1]


def accuracy(names: list[str], folder: Path) -> None:
    sets = [split(path) for path in sorted(folder.glob("*.csv.gz"))]
    if not sets:
        raise SystemExit(f"there are no .csv.gz files in {folder}")
    table = []
    for name in names:
        areas = np.array(
            [
                [
                    roc_auc_score(labels, one.fit(training).decision_function(fresh))
                    for one in contenders(name, training.shape[1])
                ]
                for training, fresh, labels in sets
            ]
        )
        ours, *peer = areas.mean(axis=0)
        table.append([name, ours, areas[:, 0].min(), *(peer or [""])])
    print_table(["detector", "mean AUROC", "worst set", "PyOD's mean"], table)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", default=WITH_A_PEER + ALONE, metavar="DETECTOR")
    options.add_argument("--rows", type=int, default=4096, help="training rows, for timing")
    options.add_argument("--features", type=int, default=10, help="for timing")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    if arguments.data:
        accuracy(arguments.only, arguments.data / "tabular")
    else:
        speed(arguments.only, arguments.rows, arguments.features)


if __name__ == "__main__":
    main()
