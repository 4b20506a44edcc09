"""``kind: graph``."""
