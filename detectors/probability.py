"""Reads scores as probabilities, against the scores of the training rows."""

import numpy as np

from detectors.arrays import Floats, Mask
from detectors.checks import one_of


def outlier_probability(scores: Floats, training: Floats, method: str) -> Floats:
    """Two columns: the probability of being normal, then of being an outlier.

    ``linear`` maps the training range to [0, 1]. ``unify`` is the error function of the
    standardised score (Kriegel et al., 2011). Neither is calibrated.

    >>> outlier_probability(np.array([1.0, 9.0]), np.array([0.0, 4.0]), "linear").tolist()
    [[0.75, 0.25], [0.0, 1.0]]
    """
    one_of("method", method, ("linear", "unify"))
    span = np.ptp(training)
    if not span:
        outlier = (scores > training[0]).astype(np.float64)
    elif method == "linear":
        outlier = (scores - training.min()) / span
    else:
        from scipy.special import erf

        outlier = erf((scores - training.mean()) / (training.std() * np.sqrt(2)))
    outlier = outlier.clip(0, 1)
    return np.column_stack([1 - outlier, outlier])


def confidence(scores: Floats, flagged: Mask, training: Floats, contamination: float) -> Floats:
    """The chance of the same verdict after a fit on a fresh sample (Perini et al., 2020)."""
    from scipy.special import bdtrc

    count = len(training)
    below = np.searchsorted(np.sort(training), scores, side="right")
    normal_rows = count - int(count * contamination)
    flagged_again = bdtrc(normal_rows, count, (below + 1) / (count + 2))
    return np.where(flagged, flagged_again, 1 - flagged_again)
