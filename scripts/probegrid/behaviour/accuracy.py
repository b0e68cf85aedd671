"""Accuracy by suite, and each prediction's effect in bits, with intervals over items."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from probegrid.behaviour.table import Scored
from probegrid.scores.intervals import EFFECT, SHARE, TAIL, mean_intervals, mean_of_strata, means_of
from probegrid.scores.tidy import Score
from probegrid.stimuli.suites.formula import parse_formula
from probegrid.stimuli.suites.record import Suite


class PredictionScore(NamedTuple):
    """A row of `predictions.tsv`. Numbers count from 1; no `comparison` is the whole formula."""

    suite: str
    prediction: int
    comparison: int | None
    formula: str
    metric: str
    value: float
    low: float
    high: float
    n: int


def judge_suites(
    suites: Iterable[Scored], scoring: str, tail: float = TAIL
) -> tuple[list[Score], list[PredictionScore]]:
    """The rows of `behaviour.tsv` and of `predictions.tsv`.

    An item is right if all its predictions hold. The subset `all` is the mean over suites, each an
    independent sample. A suite with no prediction has no rows.
    """
    scores: list[Score] = []
    predictions: list[PredictionScore] = []
    shares, probabilities = [], []

    def score(subset: str, ends: np.ndarray, n: int) -> Score:
        return Score._make([scoring, "", None, subset, "accuracy", *ends.tolist(), n, "", ""])

    for scored in suites:
        if scored.suite.predictions:
            predictions += _judge(scored, tail)
            shares.append(means_of(right_items(scored)[:, None], scored.units))
            ends = shares[-1].intervals(SHARE, tail)[0]
            scores.append(score(f"suite={scored.suite.name}", ends, len(scored.units)))
        if scored.suite.has_answers:
            probabilities += _probabilities(scored, scoring, tail)
    if scores:
        scores.append(score("all", mean_of_strata(shares, SHARE, tail), sum(s.n for s in scores)))
    return scores + probabilities, predictions


def _probabilities(scored: Scored, scoring: str, tail: float) -> list[Score]:
    """The mean probability of the right answers, and of the wrong ones."""
    shares = np.minimum(1, 2 ** -scored.bits[:, :2, -1])
    found = zip(
        ("p_correct", "p_error"), means_of(shares, scored.units).intervals(SHARE, tail), strict=True
    )
    subset, n = f"suite={scored.suite.name}", len(scored.units)
    return [
        Score._make([scoring, "", None, subset, m, *ends.tolist(), n, "", ""]) for m, ends in found
    ]


def critical_regions(suites: Iterable[Suite]) -> dict[str, str]:
    """For each factorial design whose predictions name a region, the first that they name."""
    found: dict[str, str] = {}
    for suite in (suite for suite in suites if suite.is_factorial):
        parsed = (parse_formula(t, suite.conditions, suite.regions, "") for t in suite.predictions)
        for region in (region for formula in parsed for region in formula.regions()):
            found.setdefault(suite.name, suite.regions[region])
    return found


def right_items(scored: Scored) -> np.ndarray:
    """For each of a suite's items, whether all its predictions hold."""
    whole = [holds for (_, comparison, *_), holds in _measures(scored) if comparison is None]
    return np.all(whole, axis=0)


def _judge(scored: Scored, tail: float) -> list[PredictionScore]:
    """A suite's rows of `predictions.tsv`."""
    measures = dict(_measures(scored))
    scales = {"accuracy": SHARE, "effect": EFFECT}
    columns = {str(key): (values, scales[key[-1]]) for key, values in measures.items()}
    found = mean_intervals(columns, scored.units, tail).values()
    return [
        PredictionScore(scored.suite.name, *measure, *bounded, len(scored.units))
        for measure, bounded in zip(measures, found, strict=True)
    ]


def _measures(scored: Scored) -> Iterator[tuple[tuple[int, int | None, str, str], np.ndarray]]:
    suite, bits = scored.suite, scored.bits
    for number, text in enumerate(suite.predictions, 1):
        formula = parse_formula(text, suite.conditions, suite.regions, suite.origin)
        yield (number, None, " ".join(text.split()), "accuracy"), formula.value(bits)
        comparisons = list(formula.comparisons())
        for place, comparison in enumerate(comparisons, 1):
            shown = " ".join(comparison.text.split())
            if len(comparisons) > 1:
                yield (number, place, shown, "accuracy"), comparison.value(bits)
            yield (number, place, shown, "effect"), comparison.effect(bits)
