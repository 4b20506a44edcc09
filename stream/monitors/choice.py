"""Turns a monitor's `detector` setting into a detector."""

import importlib
from typing import Any

from detectors import catalogue
from stream.errors import InputError, suggestion
from stream.settings import DetectorChoice


def detector_class(choice: DetectorChoice, family: str, auto: str) -> Any:
    """A class of the family, the one named `auto` by default, or any class by its import path."""
    name = auto if choice.name.lower() == "auto" else choice.name
    if "." in name:
        module, _, attribute = name.rpartition(".")
        try:
            return getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"cannot load the detector {name!r}: {error}") from error
    found = catalogue.find(family, name)
    if found is None:
        known = catalogue.names(family)
        hint = suggestion(name, known) or f"; choose from {', '.join(known)}"
        raise InputError(f"there is no {family} detector named {name!r}{hint}")
    return found
