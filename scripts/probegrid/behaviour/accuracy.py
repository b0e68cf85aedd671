"""Accuracy by suite, and each prediction's effect in bits, with intervals over items."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from probegrid.behaviour.table import Scored
from probegrid.scores.bootstrap import interval, mean_intervals, open_certainty, resampled_sums
from probegrid.scores.tidy import Score
from probegrid.stimuli.suites.formula import parse_formula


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
    suites: Iterable[Scored], scoring: str, seed: int
) -> tuple[list[Score], list[PredictionScore]]:
    """The rows of `behaviour.tsv` and of `predictions.tsv`.

    An item is right if all its predictions hold. The subset `all` is the mean over suites, whose
    items are resampled within each. A suite with no prediction has no rows.
    """
    scores: list[Score] = []
    predictions: list[PredictionScore] = []
    shares, clusters = [], []

    def score(subset: str, share: np.ndarray, independent: int, n: int) -> Score:
        bounded = open_certainty(*interval(share), independent)
        return Score(scoring, "", None, subset, "accuracy", *bounded, n, component="")

    for scored in suites:
        if not scored.suite.predictions:
            continue
        predictions += _judge(scored, seed)
        right = right_items(scored)
        sums = resampled_sums(np.column_stack([right, np.ones_like(right)]), scored.rows, seed)
        shares.append(sums[:, 0] / sums[:, 1])
        clusters.append(len(np.unique(scored.rows)))
        scores.append(score(f"suite={scored.suite.name}", shares[-1], clusters[-1], len(right)))
    if scores:
        n = sum(own.n for own in scores)
        # Every suite weighs the same, so small ones bound what a perfect score proves.
        scores.append(score("all", np.mean(shares, 0), len(clusters) * min(clusters), n))
    return scores, predictions


def right_items(scored: Scored) -> np.ndarray:
    """For each of a suite's items, whether all its predictions hold."""
    whole = [holds for (_, comparison, *_), holds in _measures(scored) if comparison is None]
    return np.all(whole, axis=0)


def _judge(scored: Scored, seed: int) -> list[PredictionScore]:
    """A suite's rows of `predictions.tsv`."""
    measures = dict(_measures(scored))
    columns = {str(index): values for index, values in enumerate(measures.values())}
    found = mean_intervals(columns, scored.rows, seed).values()
    return [
        PredictionScore(scored.suite.name, *measure, *bounded, len(scored.rows))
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
