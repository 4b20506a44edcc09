"""The parts of `AutoTabular`."""
