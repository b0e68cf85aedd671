"""Figures, drawn from tidy scores. Nothing here imports pyplot, torch or scikit-learn."""
