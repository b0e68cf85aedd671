"""Chooses a model's engine, and saves its weights in the tuned engine's form."""

from probegrid.engines.choice import check_engines
from probegrid.jobs.job import Job
from probegrid.models.card import Checkpoint
from probegrid.models.pretrained import load_model
from probegrid.tokens.tokenizer import Tokenizer


def run(job: Job) -> None:
    checkpoint = Checkpoint(**job.settings["checkpoint"])
    tokenizer = Tokenizer.load(job.input("tokenizer"))
    family = job.code() if "code" in job.settings else None
    choice = check_engines(load_model(checkpoint), checkpoint, tokenizer, family)
    choice.save(job.output("engine"), job.output("weights"))
