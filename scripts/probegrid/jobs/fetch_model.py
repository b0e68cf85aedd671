"""Downloads a model, and saves its tokenizer in a form that needs no transformers."""

from probegrid.jobs.job import Job
from probegrid.models.card import Checkpoint
from probegrid.models.pretrained import read_tokenizer
from probegrid.models.source import download


def run(job: Job) -> None:
    checkpoint = Checkpoint(**job.settings["checkpoint"])
    download(checkpoint)
    read_tokenizer(checkpoint).save(job.output("tokenizer"))
