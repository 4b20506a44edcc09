"""Flags the loneliest 1% of a blob, and draws them: python examples/distance_degree.py [PNG]"""

import sys

from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

from detectors import DistanceDegree

points, _ = make_blobs(350, centers=1, cluster_std=0.4, random_state=42)
detector = DistanceDegree(radius=0.5, contamination=0.01).fit(points)
flagged = detector.labels_ == 1

figure = Figure(figsize=(6, 4.5), layout="constrained")
axes = figure.subplots()
dots = axes.scatter(*points.T, c=detector.degrees_, s=18, cmap="viridis")
axes.scatter(*points[flagged].T, s=160, facecolors="none", edgecolors="crimson", label="flagged")
axes.set(title="The lowest 1% by degree", aspect="equal")
axes.legend(loc="lower right")
figure.colorbar(dots, label="other points within 0.5")
path = sys.argv[1] if len(sys.argv) > 1 else "distance_degree.png"
figure.savefig(path, dpi=90)
print(
    f"{flagged.sum()} points flagged, of degrees {detector.degrees_[flagged].tolist()}; see {path}"
)
