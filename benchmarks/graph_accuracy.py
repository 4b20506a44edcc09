"""AUROC of graph detectors on the labelled graphs."""

import numpy as np
from sklearn.metrics import roc_auc_score

import detectors
from benchmarks.harness import parser, print_table


def main() -> None:
    options = parser(__doc__, needs_data=True)
    options.add_argument("names", nargs="*", default=["AutoGraph", "SCAN"], help="detectors")
    options.add_argument("--device", default="auto")
    arguments = options.parse_args()
    files = sorted((arguments.data / "graphs").glob("*.npz"))
    rows = []
    for name in arguments.names:
        detector = getattr(detectors, name)(random_state=0)
        if "device" in detector.get_params():
            detector.set_params(device=arguments.device)
        areas = []
        for graph in map(np.load, files):
            detector.fit(graph["x"], edge_index=graph["edge_index"])
            areas.append(roc_auc_score(graph["y"] > 0, detector.decision_scores_))
        rows.append([name, *areas, float(np.mean(areas))])
    print_table(["detector", *(file.stem for file in files), "mean"], rows)


if __name__ == "__main__":
    main()
