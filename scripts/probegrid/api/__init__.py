"""For notebooks: load what a run stored, or sweep a few pairs without Snakemake."""

from probegrid.api.loading import load_cache, load_items, load_probe, load_scores, load_surprisals
from probegrid.api.sweeps import sweep

__all__ = ["load_cache", "load_items", "load_probe", "load_scores", "load_surprisals", "sweep"]
