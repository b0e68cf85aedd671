"""Places one layer's span vectors in the plane, by t-SNE."""

import numpy as np

from probegrid.activations.cache import open_cache
from probegrid.clock import CLOCK
from probegrid.jobs.job import Job
from probegrid.probes.clusters import span_vectors, tsne


def run(job: Job) -> None:
    settings, region = job.settings, job.settings["region"]
    with open_cache(job.input("cache"), settings["layer"], settings["cache_key"]) as cache:
        vectors, item = span_vectors(cache.states(cache.run(region))), cache.items(region)[::2]
    with CLOCK.mathematics():
        points = tsne(vectors, settings["seed"])
    np.save(job.output("points"), points[np.argsort(item)])
