"""``kind: series``."""
