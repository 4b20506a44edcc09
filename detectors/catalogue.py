"""Finds detectors by name, so that adding one means adding one file.

The class ``DeepSVDD`` lives in ``<family>/deep_svdd.py``: names match when case, underscores and
hyphens are ignored.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

FAMILIES = ("tabular", "series", "graph", "embedding")


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def names(family: str) -> list[str]:
    """The detectors of a family, as a configuration spells them."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent / family)])
    return [module.name for module in modules if not module.name.startswith("_")]


def find(family: str, name: str) -> Any | None:
    """The detector class of that name in a family, or None."""
    for candidate in names(family):
        if _folded(candidate) == _folded(name):
            module = importlib.import_module(f"detectors.{family}.{candidate}")
            for attribute, value in vars(module).items():
                if isinstance(value, type) and _folded(attribute) == _folded(name):
                    return value
    return None


def find_exported(name: str) -> Any | None:
    """The class spelled exactly so, in any family."""
    found = (find(family, name) for family in FAMILIES)
    return next((value for value in found if value and value.__name__ == name), None)
