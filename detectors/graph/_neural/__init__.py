"""What the detectors on torch share: sparse products, layers, a structure loss and a loop."""

import warnings

with warnings.catch_warnings():
    # On import it warns of its own use of torch.jit, about which users can do nothing.
    warnings.simplefilter("ignore", FutureWarning)
    import torch_geometric as geometric

__all__ = ["geometric"]
