"""``kind: event``."""
