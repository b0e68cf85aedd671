"""Minimal pairs from a template and a lexicon, after BLiMP (Warstadt et al. 2020)."""
