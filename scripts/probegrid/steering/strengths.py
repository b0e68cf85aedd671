"""Steering: a direction is added at each cell and strength, beside a random one of its length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from torch import Tensor

from probegrid.config.schema import Steer
from probegrid.engines.treatments import Activations, Edit, Patch
from probegrid.interventions.experiment import Experiment
from probegrid.interventions.fitting import Direction, Training, fit_patches
from probegrid.interventions.outcomes import Outcomes, cell_scores, effect_metric
from probegrid.scores.directions import COST, GENERATIONS, RANDOM, STEERING, WRONG_WAY, reference
from probegrid.scores.intervals import SHARE, Scale, means_of
from probegrid.scores.tidy import Score, score_at, table_text
from probegrid.sites import Site
from probegrid.steering import texts
from probegrid.steering.cost import divergences, neutral_trials
from probegrid.tokens.trials import Trial

# Texts are written for so many items, at so many of the cells with the largest effect.
_ITEMS, _CELLS = 6, 3


def push(site: Activations, direction: Direction) -> Tensor:
    """Returns z + v, where v leads from the item's label toward its twin's."""
    return site.values + direction.step(site.labels, site.twin_labels)


def _scaled(edit: Edit, strength: float, points: Tensor | None, site: Activations) -> Tensor:
    """Adds `strength` times what the edit does or, with `points`, as much along their direction."""
    step = edit(replace(site, values=site.values * 0))
    if points is not None:
        other = points[site.twin_labels] - points[site.labels]
        step = other * step.norm(dim=-1, keepdim=True) / other.norm(dim=-1, keepdim=True)
    return site.values + strength * step


def steer(given: Experiment, settings: Steer, random: Callable[[Training], Tensor]) -> Outcomes:
    """Returns the outcomes at the strength nearest 1, with the tables of all strengths."""
    (function,), sites = given.interventions.values(), given.design.scope.sites()
    trains = vars(function)["probegrid_method"].trains
    training: Any = given.training(given.start(trains))
    patches, fitted, directions = fit_patches(function, sites, training, push)
    chance = {site: random(replace(training, site=site)) for site in sites}
    engine: Any = None if trains else training.task.engine
    del training
    engine, tokenizer = engine or given.start(False), given.tokenizer()

    def steered(site: Site, strength: float, at_random: bool = False) -> Patch:
        edit = partial(_scaled, patches[site].edit, strength, chance[site] if at_random else None)
        return replace(patches[site], edit=edit)

    first = given.test[0].own.before[:1]
    neutral = neutral_trials(tokenizer, given.test, first if first[0] in tokenizer.special else [])
    rows, kept = list[tuple[object, ...]](), dict[float, Outcomes]()
    for name, strength in product(
        (f"steer_{settings.direction}", RANDOM), sorted(settings.strengths)
    ):
        treatments = given.treatments(partial(steered, strength=strength, at_random=name == RANDOM))
        outcomes = given.sweep(treatments, given.task(engine, [fitted, name, strength]))
        costs = divergences(engine, neutral, list(treatments.values()))
        rows += [(strength, *s) for s in _scores(given, name, strength, outcomes, costs)]
        kept.setdefault(strength, outcomes)
    outcomes = kept[reference(settings.strengths)]
    files = {STEERING: table_text(("strength", *Score._fields), rows)}
    if settings.generate:
        cases = [*product(_strongest(given, outcomes), sorted(settings.strengths))]
        asked = tokenizer, _shown(given), cases, steered
        if engine.causal:
            engine, widths = None, {site: each.means.shape[1] for site, each in directions.items()}
            written = texts.texts(
                given.start(False, general=True), *asked, widths, settings.generate
            )
        else:
            written = texts.fillers(engine, *asked)
        files[GENERATIONS] = table_text(texts.COLUMNS, written)
    named: Mapping[Any, Direction] = {(settings.direction, "", s): d for s, d in directions.items()}
    return outcomes.with_files(files).with_directions(named)


def _effects(given: Experiment, outcomes: Outcomes) -> np.ndarray:
    """Each item's change [cell, trial], above 0 where it goes the way of a full swap's mean."""
    assert given.baseline is not None
    before = outcomes.metrics(outcomes.before)
    metric = effect_metric(before)
    way = (
        1
        if metric == "log_odds"
        else np.sign(given.baseline.full_swap(metric, outcomes.item).mean())
    )
    return way * (outcomes.metrics(outcomes.after)[metric] - before[metric])


def _scores(
    given: Experiment, name: str, strength: float, outcomes: Outcomes, costs: np.ndarray
) -> Iterator[Score]:
    assert given.baseline is not None
    yield from cell_scores(name, [outcomes], given.items, given.baseline, True, True)
    effects, units = _effects(given, outcomes), given.items.effect_units()[outcomes.item]
    scored = ~np.isnan(effects)
    wrong = means_of(np.where(scored, effects * strength < 0, np.nan).T, units)
    wrong_way = wrong.inflated(given.items.fitted_variance).intervals(SHARE).tolist()
    cost = means_of(costs.T, np.arange(costs.shape[1])).intervals(Scale(least=0)).tolist()
    for index, cell in enumerate(outcomes.cells()):
        if count := int(scored[index].sum()):
            yield score_at(name, cell, "all", WRONG_WAY, *wrong_way[index], count)
            yield score_at(name, cell, "all", COST, *cost[index], costs.shape[1])


def _strongest(given: Experiment, outcomes: Outcomes) -> Sequence[Site]:
    effects = _effects(given, outcomes)
    sizes = np.abs(np.nansum(effects, 1)) / np.maximum((~np.isnan(effects)).sum(1), 1)
    return [outcomes.cells()[index] for index in np.argsort(-sizes, kind="stable")[:_CELLS]]


def _shown(given: Experiment) -> list[Trial]:
    """The first test items of distinct pairs, with a pair's two directions in turn."""
    by_pair: dict[str, list[Trial]] = {}
    for trial in given.test:
        by_pair.setdefault(given.items.stimulus[trial.item], []).append(trial)
    return [both[n % len(both)] for n, both in enumerate(list(by_pair.values())[:_ITEMS])]
