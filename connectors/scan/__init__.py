"""Replays of files and topics."""
