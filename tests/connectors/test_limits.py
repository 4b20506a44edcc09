"""Input past a limit is refused by name, within a cap on memory and CPU time."""

import gzip
import subprocess
import sys

import pytest

from tests.cli import ODDWATCH, as_lines, call, purchases

MAX_MIB = 800
# A small parent, because a child's peak memory starts from that of the process it forked from.
CAPPED = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
GOOD = as_lines(purchases(300, planted=())).encode()
MEBIBYTE = gzip.compress(b"a" * 2**20)
HOSTILE = {
    "larger than 32 MiB": lambda: gzip.compress(GOOD + b'{"amount": "') + MEBIBYTE * 1500,
    "nests deeper than 256": lambda: GOOD + b'{"amount": ' + b"[" * 20_000_000,
    "more than 10,000 columns": lambda: b"a," * 10_000_000 + b"a\n",
    "more than 1,000 fields": lambda: as_lines([dict.fromkeys(range(500_000), 1)]).encode(),
    "one JSON array of over 32 MiB": lambda: gzip.compress(b'[\n{"a": "') + MEBIBYTE * 1500,
}


@pytest.mark.parametrize("refusal", HOSTILE)
def test_refused_quickly_and_clearly(refusal, tmp_path, capsys):
    path = tmp_path / "events"
    path.write_bytes(GOOD)
    call(capsys, "scan", path)  # So that compiling kernels does not count.
    path.write_bytes(HOSTILE[refusal]())
    command = [sys.executable, "-c", CAPPED, ODDWATCH, "scan", path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    status, peak_kib = map(int, result.stdout.split())
    assert status in (0, 2) and refusal in result.stderr and "Traceback" not in result.stderr
    assert peak_kib < MAX_MIB * 1024
