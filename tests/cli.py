"""Runs the ``oddwatch`` command, and makes small files for it."""

import json
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from connectors.cli.main import main

ODDWATCH = str(Path(sys.executable).with_name("oddwatch"))
START = 1_700_000_000


@dataclass
class Result:
    status: int
    out: str
    err: str


def call(capsys, *arguments):
    """In this process, which spares each test the start-up."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["oddwatch", *map(str, arguments)])
        patch.setattr(signal, "signal", lambda *_: None)
        main()
    return Result(ended.value.code, *capsys.readouterr())


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([ODDWATCH, *map(str, arguments)], **{**pipes, **options})


def purchases(count=3000, planted=(2000,), first=0, **changes):
    rng = np.random.default_rng(first)
    rows = [
        {
            "ts": START + 10 * row,
            "order_id": f"o{row}",
            "user": f"u{rng.integers(50)}",
            "amount": round(float(rng.lognormal(3, 0.4)), 2),
            "items": int(rng.integers(1, 6)),
            "country": str(rng.choice(["DE", "FR", "GB"])),
            "label": 0,
        }
        for row in range(first, first + count)
    ]
    for row in planted:
        rows[row - first] |= {"amount": 94_000.0, "country": "KP", "label": 1, **changes}
    return rows


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def read_lines(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]
