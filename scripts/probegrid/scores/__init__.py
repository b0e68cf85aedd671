"""Scores with their intervals, and the tidy tables that hold them."""
