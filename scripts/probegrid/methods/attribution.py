"""Attribution patching (Syed, Rager and Conmy 2023), and exact patches where it is largest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from probegrid.config.description import Sentence
from probegrid.interventions.outcomes import ESTIMATED, Outcomes
from probegrid.interventions.scope import Design, Scope
from probegrid.methods.interchange import interchange
from probegrid.methods.interface import experiment
from probegrid.sites import Site

if TYPE_CHECKING:
    from probegrid.config.schema import Study
    from probegrid.engines.treatments import Treatment
    from probegrid.interventions.experiment import Experiment
    from probegrid.interventions.sweep import Task
    from probegrid.models.card import ModelCard


@experiment(
    attributes=True,
    outcome=ESTIMATED,
    cites=["syed2023"],
    caveat="That is a first-order estimate, and no verdict.",
)
def attribution(given: Experiment) -> Outcomes:
    """Attribution patching estimates interchange to first order."""
    from probegrid.interventions.sweep import completed, unscored

    task, treatments = given.task(given.start(True)), given.edited(interchange)
    outcomes = unscored(task, treatments, given.before)

    def estimated(new: np.ndarray) -> np.ndarray:
        trials = [given.test[i] for i in new]
        after = np.repeat(given.before[None, new], len(treatments), axis=0)
        after[..., 0] -= _estimates(replace(task, trials=trials, key=given.key), treatments)
        return np.where(outcomes.eligible[:, new, None], after, np.nan)

    return completed(task, outcomes, estimated)


def _top_design(study: Study, scope: Scope, variant: str, card: ModelCard) -> Design:
    top = study.patch_top or 0
    return Design(scope, settings={"top": top}, passes=4 + top, claims=min(top, len(scope.cells())))


def _top_sentences(study: Study, variant: str) -> list[Sentence]:
    cells = f"The {study.patch_top} cells of largest attribution"
    return [(f"{cells} were patched exactly, on other pairs", [])]


@experiment(
    key="patch_top",
    attributes=True,
    design=_top_design,
    maps=False,
    sentence="",
    describe=_top_sentences,
)
def interchange_top(given: Experiment) -> Outcomes:
    """Returns exact interchange at the cells with the largest attribution on other pairs.

    Those are the training pairs. With folds or none to train on, they are half of the test pairs,
    and only the other half is scored.
    """
    from probegrid.interventions.sweep import Task

    given = given.with_training(given.items.effect_units())
    choosing = given.train
    treatments = given.edited(interchange)
    change = _estimates(Task(given.start(True), choosing, given.key), treatments)
    if np.isneginf(given.before[:, 1]).all():  # As in `surprisal_change`.
        change *= [trial.sign for trial in choosing]
    cells = list(treatments)
    top = np.argsort(-np.abs(change.sum(1)), kind="stable")[: given.design.settings["top"]]
    return given.sweep({cells[index]: treatments[cells[index]] for index in top})


def _estimates(task: Task, treatments: Mapping[Site, Treatment]) -> np.ndarray:
    """The estimated change in the log odds [cell, trial]."""
    from probegrid.engines.gradients import attributed
    from probegrid.interventions.sweep import in_rounds

    listed = list(treatments.values())
    return in_rounds(task.trials, lambda some: attributed(task.engine, some, task.key, listed), 1)
