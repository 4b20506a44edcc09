"""Proposes monitors from a sample of events."""
