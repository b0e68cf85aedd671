"""Runs one intervention at one layer, in every region."""

import numpy as np
import torch

from probegrid.activations.cache import open_cache
from probegrid.clock import CLOCK
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.site import Site
from probegrid.interventions.sweep import sweep, unscored
from probegrid.jobs.job import Job, Progress
from probegrid.jobs.patching import start_patcher
from probegrid.tokens.items import Items
from probegrid.tokens.trials import load_trials


def run(job: Job) -> None:
    settings, regions = job.settings, job.settings["regions"]
    items, trials = Items.load(job.input("items")), load_trials(job.input("trials"))
    outcomes = unscored(trials["test"], regions, Outcomes.load(job.input("baseline")).before)
    journal, draft, start = job.scratch / "done.npz", job.scratch / "draft.npz", 0
    if journal.exists():
        with np.load(journal) as saved:
            outcomes.after[:], start = saved["after"], int(saved["done"])

    with open_cache(job.input("cache"), settings["layer"], settings["cache_key"]) as cache:
        patcher = start_patcher(job, cache, gradients=settings["trains"])
        device = patcher.states.engine.device

        def training(region: str) -> tuple[torch.Tensor, torch.Tensor]:
            item = cache.items(region)
            keep = items.in_split("train")[item]
            states = cache.states(cache.run(region))[keep]
            labels = np.array(items.label)[item[keep]]
            return torch.as_tensor(states, device=device), torch.as_tensor(labels, device=device)

        site = Site(
            regions=regions,
            labels=len(items.labels),
            width=cache.file["states"].shape[1],
            seed=settings["seed"],
            training=training,
            probes=dict(zip(regions, job.inputs.get("probes", []), strict=False)),
            training_trials=trials["train"],
            patcher=patcher,
        )
        intervention = job.code()
        with CLOCK.mathematics():
            edits = intervention(site)
        if settings["trains"]:  # It is scored by the engine that scored the baseline.
            patcher = start_patcher(job, cache)
        progress = Progress(len(trials["test"]), "items", start)
        tolerance, seed = settings["tolerance"], settings["seed"]
        rounds = sweep(patcher, trials["test"], edits, outcomes, tolerance, seed, start)
        for done in CLOCK.steps(rounds):
            np.savez(draft, after=outcomes.after, done=done)
            draft.replace(journal)
            progress.update(done)
    outcomes.save(job.output("outcomes"))
