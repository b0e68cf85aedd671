"""For notebooks and plug-ins: run a config, load what it stored, and declare a method."""

from probegrid.api.loading import (
    load_cache,
    load_direction,
    load_items,
    load_probe,
    load_scores,
    load_surprisals,
    load_words,
)
from probegrid.api.running import run, sweep
from probegrid.methods.interface import intervention, metric, probe
from probegrid.probes.probe import Probe

__all__ = [
    "Probe",
    "intervention",
    "load_cache",
    "load_direction",
    "load_items",
    "load_probe",
    "load_scores",
    "load_surprisals",
    "load_words",
    "metric",
    "probe",
    "run",
    "sweep",
]
