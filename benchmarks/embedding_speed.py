"""Texts, clips and images a second beside PyOD's EmbeddingOD, and log lines through `scan`.

Seconds are CPU time. Where there is a GPU both libraries take it, and they are wall time.
"""

import json
import random
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.embedding_data import TEXT_SETS, media, records
from benchmarks.harness import ODDWATCH, parser, print_table, run_command
from detectors import EmbeddingOD

_TRAINING = 32
_ROUNDS = 3


def _rate(detector: Any, items: Sequence[Any], alone: bool) -> float:
    import torch  # Not at the top: `logs` would count its memory as the scan's.

    batches = [[item] for item in items] if alone else [items]
    clock = time.perf_counter if torch.cuda.is_available() else time.process_time
    start = clock()
    for each in batches:
        detector.decision_function(each)
    return len(items) / (clock() - start)


def compare(name: str, preset: str, items: Sequence[Any], training: int = _TRAINING) -> list[Any]:
    """Each detector scores the same unseen items, with KNN behind the same encoder.

    They take turns, and the best round of each counts.
    """
    from pyod.models.embedding import EmbeddingOD as PyodEmbeddingOD

    pair = [
        getattr(kind, preset)("fast", detector="KNN") for kind in (EmbeddingOD, PyodEmbeddingOD)
    ]
    for detector in pair:
        detector.fit(items[:training]).decision_function(items[:1])
    row: list[Any] = [name]
    for alone, scored in ((False, items[training:]), (True, items[training:][::4])):
        rounds = [[_rate(detector, scored, alone) for detector in pair] for _ in range(_ROUNDS)]
        ours, theirs = map(max, zip(*rounds, strict=True))
        row += [ours, theirs, ours / theirs]
    return row


def texts(data: Path, count: int) -> list[list[Any]]:
    rows = []
    for name in TEXT_SETS:
        sample = [record["text"] for record in records(data / "text" / f"{name}.jsonl.gz")]
        share = count // 4 if name == "email_spam" else count
        rows.append(compare(name, "for_text", sample[: _TRAINING + share]))
    return rows


def audio(data: Path, count: int) -> list[list[Any]]:
    paths = media(data / "audio" / "spoken_digits")[0]
    return [compare("spoken_digits", "for_audio", paths[: _TRAINING + count])]


def images(data: Path, count: int) -> list[list[Any]]:
    from PIL import Image

    paths = media(data / "images" / "solar_cells")[0][: 8 + count // 16]
    return [compare("solar_cells", "for_image", [Image.open(p).convert("RGB") for p in paths], 8)]


def logs(data: Path, lines: int) -> None:
    """Both logs over and over, with every run of digits drawn afresh. Start-up is included."""
    rng = random.Random(0)
    rows = []
    for name in ("bgl", "thunderbird"):
        forms = [
            re.sub(r"\d+", "%d", record["text"].replace("%", "%%"))
            for record in records(data / "logs" / f"{name}.jsonl.gz")
        ]
        gaps = [form.replace("%%", "").count("%d") for form in forms]
        numbers = tuple(rng.randrange(10 ** rng.randint(1, 5)) for _ in range(100_000))
        with tempfile.TemporaryDirectory() as folder:
            events, config = Path(folder, "lines.jsonl"), Path(folder, "monitors.yaml")
            config.write_text("time: ts\nmonitors: {lines: {kind: embedding, text: text}}\n")
            with events.open("w") as file:
                for row in range(lines):
                    at, start = row % len(forms), rng.randrange(99_000)
                    text = forms[at] % numbers[start : start + gaps[at]]
                    print(json.dumps({"ts": 1.8e9 + row / 100, "text": text}), file=file)
            usage = run_command([ODDWATCH, "scan", events, "--config", config])
        rows.append([name, lines, lines / usage.cpu_seconds, usage.peak_mib])
    print_table(["log", "lines", "lines a CPU second", "peak MiB"], rows)


def main() -> None:
    parts: dict[str, Callable[[Path, int], Any]] = {"text": texts, "audio": audio, "images": images}
    options = parser(__doc__, needs_data=True)
    options.add_argument("--only", nargs="+", choices=[*parts, "logs"], default=[*parts, "logs"])
    options.add_argument("--items", type=int, default=256)
    options.add_argument("--lines", type=int, default=1_000_000)
    chosen = options.parse_args()
    if "logs" in chosen.only:
        logs(chosen.data, chosen.lines)
    asked = [measure for name, measure in parts.items() if name in chosen.only]
    if rows := [row for measure in asked for row in measure(chosen.data, chosen.items)]:
        print_table(["a second", "batched", "PyOD", "ratio", "singly", "PyOD", "ratio"], rows)


if __name__ == "__main__":
    main()
