"""How the jobs that run a model start it. Device and batch size change no result."""

import logging
import os

from probegrid.engines.batching import Batcher
from probegrid.engines.interface import Engine
from probegrid.engines.opening import open_engine, precision_warning
from probegrid.jobs.job import Job


def start_engine(job: Job, gradients: bool = False) -> tuple[Engine, Batcher]:
    device = os.environ.get("PROBEGRID_DEVICE", "auto")
    precision = "float32" if gradients else job.settings["precision"]
    if warning := precision_warning(precision, device):
        logging.warning("%s", warning)
    engine = open_engine(job.input("engine"), job.input("weights"), precision, device, gradients)
    return engine, Batcher(engine.device, int(os.environ.get("PROBEGRID_BATCH_SIZE") or 0) or None)
