"""Scores the test items under the untouched model."""

import torch

from probegrid.activations.cache import open_cache
from probegrid.clock import CLOCK
from probegrid.interventions.sweep import unscored
from probegrid.jobs.job import Job, Progress
from probegrid.jobs.patching import start_patcher
from probegrid.tokens.trials import load_trials

_TRIALS_AT_ONCE = 512


def run(job: Job) -> None:
    trials = load_trials(job.input("trials"))["test"]
    progress, logs = Progress(len(trials), "items"), []
    with open_cache(job.input("cache"), job.settings["layer"], job.settings["cache_key"]) as cache:
        patcher = start_patcher(job, cache)
        for start in range(0, len(trials), _TRIALS_AT_ONCE):
            progress.update(start)
            with torch.inference_mode(), CLOCK.mathematics():
                logs.append(patcher.untouched(trials[start : start + _TRIALS_AT_ONCE]).cpu())
    unscored(trials, [], torch.cat(logs).numpy()).save(job.output("outcomes"))
