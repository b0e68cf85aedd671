"""Minimal pairs: where they come from, and what makes them fit for a study."""
