"""The sweep: a list of treatments over every test item, or over as many as `tolerance` needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import safer
import torch
from torch import Tensor

from probegrid.activations.cache import Cache
from probegrid.engines.engine import NOTHING_STORED, Engine, Stored
from probegrid.engines.treatments import Edit, Patch, Point, Site, Tokens, Treatment
from probegrid.interventions.outcomes import Outcomes
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.tokens.trials import Trial
from probegrid.usage import CLOCK, Progress

# A sweep can stop, and is saved, only between rounds.
_ROUND = 512
_SAMPLED_ROUND = 64
_WATCHED = ("p_error", "error_share", "surprisal_change")


@dataclass(frozen=True)
class Task:
    """Trials, their answers, and the engine that runs them."""

    engine: Engine
    trials: Sequence[Trial]
    key: AnswerKey
    stored: Stored = NOTHING_STORED


@dataclass(frozen=True)
class Training:
    """What an intervention may learn its edits from. It offers no item that those are scored on.

    `probes` has each site's fitted linear probe, if the intervention is registered to need it.
    """

    task: Task
    items: Items
    cache: Cache
    probes: Mapping[Site, Path]
    seed: int
    fold: int | None = None  # With `folds`, the one that the edits are for.

    def examples(self, site: Site) -> tuple[Tensor, Tensor]:
        """Returns the training states [token, width] and labels [token] at a site."""
        item, engine = self.cache.items(site.region), self.task.engine
        keep = self.items.for_fitting(self.fold)[item]
        states = torch.from_numpy(self.cache.states(self.cache.run(site.region))[keep])
        return states.to(engine.device), engine.indices(np.array(self.items.label)[item[keep]])


# Returns an edit for each site.
Intervention = Callable[[Sequence[Site], Training], list[Edit]]


def stored_in(cache: Cache, layout: Layout) -> Stored:
    """Offers an engine the whole sentences that one layer's cache holds."""
    return Stored(layout.whole_sentences(), {Point(int(cache.file.attrs["layer"])): cache.states})


def run_baseline(task: Task) -> Outcomes:
    """Returns the outcomes of the untouched model, with no cell."""
    progress, logs = Progress(len(task.trials), "items"), []
    for start in range(0, len(task.trials), _ROUND):
        progress.update(start)
        with torch.inference_mode(), CLOCK.mathematics():
            trials = task.trials[start : start + _ROUND]
            logs.append(task.engine.untouched(trials, task.key, task.stored).cpu())
    return unscored(task.trials, {}, torch.cat(logs).numpy())


def fit_treatments(
    intervention: Intervention, sites: Sequence[Site], training: Training
) -> dict[str, Treatment]:
    """Returns a treatment of one patch for each site, named by its region.

    With folds, each item gets the edit that was fitted on the other folds.
    """
    items, task = training.items, training.task
    with CLOCK.mathematics():
        if not items.fold:
            edits = intervention(sites, training)
        else:
            fitted = {}
            for fold in items.folds():
                others = [trial for trial in task.trials if items.fold[trial.item] != fold]
                own = replace(training, task=replace(task, trials=others), fold=fold)
                fitted[fold] = intervention(sites, own)
            fold_of = task.engine.indices(items.fold)
            each = ({fold: own[n] for fold, own in fitted.items()} for n in range(len(sites)))
            edits = [partial(_by_fold, fold_of, own) for own in each]
    return {site.region: (Patch(site, edit),) for site, edit in zip(sites, edits, strict=True)}


def _by_fold(fold_of: Tensor, edits: Mapping[int, Edit], tokens: Tokens) -> Tensor:
    edited, folds = tokens.states.clone(), fold_of[tokens.items]
    for fold in folds.unique().tolist():
        edited[folds == fold] = edits[fold](tokens[folds == fold])
    return edited


def run_sweep(
    task: Task,
    treatments: Mapping[str, Treatment],
    before: np.ndarray,
    tolerance: float | None = None,
    seed: int = 0,
    journal: Path | None = None,
) -> Outcomes:
    """Returns each trial's outcome under each named treatment, given the untouched [trial, 2].

    A killed call resumes from `journal`.
    """
    outcomes, start = unscored(task.trials, treatments, before), 0
    if journal and journal.exists():
        with np.load(journal) as saved:
            outcomes.after[:], start = saved["after"], int(saved["done"])
    progress = Progress(len(task.trials), "items", start)
    for done in CLOCK.steps(
        _rounds(task, [*treatments.values()], outcomes, tolerance, seed, start)
    ):
        if journal:
            with safer.open(journal, "wb", temp_file=True) as file:
                np.savez(file, after=outcomes.after, done=done)
        progress.update(done)
    return outcomes


def unscored(
    trials: Sequence[Trial], treatments: Mapping[str, Treatment], before: np.ndarray
) -> Outcomes:
    """Returns outcomes to be filled. A trial is eligible if it has tokens at one of the sites."""
    eligible = [
        [any(trial.aligned(patch.site.region)[0] for patch in treatment) for trial in trials]
        for treatment in treatments.values()
    ]
    return Outcomes(
        regions=np.array(list(treatments), dtype=str),
        item=np.array([trial.item for trial in trials]),
        sign=np.array([trial.sign for trial in trials]),
        eligible=np.array(eligible, dtype=bool).reshape(len(treatments), len(trials)),
        before=before,
        after=np.full((len(treatments), len(trials), 2), np.nan),
    )


def _rounds(
    task: Task,
    treatments: Sequence[Treatment],
    outcomes: Outcomes,
    tolerance: float | None,
    seed: int,
    start: int,
) -> Iterator[int]:
    """Fills `outcomes.after`, from the `start`th trial in its order. Yields how many are done."""
    engine, trials = task.engine, task.trials
    if tolerance:
        order, step = np.random.default_rng(seed).permutation(len(trials)), _SAMPLED_ROUND
    else:
        order = np.argsort([len(trial.own.context()) for trial in trials], kind="stable")
        # Fewer items a round in a deep model, so that a killed job loses little.
        step = max(_SAMPLED_ROUND, _ROUND // max(1, engine.blocks // 6) ** 2)
    for done in range(start, len(trials), step):
        open_ = np.flatnonzero(~_settled(outcomes, tolerance))
        if len(open_) == 0:
            return
        chosen = order[done : done + step]
        active = [treatments[index] for index in open_.tolist()]
        with torch.inference_mode():
            after, holds = engine.treated(
                [trials[i] for i in chosen], task.key, active, task.stored
            )
        logs = np.where(
            holds.cpu().numpy()[..., None], after.cpu().numpy(), outcomes.before[chosen]
        )
        logs[~outcomes.eligible[np.ix_(open_, chosen)]] = np.nan
        outcomes.after[np.ix_(open_, chosen)] = logs
        yield done + len(chosen)


def _settled(outcomes: Outcomes, tolerance: float | None) -> np.ndarray:
    """For each treatment: are its items all scored, or is its effect known to ± `tolerance`?

    The interval is the 95% one for the mean paired difference over the whole test split.
    """
    scored = ~np.isnan(outcomes.after[..., 0])
    n, total = scored.sum(1), outcomes.eligible.sum(1)
    done = n == total
    if tolerance:
        before, after = outcomes.metrics(outcomes.before), outcomes.metrics(outcomes.after)
        changes = [after[name] - before[name] for name in _WATCHED if name in before]
        for region in np.flatnonzero(~done & (n >= _SAMPLED_ROUND)):
            spread = max(change[region, scored[region]].std(ddof=1) for change in changes)
            done[region] = 1.96 * spread * np.sqrt(1 / n[region] - 1 / total[region]) <= tolerance
    return done
