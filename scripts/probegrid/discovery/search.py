"""A whole search: it ranks the units on some pairs, and judges them on others."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from probegrid.config.schema import Search
from probegrid.discovery.banks import Bank, Banks, neurons, nodes
from probegrid.discovery.dictionaries import check_fit, load_dictionaries
from probegrid.discovery.edges import Edges
from probegrid.discovery.faithfulness import MIB_SHARES, Judge, areas, choose_size, curve
from probegrid.discovery.portraits import COLUMNS, portraits
from probegrid.discovery.ranking import Ranking, rank
from probegrid.discovery.spaces import Space
from probegrid.engines.gradients import log_odds
from probegrid.engines.passes import metrics_of
from probegrid.errors import UserError
from probegrid.interventions.experiment import Experiment
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.sweep import in_rounds, unscored
from probegrid.scores import searches
from probegrid.scores.intervals import EFFECT, means_of
from probegrid.scores.searches import Faithfulness, Summary, label
from probegrid.scores.tidy import table_text
from probegrid.sites import ALL, Site
from probegrid.tokens.trials import Trial
from probegrid.usage import phase

_PORTRAITS = 8
# With so many cue words, the pairs that are tested on have other words than those chosen on.
_FEWEST_WORDS = 10


def measure(
    metric: str, measured: Sequence[str], outcomes: Tensor, trials: Sequence[Trial]
) -> Tensor:
    """Returns the `metric` [..., trial] of outcomes whose further columns are those `measured`."""
    if metric in measured:
        return outcomes[..., 2 + measured.index(metric)]
    values = log_odds(outcomes) if metric == "log_odds" else outcomes[..., :2].exp().diff()[..., 0]
    # With one answer only, a pair's two directions would cancel.
    signs = outcomes.new_tensor([trial.sign for trial in trials])
    return values * signs.where(outcomes[..., 1].isneginf(), 1)


def search(given: Experiment, settings: Search, folders: Sequence[Path]) -> Outcomes:
    """Returns the outcomes of the best units' exact patches, with the search's files."""
    items, units = given.items, given.items.effect_units()
    if settings.held_out:
        words = items.probe_units()
        given = given.with_training(words if len(set(words)) >= _FEWEST_WORDS else units)
        choosing, testing = given.train, given.test
    else:
        every = {trial.item: trial for trial in (*given.train, *given.test, *given.rest)}
        choosing = testing = list(every.values())
    space, unexplained = _space(given, settings, folders, choosing)
    metric = partial(measure, settings.metric, [*metrics_of(given.readout)])
    chooser, tester = (
        Judge(space, trials, units[[trial.item for trial in trials]], metric)
        for trials in (choosing, testing)
    )
    tester = tester if settings.held_out else chooser
    # In passes, roughly: ranking, choosing a size, the two curves, and the exact patches.
    total, costs = len(space.names), (3 * settings.steps, 10, 30, 30, settings.exact / 2)
    with phase(0, costs):
        ranking = rank(space, choosing, chooser.units, metric, settings.steps)
    if settings.metric in metrics_of(given.readout) and not ranking.totals.any():
        raise UserError(
            f"`discover`: the metric {settings.metric} has no gradient. Compute it from "
            "`log_probabilities` with torch's functions, and with no argmax or comparison."
        )
    order = ranking.order
    if settings.sizes == "mib":
        asked = np.maximum(1, MIB_SHARES * total).astype(int).tolist()
    else:
        asked = sorted({min(size, total) for size in settings.sizes})
    with phase(1, costs):
        size, is_enough, sizes = choose_size(chooser, ranking, asked)
    with phase(2, costs):
        rows, empty, whole = curve(tester, ranking, sizes, None, given.seed)
    with phase(3, costs):
        with_means = curve(tester, ranking, sizes, space.means(choosing, testing), given.seed)[0]
    with phase(4, costs):
        outcomes, exact = _exact(given, tester, order[: settings.exact])
    circuit = ranking.circuit(order[:size])
    summary = Summary(
        over=settings.over,
        metric=settings.metric,
        units=total,
        size=size,
        kept=int(circuit.sum()),
        is_enough=is_enough,
        held_out=settings.held_out,
        chosen_on=len(choosing),
        tested_on=len(testing),
        whole=whole,
        empty=empty,
        areas=areas(rows) if settings.sizes == "mib" else {},
        unexplained=unexplained,
    )
    files = _unit_tables(ranking, circuit, ranking.stability(size, given.seed), exact) | {
        searches.FAITHFULNESS: table_text(Faithfulness._fields, [*rows, *with_means]),
        searches.SUMMARY: json.dumps(asdict(summary), indent=1) + "\n",
    }
    if isinstance(space, Edges):
        files[searches.GRAPH] = space.graph.to_json(ranking.scores, circuit, space.width)
    elif isinstance(space, Banks) and settings.over != "nodes":
        best = order[:_PORTRAITS].tolist()
        shown = portraits(space, best, ranking.region_of, testing, items.labels, given.tokenizer())
        files[searches.VALUES] = table_text(COLUMNS, shown)
    return outcomes.with_files(files)


def _space(
    given: Experiment, settings: Search, folders: Sequence[Path], trials: Sequence[Trial]
) -> tuple[Space, dict[str, float]]:
    """The units, and each dictionary's unexplained variance."""
    engine, unexplained = given.start(True), {}
    if settings.over == "edges":
        return Edges(engine, given.readout), {}
    banks: list[Bank] = nodes(engine) if settings.over == "nodes" else []
    if settings.over == "neurons":
        banks = neurons(engine, trials[0])
    elif settings.over == "features":
        banks += (dictionaries := load_dictionaries(folders, engine))
        names = (entry.names[0].removesuffix("F0") for entry in dictionaries)
        unexplained = dict(zip(names, check_fit(dictionaries, engine, trials), strict=True))
    return Banks(engine, given.readout, settings.over.removesuffix("s"), banks), unexplained


