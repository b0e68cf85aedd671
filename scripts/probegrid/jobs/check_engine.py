"""Chooses a model's engine, and saves its weights in the tuned engine's form."""

import json
import logging

from probegrid.engines.blueprint import save_blueprint
from probegrid.engines.checking import check_engines
from probegrid.jobs.job import Job
from probegrid.models.card import Checkpoint
from probegrid.models.pretrained import load_model
from probegrid.tokens.tokenizer import Tokenizer


def run(job: Job) -> None:
    checkpoint = Checkpoint(**job.settings["checkpoint"])
    tokenizer = Tokenizer.load(job.input("tokenizer"))
    tuned = job.settings["engine"] == "tuned"
    checked = check_engines(load_model(checkpoint), checkpoint, tokenizer, tuned)
    if checked.warning:
        logging.warning("%s", checked.warning)
    if checked.blueprint:
        save_blueprint(checked.blueprint, job.output("weights"))
    else:
        job.output("weights").touch()
    choice = {
        "engine": "tuned" if checked.blueprint else "general",
        "shortcuts": checked.shortcuts,
        "checkpoint": job.settings["checkpoint"],
    }
    job.output("engine").write_text(json.dumps(choice, indent=1), encoding="utf-8")
