"""Reads the labelled texts, logs, images and clips for the embedding benchmarks."""

import csv
import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np

from detectors.arrays import Ints, Mask

TEXT_SETS = ("sms_spam", "ag_news", "email_spam", "movie_reviews")


def records(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) as lines:
        return list(map(json.loads, lines))


def labels_and_split(rows: list[dict[str, Any]]) -> tuple[Ints, Mask]:
    """Each row's label, and whether it is for training."""
    labels = np.array([int(row["label"]) for row in rows])
    return labels, np.array([row.get("split") == "train" for row in rows])


def media(folder: Path) -> tuple[list[str], Ints, Mask]:
    with (folder / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [str(folder / row["file"]) for row in rows], *labels_and_split(rows)
