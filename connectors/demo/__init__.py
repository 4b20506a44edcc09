"""Simulated payments, and monitors for them."""
