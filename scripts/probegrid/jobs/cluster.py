"""Clusters one layer's span vectors, and scores the clusters against the phrase types."""

import numpy as np

from probegrid.activations.cache import open_cache
from probegrid.clock import CLOCK
from probegrid.jobs.job import Job
from probegrid.probes.clusters import restart_nmis, span_vectors
from probegrid.scores.bootstrap import mean_intervals
from probegrid.scores.tidy import Score, write_scores
from probegrid.stimuli.records import NO_CHUNK
from probegrid.tokens.items import Items


def run(job: Job) -> None:
    settings, items = job.settings, Items.load(job.input("items"))
    region, layer, seed = settings["region"], settings["layer"], settings["seed"]
    with open_cache(job.input("cache"), layer, settings["cache_key"]) as cache:
        vectors, item = span_vectors(cache.states(cache.run(region))), cache.items(region)[::2]
    types = np.array(items.labels)[np.array(items.label)[item]]
    chunk = types != NO_CHUNK
    with CLOCK.mathematics():
        nmis = restart_nmis(vectors[chunk], types[chunk], seed=seed, **settings["options"])
    found = mean_intervals({"nmi": nmis}, np.arange(len(nmis)), seed)["nmi"]
    score = Score("kmeans", region, layer, "all", "nmi", *found, int(chunk.sum()))
    write_scores(job.output("scores"), [score])
