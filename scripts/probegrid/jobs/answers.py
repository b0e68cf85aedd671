"""Spells each trial's right and wrong answers in one model's tokens."""

from probegrid.jobs.job import Job
from probegrid.tokens.answers import answer_key
from probegrid.tokens.items import Items
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import load_trials


def run(job: Job) -> None:
    trials = [trial for own in load_trials(job.input("trials")).values() for trial in own]
    labels = Items.load(job.input("items")).labels
    tokenizer = Tokenizer.load(job.input("tokenizer"))
    key = answer_key(job.settings["answers"], trials, labels, tokenizer, job.settings["seed"])
    key.save(job.output("answers"))