def _exact(given: Experiment, judge: Judge, best: np.ndarray) -> tuple[Outcomes, np.ndarray]:
    """The test items' outcomes with each unit patched, and its effect [unit, 3] on the judge's."""
    space, (_, whole) = judge.space, judge.ends
    if not len(best):
        return unscored(given.task(space.engine), {}, given.before), np.zeros((0, 3))
    circuits = [whole, *(np.arange(len(whole)) != unit for unit in best)]
    found = in_rounds(judge.trials, lambda some: space.outcomes(some, circuits), 1)
    values = judge.measure(torch.from_numpy(found), judge.trials).numpy()
    effects = means_of((values[1:] - values[0]).T, judge.units).intervals(EFFECT)
    place = {trial.item: index for index, trial in enumerate(judge.trials)}
    tested = found[:, [place[trial.item] for trial in given.test]]
    cells = [Site(ALL, space.layer_of(u), space.component, label(*space.names[u])) for u in best]
    return given.changed(space.engine, cells, tested[0], tested[1:]), effects


def _unit_tables(
    ranking: Ranking, circuit: np.ndarray, stability: np.ndarray, exact: np.ndarray
) -> dict[str, str]:
    names, order, scores = ranking.space.names, ranking.order.tolist(), ranking.intervals().tolist()
    patched = dict(zip(order, exact.tolist(), strict=False))
    rows = {u: (*names[u], *scores[u], stability[u], *patched.get(u, [""] * 3)) for u in order}
    columns = ("unit", "receiver", *searches.NUMBERS)
    chosen = [(*rows[u], ranking.region_of[names[u][0]]) for u in order if circuit[u]]
    return {
        searches.UNITS: table_text(columns, rows.values()),
        searches.CIRCUIT: table_text((*columns, "region"), chosen),
    }
