"""``detector: midas`` on darpa_weeks1-5 through ``oddwatch scan``, start-up included."""

import tempfile
from pathlib import Path

import numpy as np
from pyarrow import csv, parquet
from sklearn.metrics import roc_auc_score

from benchmarks.harness import ODDWATCH, parser, print_table, run_command

CONFIG = "time: ts\nmonitors:\n  bursts: {kind: graph, from: src, to: dst, detector: midas}\n"


def main() -> None:
    edges = parser(__doc__, needs_data=True).parse_args().data / "edges" / "darpa_weeks1-5.csv.gz"
    labels = csv.read_csv(edges)["label"].to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        config, scores = Path(folder, "midas.yaml"), Path(folder, "scores.parquet")
        config.write_text(CONFIG)
        scan = [ODDWATCH, "scan", edges, "--config", config]
        run_command([*scan, "--scores", scores])
        table, usage = parquet.read_table(scores), run_command(scan)
    surprise = table["score"].to_numpy()
    scored = ~np.isnan(surprise)
    area = roc_auc_score(labels[table["row"].to_numpy()[scored]], surprise[scored])
    rate = len(labels) / usage.cpu_seconds
    print_table(["AUROC", "edges per CPU second", "MiB"], [[f"{area:.4f}", rate, usage.peak_mib]])


if __name__ == "__main__":
    main()
