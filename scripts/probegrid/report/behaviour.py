"""A behaviour study's part of the report: its findings, and a few items with their surprisals."""

import csv
import gzip
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.report.findings import estimate
from probegrid.scores.tidy import Score
from probegrid.stimuli.suites.record import GOOD_IS_LIKELIER
from probegrid.text import listing
from probegrid.verdicts.claims import BELOW, Claim

_MOST_NAMED, _SUITES_SHOWN = 6, 3
# A suite's name, and the words and bits of each region in each condition of one item.
Item = tuple[str, dict[str, list[tuple[str, float]]]]


def read_predictions(path: Path) -> list[PredictionScore]:
    """The rows of a `predictions.tsv`."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    found = []
    for suite, prediction, comparison, formula, metric, value, low, high, n in rows:
        place = suite, int(prediction), int(comparison) if comparison else None, formula, metric
        found.append(PredictionScore(*place, float(value), float(low), float(high), int(n)))
    return found


def by_suite(scores: Sequence[Score]) -> dict[str, Score]:
    """Each suite's row of `behaviour.tsv`, by its name."""
    return {
        s.subset.removeprefix("suite="): s
        for s in scores
        if s.subset != "all" and s.metric == "accuracy"
    }


def behaviour_findings(
    model: str,
    scores: Sequence[Score],
    predictions: Sequence[PredictionScore],
    claims: Sequence[Claim],
    factorial: bool = False,
) -> Iterator[str]:
    """Sentences on the accuracy and on the effects in bits, with which a factorial design leads."""
    suites = by_suite(scores)
    if not suites:
        yield "No prediction was tested on any item, so the study gives surprisals and no accuracy."
        return
    effects = [p for p in predictions if p.metric == "effect"]
    named = [_effect(p) for p in effects] if len(effects) <= _MOST_NAMED else []
    yield from named if factorial else ()
    mean = next(s for s in scores if s.subset == "all")
    worst, *_ = ranked = sorted(suites, key=lambda name: suites[name].value)
    where = f"On {worst}" if len(suites) == 1 else f"Averaged over {len(suites)} suites"
    yield (
        f"{where}, {model} has an accuracy of {estimate(mean)}, with {mean.n:,} "
        f"item{'s' * (mean.n != 1)} and {mean.method} scoring."
    )
    if suites[worst].value < suites[best := ranked[-1]].value:
        yield (
            f"It ranges from {estimate(suites[worst])} on {worst} to {estimate(suites[best])} on "
            f"{best}."
        )
    of_answers = {s.metric: estimate(s, 3) for s in scores if s.metric in ("p_correct", "p_error")}
    if of_answers and len(suites) == 1:
        yield (
            f"On average the right answers have the probability {of_answers['p_correct']}, and "
            f"the wrong ones {of_answers['p_error']}."
        )
    yield from () if factorial else named
    against = (c.subset for c in claims if (c.metric, c.shown) == ("effect", BELOW))
    if contrary := [subset.removeprefix("suite=") for subset in dict.fromkeys(against)]:
        names, more = contrary[:_MOST_NAMED], len(contrary) - _MOST_NAMED
        names += [f"{more} more"] if more > 0 else []
        yield f"A comparison's effect is shown to go against its prediction in {listing(names)}."


def _effect(p: PredictionScore) -> str:
    claim = f"{p.formula} has a mean effect of"
    if p.formula == GOOD_IS_LIKELIER:
        claim = "the bad sentence's surprisal less the good one's is on average"
    return f"In {p.suite}, {claim} {estimate(p)} bits."


def first_items(surprisals: Path) -> list[Item]:
    """The first item of each of the first few suites in a `surprisals.tsv.gz`."""
    items: list[Item] = []
    csv.field_size_limit(2**30)
    with gzip.open(surprisals, "rt", encoding="utf-8", newline="") as file:
        suites = groupby(csv.DictReader(file, delimiter="\t"), itemgetter("suite"))
        for suite, rows in islice(suites, _SUITES_SHOWN):
            conditions: dict[str, list[tuple[str, float]]] = {}
            for row in next(groupby(rows, itemgetter("item")))[1]:
                regions = conditions.setdefault(row["condition"], [])
                regions += [(row["text"], float(row["surprisal"]))] if row["surprisal"] else []
            items.append((suite, conditions))
    return items
