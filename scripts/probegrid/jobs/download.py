"""Downloads one file of a named corpus."""

import os

from probegrid.jobs.job import Job
from probegrid.stimuli.catalogue import RemoteFile, download


def run(job: Job) -> None:
    download(
        RemoteFile(**job.settings), job.output("file"), os.environ.get("PROBEGRID_CORPORA", "")
    )
