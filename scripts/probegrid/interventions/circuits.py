"""Paths and circuits (Wang et al. 2023), attribution, and the logit lens: all layers at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.engine import Engine
from probegrid.engines.treatments import ALL, Edit, Patch, Point, Site, Tokens, Treatment
from probegrid.interventions.ablations import mean
from probegrid.interventions.interchange import take_twin
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.scope import Design, head_place
from probegrid.interventions.sweep import (
    Task,
    Training,
    fit_patches,
    in_rounds,
    run_baseline,
    run_sweep,
    site_of,
    unscored,
)
from probegrid.scores.tidy import CIRCUIT, NO_LAYER, Cell
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.trials import Trial


@dataclass(frozen=True)
class Experiment:
    """What each method of this module is given. `start(gradients)` loads the engine."""

    design: Design
    start: Callable[[bool], Engine]
    train: Sequence[Trial]
    test: Sequence[Trial]
    key: AnswerKey
    items: Items
    before: np.ndarray  # [test trial, 2]
    seed: int = 0
    tolerance: float | None = None
    journal: Path | None = None

    def sweep(self, treatments: dict[Cell, Treatment], engine: Engine | None = None) -> Outcomes:
        """Returns each test trial's outcome under each treatment."""
        task = Task(engine or self.start(False), self.test, self.key)
        return run_sweep(task, treatments, self.before, self.tolerance, self.seed, self.journal)

    def interchanges(self, receivers: tuple[Point, ...] | None = None) -> dict[Cell, Treatment]:
        """Returns the interchange at each cell, or its path to `receivers`."""
        scope, patch = self.design.scope, partial(Patch, edit=take_twin, receivers=receivers)
        return {c: tuple(patch(site_of(part)) for part in scope.parts(c)) for c in scope.cells()}


def full_swap(given: Experiment) -> Outcomes:
    """Returns the outcome of reading the twin's sentence in place of each item's."""
    turned = [Trial(trial.item, trial.twin, trial.own) for trial in given.test]
    after = run_baseline(Task(given.start(False), turned, given.key)).before
    return replace(unscored(given.test, {ALL: ()}, given.before), after=after[None])


def path(given: Experiment) -> Outcomes:
    """Returns the effect of each head along its direct path to the receivers, or to the output."""
    design = given.design
    return given.sweep(given.interchanges(tuple(site_of(own).point for own in design.receivers)))


def attribution(given: Experiment) -> Outcomes:
    """Returns the first-order estimate of interchange at each cell (Syed et al. 2023)."""
    treatments = given.interchanges()
    outcomes, change = unscored(given.test, treatments, given.before), _estimates(given, treatments)
    outcomes.after[:] = given.before
    outcomes.after[..., 0] -= change
    outcomes.after[~outcomes.eligible] = np.nan
    return outcomes


def interchange_top(given: Experiment) -> Outcomes:
    """Returns exact interchange at the cells with the largest attribution on other pairs.

    Those are the training pairs. With folds or none to train on, they are half of the test pairs,
    and only the other half is scored.
    """
    choosing = given.train
    if given.items.fold or not choosing:
        pairs = given.items.groups()[[trial.item for trial in given.test]]
        half = np.random.default_rng(given.seed).permutation(np.unique(pairs))[1::2]
        chooses = np.isin(pairs, half)
        choosing = list(compress(given.test, chooses))
        scored = list(compress(given.test, ~chooses))
        given = replace(given, test=scored, before=given.before[~chooses])
    treatments = given.interchanges()
    change = _estimates(replace(given, test=choosing), treatments)
    if np.isneginf(given.before[:, 1]).all():  # As in `surprisal_change`.
        change *= [trial.sign for trial in choosing]
    top, cells = np.argsort(-np.abs(change.sum(1)), kind="stable"), list(treatments)
    return given.sweep(
        {cells[index]: treatments[cells[index]] for index in top[: given.design.top]}
    )


def _estimates(given: Experiment, treatments: dict[Cell, Treatment]) -> np.ndarray:
    """The estimated change in the log odds [cell, test trial]."""
    engine, listed = given.start(True), list(treatments.values())
    return in_rounds(given.test, lambda own: engine.attributed(own, given.key, listed), axis=1)


def logit_lens(given: Experiment) -> Outcomes:
    """Returns the answers as read from each layer's state at the target (nostalgebraist 2020)."""
    engine, cells = given.start(False), given.design.scope.cells()
    with torch.inference_mode():
        logs = in_rounds(given.test, lambda own: engine.lens(own, given.key), axis=1)
    outcomes = unscored(given.test, dict.fromkeys(cells, ()), given.before)
    return replace(outcomes, after=logs[[c.layer for c in cells]], eligible=~outcomes.eligible)


def necessity(given: Experiment) -> Outcomes:
    """Returns the effect of interchange on all of each circuit's heads, at every token."""
    engine, treatments = given.start(False), {}
    for cell, inside in _circuits(given, engine).items():
        layers = inside.any(0).any(-1).nonzero().flatten().tolist()
        treatments[cell] = tuple(_only(inside, Patch(_heads(n), take_twin)) for n in layers)
    return given.sweep(treatments, engine)


def sufficiency(given: Experiment) -> Outcomes:
    """Returns the outcome of mean-ablating every head outside each circuit, at every token."""
    engine = given.start(False)
    task = Task(engine, given.train or given.test, given.key)
    training = Training(task, given.items, {}, {}, given.seed, scored=given.test)
    means = fit_patches(mean, [_heads(n + 1) for n in range(engine.blocks)], training).values()
    circuits = _circuits(given, engine).items()
    return given.sweep({c: tuple(_only(~own, p) for p in means) for c, own in circuits}, engine)


def _heads(layer: int) -> Site:
    return Site(Point(layer, "head"), ALL)


def _circuits(given: Experiment, engine: Engine) -> dict[Cell, Tensor]:
    """Each circuit as a mask [item, layer, head]. Of random ones, each pair draws its own."""
    pairs, found = given.items.groups(), {}
    for name, heads in given.design.circuits.items():
        inside = np.zeros((pairs.max() + 1, engine.blocks + 1, engine.heads), dtype=bool)
        for layer, head in map(head_place, heads):
            inside[:, layer, head] = True
        if given.design.random:
            rng, own = np.random.default_rng(given.seed), inside[:, 1:]
            own[:] = rng.permuted(own.reshape(len(own), -1), axis=1).reshape(own.shape)
        found[Cell(name, NO_LAYER, CIRCUIT)] = torch.from_numpy(inside[pairs]).to(engine.device)
    return found


def _only(chosen: Tensor, patch: Patch) -> Patch:
    """The patch of all of a layer's heads, kept to those `chosen` [item, layer, head]."""
    return replace(patch, edit=partial(_masked, chosen[:, patch.site.point.layer], patch.edit))


def _masked(chosen: Tensor, edit: Edit, tokens: Tokens) -> Tensor:
    mask = chosen[tokens.items].repeat_interleave(tokens.states.shape[1] // chosen.shape[1], 1)
    return torch.where(mask, edit(tokens), tokens.states)
