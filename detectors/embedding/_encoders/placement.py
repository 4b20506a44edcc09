"""Chooses between the CPU and a GPU, without importing torch where there can be no GPU."""

import ctypes
import sys
from typing import Any


def _has_gpu_driver() -> bool:
    for library in ("libcuda.so.1", "nvcuda.dll", "libamdhip64.so"):
        try:
            ctypes.CDLL(library)
        except OSError:
            continue
        return True
    return False


def accelerator(device: Any) -> Any | None:
    """The torch device that is meant, or None for the CPU."""
    is_auto = device is None or device == "auto"
    if device == "cpu" or (is_auto and "torch" not in sys.modules and not _has_gpu_driver()):
        return None
    from detectors.devices import resolve_device

    resolved = resolve_device(device)
    return None if resolved.type == "cpu" else resolved


def placed(model: Any, device: Any | None) -> Any:
    """A torch model, ready to encode: in half precision on a GPU."""
    return (model.float() if device is None else model.to(device).half()).eval()
