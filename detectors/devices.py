"""Chooses where torch computes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def resolve_device(name: "str | torch.device | None" = "auto") -> "torch.device":
    """``auto`` is CUDA when present, else the CPU. A device that is named must exist.

    >>> resolve_device("cpu")
    device(type='cpu')
    """
    import torch

    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N, got {name!r}") from error
    if device.type == "cpu":
        return device
    backend = getattr(torch, device.type, None)
    present = backend.device_count() if hasattr(backend, "device_count") else 0  # type: ignore[union-attr]
    if (device.index or 0) >= present:
        raise ValueError(
            f"device {name!r} is not available: torch sees {present} {device.type} device(s); "
            "use auto or cpu"
        )
    return device
