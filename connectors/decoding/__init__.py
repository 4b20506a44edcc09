"""From messages to batches of columns."""
