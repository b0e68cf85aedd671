"""Writes every layer's cache in one pass through the model."""

import hashlib
import os
import time

import numpy as np

from probegrid.activations.extraction import extract
from probegrid.activations.writing import check_disk, writing_caches
from probegrid.clock import CLOCK
from probegrid.jobs.job import Job, Progress
from probegrid.jobs.running import start_engine
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout

SECONDS_BETWEEN_SAVES = 30


def run(job: Job) -> None:
    layout, items = Layout.load(job.input("layout")), Items.load(job.input("items"))
    paths, width, dtype = job.outputs["caches"], job.settings["width"], job.settings["dtype"]
    journal = job.scratch / "sentences_done"
    resume = journal.exists() and all(path.exists() for path in paths)
    start = int(journal.read_text()) if resume else 0
    if not resume:
        journal.unlink(missing_ok=True)
        for path in paths:
            path.unlink(missing_ok=True)
        check_disk(job.scratch, len(paths) * len(layout.item) * width * np.dtype(dtype).itemsize)
    with job.input("stimuli").open("rb") as file:
        stimuli = hashlib.file_digest(file, "sha256").hexdigest()
    origin = job.settings["origin"] | {"stimuli_sha256": stimuli, "key": job.key}
    engine, batcher = start_engine(job)
    progress, saved = Progress(len(layout.bounds) - 1, "sentences", start), time.monotonic()
    with writing_caches(paths, layout, items, width, dtype, origin, resume) as layers:
        for done in CLOCK.steps(extract(engine, layout, layers, batcher, start)):
            progress.update(done)
            if time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
                for layer in layers:
                    layer.file.flush()
                    os.fsync(layer.file.id.get_vfd_handle())
                journal.with_suffix(".new").write_text(str(done))
                journal.with_suffix(".new").replace(journal)
                saved = time.monotonic()
        # Closing changes the files' headers, which a kill could leave half done.
        journal.unlink(missing_ok=True)
