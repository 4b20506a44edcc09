"""A threshold change from the audit trail, in words."""

from typing import Any


def change_in_words(change: dict[str, Any]) -> str:
    which = "critical threshold" if change["severity"] == "critical" else "threshold"
    whose = f" for {change['entity']}" if change["entity"] else ""
    verb = "is back to" if change["do"] == "undo_threshold" else "is now"
    return f"{which}{whose} {verb} {change['after'] or 'none'} (was {change['before'] or 'none'})"
