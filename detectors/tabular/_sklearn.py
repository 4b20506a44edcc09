"""Detectors that leave the fit to a scikit-learn estimator."""

from typing import Any, ClassVar

from detectors import checks
from detectors.inductive import InductiveDetector


class SklearnDetector(InductiveDetector):
    """As in PyOD, the estimator is `detector_`, and its results read as the detector's own."""

    detector_: Any
    borrowed: ClassVar[tuple[str, ...]] = ()

    def __getattr__(self, name: str) -> Any:
        if name in self.borrowed and "detector_" in vars(self):
            return getattr(self.detector_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _estimator(self, kind: Any, **overrides: Any) -> Any:
        """An estimator with the parameters that it has in common with this detector."""
        accepted = kind().get_params()
        params = {name: value for name, value in self.get_params().items() if name in accepted}
        if "random_state" in params:
            params["random_state"] = checks.seed_of(params["random_state"])
        return kind(**params | overrides)
