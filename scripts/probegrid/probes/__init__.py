"""Probes: what can be decoded from a cell's states. Nothing here imports torch."""
