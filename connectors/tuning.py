"""Settings of the whole process that a service runs faster with."""

import atexit
import ctypes
import gc
import platform
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MIB = 2**20


def tune_process() -> None:
    # A transaction passes between threads many times, and a busy lane delays each pass.
    sys.setswitchinterval(0.0005)
    # Walking all that torch has imported would stop every lane for 0.2 s.
    gc.freeze()
    atexit.register(gc.unfreeze)
    if platform.libc_ver()[0] == "glibc":
        # Or each fetch's buffers go back to the system, and are faulted in again page by page.
        for option, size in {_TRIM_THRESHOLD: 128, _TOP_PAD: 64, _MMAP_THRESHOLD: 32}.items():
            ctypes.CDLL(None).mallopt(option, size * _MIB)
