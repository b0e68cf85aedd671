"""Transfer: what is fitted on one value of an annotation is scored on the test items of each."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from probegrid.errors import UserError
from probegrid.interventions.experiment import Experiment
from probegrid.interventions.fitting import Fitted, fit_patches
from probegrid.interventions.outcomes import OWN_CLAIMS, Outcomes, cell_scores
from probegrid.interventions.stopping import Schedule
from probegrid.interventions.sweep import unscored
from probegrid.probes.cell import read_cell
from probegrid.probes.metrics import Judged, held_out_rows
from probegrid.scores.directions import TRANSFER, UNSEEN
from probegrid.scores.intervals import TAIL
from probegrid.scores.tidy import Score, score_at, table_text
from probegrid.sites import Site
from probegrid.stimuli.labels import MOST_SUBSETS
from probegrid.tokens.items import Items
from probegrid.tokens.pairs import TRAINING_TRIALS
from probegrid.usage import CLOCK
from probegrid.verdicts.claims import BELOW, Claim, claim
from probegrid.verdicts.verdict import UNDECIDED

# The probe whose boundary a direction may take.
_LINEAR = "linear"


@dataclass(frozen=True)
class _Source:
    """`items` are fitted on only in this source. Their subsets are the targets that it can have."""

    name: str
    items: Items
    sites: list[Site]  # Those in which it has examples.


def transfer(
    given: Experiment,
    annotation: str,
    probes: Sequence[str],
    directions: Mapping[str, Callable[..., Any]],
    smallest_effect: float,
) -> Outcomes:
    """Returns no cell, but the table of every source and target, and the claims on them."""
    baseline = given.baseline
    assert baseline is not None
    sources, given = list(_sources(given, annotation)), replace(given, schedule=Schedule())
    # The design has counted one claim for each method and cell.
    risk, rows, claims = given.risk / len(sources) ** 2, list[Sequence[object]](), list[Claim]()
    trains = any(vars(function)["probegrid_method"].trains for function in directions.values())
    engine: Any = given.start(trains)
    fits: dict[tuple[str, int], Fitted] = {}
    for number, source in enumerate(sources):
        with tempfile.TemporaryDirectory() as folder:
            stores = {site: Path(folder, f"{n}.npz") for n, site in enumerate(source.sites)}
            for name, site, judged in _probed(given, source, stores):
                if name in probes:
                    shown, strict = (
                        _accuracies(name, site, judged, source, t) for t in (TAIL, risk)
                    )
                    rows += _rows(source, shown)
                    claims += _probe_claims(source, strict)
            training = _own_training(given, source, stores).training(engine)
            for name, function in directions.items() if source.sites else ():
                fits[name, number] = fit_patches(function, source.sites, training)
            del training
    if trains:
        engine = None
        engine = given.start(False)
    for (name, number), (patches, fitted, _) in fits.items():
        source, treatments = sources[number], {site: (patch,) for site, patch in patches.items()}
        outcomes = given.sweep(treatments, given.task(engine, [fitted, name]))
        shown, strict = (
            list(cell_scores(name, [outcomes], source.items, baseline, True, True, tail))
            for tail in (TAIL, risk)
        )
        rows += _rows(source, shown)
        claims += (_claim(source, s, smallest_effect) for s in strict if _is_claimed(s, "restored"))
    files = {
        TRANSFER: table_text(("from", "to", *Score._fields), rows),
        OWN_CLAIMS: json.dumps(claims),
    }
    kept = {
        (vars(directions[name])["probegrid_method"].direction, sources[number].name, site): found
        for (name, number), fitted in fits.items()
        for site, found in fitted.directions.items()
    }
    return unscored(given.task(engine), {}, given.before).with_files(files).with_directions(kept)


def _sources(given: Experiment, annotation: str) -> Iterator[_Source]:
    items, words = given.items, given.table.cue_words()
    values, fitting = np.array(items.annotations[annotation], dtype=object), items.for_fitting()
    names = list(dict.fromkeys(filter(None, values)))
    if not 2 <= len(names) <= MOST_SUBSETS:
        raise UserError(
            f"`transfer`: #{annotation} has {len(names):,} distinct values. Name an annotation "
            f"that has from 2 to {MOST_SUBSETS}."
        )
    for name in (name for name in names if not fitting[values == name].any()):
        raise UserError(
            f"`transfer`: no training pair has {name!r} in #{annotation}. Add some, or set `folds`."
        )
    twin_label = {trial.item: trial.twin.label for trial in given.test}
    for name in names:
        own = replace(items, among=(values == name).tolist())
        known = {items.label[item] for item in np.flatnonzero(own.for_fitting())}
        seen = {
            fold: {word for item in np.flatnonzero(own.for_fitting(fold)) for word in words[item]}
            for fold in _folds(items)
        }
        targets, unseen = [""] * len(values), [""] * len(values)
        for item in (
            item for item, twin in twin_label.items() if {items.label[item], twin} <= known
        ):
            targets[item] = values[item]
            if seen[items.fold[item] if items.fold else None].isdisjoint(words[item]):
                unseen[item] = values[item]
        subsets = {"all": targets, UNSEEN: unseen}
        sites = [site for site in given.design.scope.sites() if _examples(given, own, site) >= 2]
        yield _Source(name, replace(own, annotations=subsets), sites)


def _folds(items: Items) -> list[int | None]:
    return [*items.folds()] or [None]


def _examples(given: Experiment, items: Items, site: Site) -> int:
    """The fewest tokens that any fit at the site has."""
    of_row = given.caches[site.whole].items(site.region)
    return min(int(items.for_fitting(fold)[of_row].sum()) for fold in _folds(items))


def _probed(
    given: Experiment, source: _Source, stores: Mapping[Site, Path]
) -> Iterator[tuple[str, Site, Judged]]:
    """Fits each probe at each site on the source, and stores the linear one."""
    among = np.array(source.items.among)
    for name, (fit, options) in given.classifiers.items():
        for site in source.sites:
            cache = given.caches[site.whole].of_unit(site.number)
            cell = read_cell(cache, source.items, site.region, options, given.seed, False)
            train, dev = (part[among[part.item]] for part in (cell.task.train, cell.task.dev))
            with CLOCK.mathematics():
                probe, folds, judged = replace(
                    cell, task=replace(cell.task, train=train, dev=dev)
                ).probe(fit)
            if name == _LINEAR:
                probe.save(stores[site], folds, source.items.labels)
            yield name, site, judged


def _own_training(given: Experiment, source: _Source, stores: Mapping[Site, Path]) -> Experiment:
    """The experiment with the training trials that a study of the source alone would have."""
    items, every = source.items, {t.item: t for t in (*given.train, *given.rest, *given.test)}
    train = [every[item] for item in np.flatnonzero(items.for_fitting()).tolist()]
    random.Random(given.seed).shuffle(train)
    most = TRAINING_TRIALS * (1 + bool(items.fold))
    return replace(given, items=items, train=train[:most], probes=stores)


def _accuracies(name: str, site: Site, judged: Judged, source: _Source, tail: float) -> list[Score]:
    return [score_at(name, site, *row) for row in held_out_rows(judged, source.items, tail)]


def _rows(source: _Source, scores: Sequence[Score]) -> Iterator[Sequence[object]]:
    for score in scores:
        subset, _, target = score.subset.partition("=")
        if target and subset in ("all", UNSEEN):
            yield source.name, target, *score._replace(subset=subset)


def _is_claimed(score: Score, metric: str) -> bool:
    return score.metric == metric and score.subset.startswith(f"{UNSEEN}=")


def _claim(source: _Source, score: Score, floor: float) -> Claim:
    target = score.subset.partition("=")[2]
    return claim(
        score._replace(method=f"transfer:{score.method}", subset=f"{source.name}→{target}"), floor
    )


def _probe_claims(source: _Source, scores: Sequence[Score]) -> Iterator[Claim]:
    """A probe transfers if it beats guessing, and is inverted if its opposite would."""
    majority = {s.subset: s.value for s in scores if s.metric == "majority"}
    for score in (score for score in scores if _is_claimed(score, "accuracy")):
        found = _claim(source, score, majority[score.subset])
        inverted = len(source.items.labels) == 2 and score.high < 1 - found.floor
        yield found._replace(shown=UNDECIDED) if found.shown == BELOW and not inverted else found
