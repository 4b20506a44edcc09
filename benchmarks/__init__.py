"""Run one with ``python -m benchmarks.NAME``. Each is pinned to one thread before NumPy loads."""

import os

for _library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")
