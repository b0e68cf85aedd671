"""Writes every layer's cache in one pass through the model."""

import hashlib

from probegrid.activations.extraction import fill_caches
from probegrid.jobs.job import Job
from probegrid.jobs.running import start_engine
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout


def run(job: Job) -> None:
    layout, items = Layout.load(job.input("layout")), Items.load(job.input("items"))
    paths, width, dtype = job.outputs["caches"], job.settings["width"], job.settings["dtype"]
    with job.input("stimuli").open("rb") as file:
        stimuli = hashlib.file_digest(file, "sha256").hexdigest()
    origin = job.settings["origin"] | {"stimuli_sha256": stimuli, "key": job.key}
    journal = job.scratch / "sentences_done"
    fill_caches(start_engine(job), layout, items, paths, width, dtype, origin, journal)
