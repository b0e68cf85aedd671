"""The sweep: a list of treatments over every test item, or over as many as `tolerance` needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import safer
import torch
from torch import Tensor

from probegrid.activations.cache import Cache
from probegrid.engines.engine import NOTHING_STORED, Engine, Stored
from probegrid.engines.treatments import Component, Edit, Patch, Point, Site, Tokens, Treatment
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.scope import head_place
from probegrid.probes.probe import Store
from probegrid.scores.tidy import Cell
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.tokens.trials import Trial
from probegrid.usage import CLOCK, Progress

# A sweep can stop, and is saved, only between rounds.
_ROUND = 512
_SAMPLED_ROUND = 64
_WATCHED = ("p_error", "error_share", "surprisal_change")
# A treatment's cell, or only its region if all are in one layer's residual stream.
Name = TypeVar("Name", Cell, str)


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

    `caches` and `probes` have each site's cache and fitted linear probe, if the intervention is
    registered to need them. Of the `scored` trials it may use only where their regions lie.
    """

    task: Task
    items: Items
    caches: Mapping[Point, Cache]
    probes: Mapping[Site, Store]
    seed: int
    fold: int | None = None  # With `folds`, the one that the edits are for.
    scored: Sequence[Trial] = ()

    def cache(self, site: Site) -> Cache:
        """Returns the cache of the site's point: for a head, that head's columns."""
        cache, head = self.caches[site.point.whole], site.point.head
        return cache if head is None else cache.of_head(head, self.task.engine.heads)

    def examples(self, site: Site) -> tuple[Tensor, Tensor]:
        """Returns the training states [token, width] and labels [token] at a site."""
        cache, engine = self.cache(site), self.task.engine
        item = cache.items(site.region)
        keep = self.items.for_fitting(self.fold)[item]
        states = torch.from_numpy(cache.states(cache.run(site.region))[keep])
        return states.to(engine.device), engine.indices(np.array(self.items.label)[item[keep]])


# Returns an edit for each site, or a whole patch if its donor is not the twin.
Intervention = Callable[[Sequence[Site], Training], Sequence[Edit | Patch]]


def site_of(cell: Cell) -> Site:
    """Returns the site of a cell of one region and one layer."""
    head = head_place(cell.head)[1] if cell.head else None
    return Site(Point(cell.layer, cast(Component, cell.component), head), cell.region)


def stored_in(cache: Cache, layout: Layout) -> Stored:
    """Offers an engine the whole sentences that one layer's cache holds."""
    return Stored(layout.whole_sentences(), {Point(int(cache.file.attrs["layer"])): cache.states})


def run_baseline(task: Task) -> Outcomes:
    """Returns the outcomes of the untouched model, with no cell."""
    with torch.inference_mode():
        logs = in_rounds(task.trials, lambda own: task.engine.untouched(own, task.key, task.stored))
    return unscored(task.trials, dict[str, Treatment](), logs)


def in_rounds(
    trials: Sequence[Trial], work: Callable[[Sequence[Trial]], Tensor], axis: int = 0
) -> np.ndarray:
    """Returns `work`'s results on some trials at a time, joined along their `axis` of trials."""
    progress, parts = Progress(len(trials), "items"), []
    for start in range(0, len(trials), _ROUND):
        progress.update(start)
        with CLOCK.mathematics():
            parts.append(work(trials[start : start + _ROUND]).detach().cpu())
    return torch.cat(parts, axis).numpy()


def fit_treatments(
    intervention: Intervention, sites: Sequence[Site], training: Training
) -> dict[str, Treatment]:
    """Returns a treatment of one patch for each site, named by its region."""
    return {s.region: (patch,) for s, patch in fit_patches(intervention, sites, training).items()}


def fit_patches(
    intervention: Intervention, sites: Sequence[Site], training: Training, folds: bool = True
) -> dict[Site, Patch]:
    """Returns each site's patch. With folds, an item gets the edit fitted on the other folds."""
    items, task = training.items, training.task

    def fit(own: Training) -> dict[Site, Patch]:
        with CLOCK.mathematics():
            made = zip(sites, intervention(sites, own), strict=True)
        return {site: edit if isinstance(edit, Patch) else Patch(site, edit) for site, edit in made}

    if not (folds and items.fold):
        return fit(training)
    edits: dict[Site, dict[int, Edit]] = {site: {} for site in sites}
    for fold in items.folds():
        others = [trial for trial in task.trials if items.fold[trial.item] != fold]
        patches = fit(replace(training, task=replace(task, trials=others), fold=fold))
        for site, patch in patches.items():
            edits[site][fold] = patch.edit
    fold_of = task.engine.indices(items.fold)
    return {s: replace(p, edit=partial(_by_fold, fold_of, edits[s])) for s, p in patches.items()}


def _by_fold(fold_of: Tensor, edits: Mapping[int, Edit], tokens: Tokens) -> Tensor:
    edited, folds = tokens.states.clone(), fold_of[tokens.items]
    for fold in folds.unique().tolist():
        edited[folds == fold] = edits[fold](tokens[folds == fold])
    return edited


def run_sweep(
    task: Task,
    treatments: Mapping[Name, Treatment],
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
    trials: Sequence[Trial], treatments: Mapping[Name, Treatment], before: np.ndarray
) -> Outcomes:
    """Returns outcomes to be filled. A trial is eligible if it has tokens at one of the sites."""
    known: dict[object, np.ndarray] = {}

    def has_tokens(patch: Patch) -> np.ndarray:
        alike = patch.site.region, patch.site.point.component, patch.donor
        if alike not in known:
            known[alike] = np.array([bool(patch.aligned(trial)[0]) for trial in trials])
        return known[alike]

    none = np.zeros(len(trials), dtype=bool)
    eligible = [reduce(or_, map(has_tokens, each), none) for each in treatments.values()]
    names = [(name,) if isinstance(name, str) else name for name in treatments]
    return Outcomes(
        regions=np.array([name[0] for name in names], dtype=str),
        points=np.array([name[1:] for name in names], dtype=str).reshape(-1, 3),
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
        # Fewer items a round in a deep model or a wide sweep, so that a killed job loses little.
        load = max(1, engine.blocks // 6) ** 2 * max(1, len(treatments) // 16)
        step = max(_SAMPLED_ROUND, _ROUND // load)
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
