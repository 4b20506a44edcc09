"""Graph detectors: one public module each. Modules that start with _ are their parts."""
