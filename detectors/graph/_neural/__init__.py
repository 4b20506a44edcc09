"""What the detectors on torch share: sparse products, layers, a structure loss and a loop."""
