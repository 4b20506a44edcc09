"""AUROC on labelled texts, logs, clips and images: fitted, streamed, and beside PyOD."""

import shelve
import tempfile
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.embedding_data import TEXT_SETS, labels_and_split, media, records
from benchmarks.harness import parser, print_table
from detectors import AutoText, EmbeddingOD
from detectors.arrays import Floats, Ints, Mask
from detectors.embedding import SentenceTransformerEncoder
from detectors.embedding._encoders.resolve import resolve_encoder
from stream.batch import Batch
from tests.replay import firing, replay, surprises


def fitted_auroc(detector: Any, items: list[Any], labels: Ints, training: Mask) -> float:
    train, test = ([items[at] for at in np.flatnonzero(part)] for part in (training, ~training))
    return roc_auc_score(labels[~training], detector.fit(train).decision_function(test))


def streamed_auroc(output: Any, labels: Ints) -> float:
    """Over every event after the warm-up."""
    scores = surprises(output)
    scored = ~np.isnan(scores)
    return roc_auc_score(labels[scored], scores[scored])


def remembering(vectors: MutableMapping[str, Floats]) -> Any:
    """Makes every text encoder look in `vectors` first. A text's vector depends on it alone."""
    encode = SentenceTransformerEncoder.encode

    def recall(encoder: Any, texts: list[str], *arguments: Any, **options: Any) -> Floats:
        keys = [f"{encoder.quantize} {text}" for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}:
            vectors.update(zip(new, encode(encoder, list(new.values())), strict=True))
        return np.array([vectors[key] for key in keys])

    return patch.object(SentenceTransformerEncoder, "encode", recall)


def texts(data: Path) -> None:
    rows = []
    for name in TEXT_SETS:
        found = records(data / "text" / f"{name}.jsonl.gz")
        items, (labels, training) = [each["text"] for each in found], labels_and_split(found)
        detectors = AutoText(), EmbeddingOD("all-MiniLM-L6-v2", random_state=0)
        fitted = [fitted_auroc(detector, items, labels, training) for detector in detectors]
        order = np.random.default_rng(0).permutation(len(items))
        events = Batch.of({"text": [items[at] for at in order]})
        output = replay({"kind": "embedding", "text": "text"}, events)
        rows.append([name, fitted[0], streamed_auroc(output, labels[order]), fitted[1]])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    print_table(["texts", "AutoText", "streamed", "EmbeddingOD, LUNAR"], rows)


def precision(data: Path, names: list[str]) -> None:
    """What 8-bit integers cost. In 32-bit floats the vectors are sentence-transformers' own."""
    rows = []
    for name in names:
        found = records(data / "text" / f"{name}.jsonl.gz")
        split = [each["text"] for each in found], *labels_and_split(found)
        encoders = [SentenceTransformerEncoder(quantize=quantize) for quantize in (True, False)]
        aurocs = [fitted_auroc(EmbeddingOD(encoder, "KNN"), *split) for encoder in encoders]
        rows.append([name, *(f"{auroc:.4f}" for auroc in aurocs)])
    print_table(["KNN on", "int8", "float32"], rows)


def logs(data: Path) -> None:
    rows = []
    for name in ("bgl", "thunderbird"):
        found = records(data / "logs" / f"{name}.jsonl.gz")
        events = Batch.of(
            {"text": [each["text"] for each in found]}, [each["ts"] for each in found]
        )
        labels = labels_and_split(found)[0]
        keys = {"kind": "embedding", "text": "text"}
        strict, loose = (replay({**keys, "threshold": share}, events) for share in ("0.1%", "1%"))
        auroc = streamed_auroc(strict, labels) if labels.any() else "no anomalies"
        rows.append([name, auroc, len(firing(strict)), len(firing(loose))])
    print_table(["log", "AUROC", "incidents at 0.1%", "at 1%"], rows)


def recordings(data: Path, medium: str) -> None:
    """The presets' detectors. Both libraries get our vectors, which the tests hold to PyOD's."""
    from pyod.models.embedding import EmbeddingOD as PyodEmbeddingOD

    folder, encoder, detectors = {
        "audio": ("audio/spoken_digits", "audio-mfcc", ("IForest", "KNN", "LUNAR")),
        "images": ("images/solar_cells", "dinov2-small", ("KNN", "LOF")),
    }[medium]
    paths, labels, training = media(data / folder)
    vectors = list(resolve_encoder(encoder).encode(paths))
    rows = []
    for detector in detectors:
        seeds = range({"IForest": 40, "LUNAR": 5}.get(detector, 1))
        row: list[Any] = [detector]
        for kind in (EmbeddingOD, PyodEmbeddingOD):
            seeded = (kind(np.array, detector, random_state=seed) for seed in seeds)
            row.append(np.mean([fitted_auroc(each, vectors, labels, training) for each in seeded]))
        rows.append(row)
    print_table([folder, "oddwatch", "PyOD"], rows)


def main() -> None:
    parts = ["text", "precision", "logs", "audio", "images"]
    options = parser(__doc__, needs_data=True)
    options.add_argument("--only", nargs="+", choices=parts, default=parts)
    options.add_argument("--precision-sets", nargs="+", choices=TEXT_SETS, default=TEXT_SETS)
    options.add_argument("--cache", type=Path, help="keeps the texts' vectors between runs")
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cache = str(chosen.cache or Path(folder, "vectors"))
        with shelve.open(cache) as vectors, remembering(vectors):
            for part in chosen.only:
                if part == "precision":
                    precision(chosen.data, chosen.precision_sets)
                elif part in ("text", "logs"):
                    (texts if part == "text" else logs)(chosen.data)
                else:
                    recordings(chosen.data, part)


if __name__ == "__main__":
    main()
