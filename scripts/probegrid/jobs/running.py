"""How the jobs that run a model start it. Device and batch size change no result."""

import os

from probegrid.engines.choice import Choice
from probegrid.engines.engine import Engine
from probegrid.jobs.job import Job


def start_engine(job: Job, gradients: bool = False) -> Engine:
    device = os.environ.get("PROBEGRID_DEVICE", "auto")
    batch_size = int(os.environ.get("PROBEGRID_BATCH_SIZE") or 0) or None
    choice = Choice.load(job.input("engine"), job.input("weights"))
    return choice.start(job.settings["precision"], device, batch_size, gradients)
