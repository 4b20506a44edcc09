"""The parts of `Ensemble` and `SUOD`."""
