"""One job's work on one method: what it is given, and the sweep of an edit over its cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from probegrid.activations.cache import Cache
from probegrid.engines.engine import NOTHING_STORED, Engine, Stored
from probegrid.engines.treatments import Edit, Patch, Treatment
from probegrid.errors import UserError
from probegrid.interventions.fitting import Training, content_of, fit_patches
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.rows import Rows
from probegrid.interventions.scope import Design
from probegrid.interventions.stopping import Schedule
from probegrid.interventions.sweep import Task, run_sweep, unscored
from probegrid.probes.probe import Fit, Store
from probegrid.scores.intervals import TAIL
from probegrid.sites import Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import Trial


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """`start(gradients, general=False)` loads an engine. `readout` is `key` with the metrics."""

    start: Callable[..., Engine]
    train: Sequence[Trial]
    test: Sequence[Trial]
    key: AnswerKey
    readout: AnswerKey
    items: Items
    table: Rows
    tokenizer: Callable[[], Tokenizer]
    rest: Sequence[Trial] = ()  # The study's other trials, if a method has asked for all.
    design: Design = field(default_factory=Design)
    before: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # The untouched outcomes.
    baseline: Outcomes | None = None
    # The other methods that its design `uses`: interventions, and probes with their options.
    interventions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    classifiers: Mapping[str, tuple[Fit, object]] = field(default_factory=dict)
    risk: float = TAIL  # The chance of error of each end of a claim that its design has counted.
    seed: int = 0
    schedule: Schedule = field(default_factory=Schedule)
    known: Sequence[Outcomes] = ()
    context: Sequence[Callable[[int], object]] = ()
    stored: Stored = NOTHING_STORED
    caches: Mapping[Site, Cache] = field(default_factory=dict)
    probes: Mapping[Site, Store] = field(default_factory=dict)

    def task(self, engine: Engine | None = None, fitted: object = None) -> Task:
        """Returns the test trials. Outcomes are reused only if what was `fitted` is the same."""
        context, content = self.context, content_of(fitted) if fitted else ""
        if content:  # It may be indexed by item.
            context = [*context, lambda item: (content, item)]
        engine = engine or self.start(False)
        return Task(engine, self.test, self.readout, self.stored, self.known, context)

    def training(self, engine: Engine) -> Training:
        """Returns the data to fit on. A method that learns nothing may have only test trials."""
        task = Task(engine, self.train or self.test, self.key, self.stored)
        return Training(
            task, self.items, self.caches, self.probes, self.seed, self.test, self.table
        )

    def with_training(self, units: np.ndarray) -> "Experiment":
        """Returns the experiment with `train` apart from `test`.

        With folds or no training pairs, half of the test items' `units` [item] become those.
        """
        if self.train and not self.items.fold:
            return self
        of_trial = units[[trial.item for trial in self.test]]
        half = np.random.default_rng(self.seed).permutation(np.unique(of_trial))[1::2]
        if not (trains := np.isin(of_trial, half)).any():
            raise UserError("There is one independent pair, so none can be held out. Add pairs.")
        train, test = (list(compress(self.test, kept)) for kept in (trains, ~trains))
        return replace(self, train=train, test=test, before=self.before[~trains])

    def changed(
        self, engine: Engine, cells: Sequence[Site], untouched: np.ndarray, after: np.ndarray
    ) -> Outcomes:
        """Returns the outcomes `after` [cell, trial, column] of a pass with its own `untouched`.

        So the difference between its rounding and the baseline's is no effect.
        """
        outcomes = unscored(self.task(engine), dict.fromkeys(cells, ()), self.before)
        with np.errstate(invalid="ignore"):
            after = after + np.nan_to_num(self.before - untouched)
        return replace(outcomes, after=after, eligible=~outcomes.eligible)

    def treatments(self, patch: Callable[[Site], Patch]) -> dict[Site, Treatment]:
        """Returns each cell's patches, given the patch at each single site."""
        scope = self.design.scope
        return {cell: tuple(map(patch, scope.parts(cell))) for cell in scope.cells()}

    def edited(
        self, edit: Edit, receivers: tuple[Site, ...] | None = None
    ) -> dict[Site, Treatment]:
        """Returns one intervention at each cell, or its path to `receivers`."""
        contrastive = vars(edit)["probegrid_method"].contrastive
        return self.treatments(
            partial(Patch, edit=edit, receivers=receivers, contrastive=contrastive)
        )

    def sweep(self, treatments: Mapping[Site, Treatment], task: Task | None = None) -> Outcomes:
        """Returns each test trial's outcome under each treatment."""
        return run_sweep(task or self.task(), treatments, self.before, self.schedule)

    def run(self, function: Callable[..., Any]) -> Outcomes:
        """Returns the outcomes of a method, be it an edit or a whole experiment."""
        method = vars(function)["probegrid_method"]
        if method.whole:
            return replace(function(self), kind=np.array(method.outcome))
        engine: Engine | None = self.start(method.trains)
        assert engine is not None
        sites = self.design.scope.sites()
        patches, fitted, directions = fit_patches(function, sites, self.training(engine))
        if method.trains:  # It is scored by the kind of engine that scored the baseline.
            engine = None
        outcomes = self.sweep(self.treatments(patches.__getitem__), self.task(engine, fitted))
        return outcomes.with_directions(
            {(method.direction, "", s): d for s, d in directions.items()}
        )
