"""Finds the top predictions for a few test items, before and after interchange."""

import json

import numpy as np

from probegrid.jobs.effects import read_effects
from probegrid.jobs.job import Job
from probegrid.jobs.running import start_engine
from probegrid.report.predictions import top_predictions
from probegrid.tokens.items import Items
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import load_trials

EXAMPLES = 3


def run(job: Job) -> None:
    items, trials = Items.load(job.input("items")), load_trials(job.input("trials"))["test"]
    vocabulary = Tokenizer.load(job.input("tokenizer")).vocabulary()
    strength = {
        cell: abs(float(np.nanmean(changes)))
        for cell, changes in read_effects(job, "interchange").changes.items()
    }
    # Each region is shown at the layer where it does most. The items are not picked by effect.
    cells = [
        max((cell for cell in strength if cell[0] == region), key=strength.__getitem__)
        for region in dict.fromkeys(region for region, _ in strength)
    ]
    pairs = {items.stimulus[trial.item]: trial for trial in reversed(trials)}
    engine = start_engine(job)
    examples = []
    for trial in sorted(pairs.values(), key=lambda trial: trial.item)[:EXAMPLES]:
        sides = [[side.text, items.labels[side.label]] for side in (trial.own, trial.twin)]
        examples.append({"sides": sides, "rows": top_predictions(engine, trial, cells, vocabulary)})
    job.output("examples").write_text(json.dumps(examples), encoding="utf-8")
