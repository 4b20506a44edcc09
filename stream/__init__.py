"""The engine: monitors, thresholds, incidents and snapshots. It does no I/O."""
