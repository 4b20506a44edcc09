"""``kind: embedding``."""
