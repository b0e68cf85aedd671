"""Conclusions from the outcomes: what is encoded, what is used, and how the two relate."""
