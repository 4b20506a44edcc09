"""How well the default event monitor ranks labelled anomalies, through `oddwatch scan`."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.harness import ODDWATCH, parser, print_table, run_command

WARM_UP, WINDOW, TRAINING_ROWS = 256, 4096, 400
SEMICOLONS = pyarrow.csv.ParseOptions(delimiter=";")


def scan(table: pa.Table, training: pa.Table | None = None, **keys) -> tuple[np.ndarray, int]:
    """Each row's surprise, and the number of incidents. Every column is a field."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        monitor = {"kind": "event", "fields": table.column_names, **keys}
        pyarrow.parquet.write_table(table, folder / "events.parquet")
        if training is not None:
            pyarrow.parquet.write_table(training, folder / "train.parquet")
            monitor["train"] = str(folder / "train.parquet")
        (folder / "config.yaml").write_text(json.dumps({"monitors": {"events": monitor}}))
        options = {"--config": "config.yaml", "--scores": "s.parquet", "--alerts": "alerts.jsonl"}
        arguments = [part for option, file in options.items() for part in (option, folder / file)]
        run_command([ODDWATCH, "scan", folder / "events.parquet", *arguments])
        scores = pyarrow.parquet.read_table(folder / "s.parquet")
        alerts = map(json.loads, (folder / "alerts.jsonl").read_text().splitlines())
        surprise = np.full(len(table), np.nan)
        surprise[scores["row"].to_numpy()] = scores["score"].to_numpy()
        return surprise, sum(alert["status"] == "firing" for alert in alerts)


def auroc(labels: np.ndarray, scores: np.ndarray) -> float:
    return float(roc_auc_score(labels[WARM_UP:], scores[WARM_UP:]))


def windowed_forest(rows: np.ndarray) -> np.ndarray:
    """Refitted on the last 4,096 rows at 256, 512 … 4,096 events, then every 4,096."""
    cuts = [
        cut for cut in (256, 512, 1024, 2048, *range(WINDOW, len(rows), WINDOW)) if cut < len(rows)
    ]
    scores = np.full(len(rows), np.nan)
    for start, end in zip(cuts, [*cuts[1:], len(rows)], strict=True):
        forest = IsolationForest(random_state=0).fit(rows[max(start - WINDOW, 0) : start])
        scores[start:end] = -forest.score_samples(rows[start:end])
    return scores


def tabular(data: Path) -> None:
    results = []
    for path in sorted(data.glob("tabular/*.csv.gz")):
        table = pyarrow.csv.read_csv(path)
        table = table.take(np.random.default_rng(0).permutation(len(table))[:20_000])
        labels, fields = table["label"].to_numpy(), table.drop_columns("label")
        forest = windowed_forest(np.column_stack([each.to_numpy() for each in fields.columns]))
        results.append(
            [path.name.split(".")[0], auroc(labels, scan(fields)[0]), auroc(labels, forest)]
        )
    means = np.mean([result[1:] for result in results], axis=0).tolist()
    print_table(["AUROC", "oddwatch", "windowed forest"], [*results, ["mean", *means]])


def events(data: Path) -> None:
    left_out = {"all fields": [], "no addresses": ["src", "dst"]}
    left_out["no addresses or ports"] = ["src", "dst", "src_port", "dst_port"]
    results = []
    for path in sorted(data.glob("events/*_rare.csv.gz")):
        table = pyarrow.csv.read_csv(path)
        results.append([path.name.split(".")[0]])
        for names in left_out.values():
            kept = [name for name in table.column_names if name not in ("ts", "label", *names)]
            results[-1].append(auroc(table["label"].to_numpy(), scan(table.select(kept))[0]))
    means = np.mean([result[1:] for result in results], axis=0).tolist()
    print_table(["AUROC", *left_out], [*results, ["mean", *means]])


def skab(data: Path) -> None:
    labels, surprises = [], []
    for path in sorted(data.glob("events/skab/[ov]*/*.csv")):
        table = pyarrow.csv.read_csv(path, parse_options=SEMICOLONS)
        sensors = table.drop_columns(["datetime", "anomaly", "changepoint"])
        surprises.append(scan(sensors[TRAINING_ROWS:], sensors[:TRAINING_ROWS], frozen=True)[0])
        labels.append(table["anomaly"].to_numpy()[TRAINING_ROWS:] > 0)
    label, surprise = np.concatenate(labels), np.concatenate(surprises)
    results = []
    for threshold in (1, 1.5, 2, 3, 4):
        flagged = surprise >= threshold
        f1 = 2 * np.sum(flagged & label) / (flagged.sum() + label.sum())
        results.append([threshold, float(f1), float(flagged[~label].mean())])
    print_table(["SKAB, surprise", "F1", "normal rows flagged"], results)


def skab_clean(data: Path) -> None:
    """Its rows are about a second apart, as rows without a time are."""
    (path,) = data.glob("events/skab/anomaly-free/*.csv")
    sensors = pyarrow.csv.read_csv(path, parse_options=SEMICOLONS).drop_columns("datetime")
    allowed = {"1/hour": 1 / 3600, "1/day": 1 / 86_400, "0.1%": 1e-3, "0.01%": 1e-4}
    results = [
        [threshold, rate * len(sensors), scan(sensors, threshold=threshold)[1]]
        for threshold, rate in allowed.items()
    ]
    print_table(["SKAB anomaly-free, threshold", "budget", "incidents"], results)


def main() -> None:
    parts = {part.__name__: part for part in (tabular, events, skab, skab_clean)}
    options = parser(__doc__, needs_data=True)
    options.add_argument("--only", choices=parts, help="run one part")
    chosen = options.parse_args()
    for name, part in parts.items():
        if chosen.only in (None, name):
            part(chosen.data)


if __name__ == "__main__":
    main()
