"""Interventions: edits to a cell's states, and the sweep that measures their effect."""
