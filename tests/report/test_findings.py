"""The sentences say what the tables hold."""

from probegrid.report.findings import (
    listing,
    number,
    prediction_findings,
    probe_findings,
    verdict_findings,
)
from probegrid.report.page import score_grids
from probegrid.scores.tidy import Score
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import Verdict


def test_an_undecided_cell_is_never_called_unused():
    verdicts = [
        Verdict("A", 0, "undecided", "yes", "undecided"),
        Verdict("A", 2, "undecided", "yes", "undecided"),
        Verdict("{B}", 0, "undecided", "undecided", "undecided"),
        Verdict("V", 0, "not_tested", "yes"),
    ]
    assert list(verdict_findings(verdicts)) == [
        "No cell is shown to be used.",
        "The label is encoded, and its use is undecided, at A (layers 0, 2).",
        "Nothing is decided at {B} (layer 0).",
        "Where interchange does not test its use, the label is encoded at V (layer 0).",
    ]


def test_a_metric_beats_chance_only_if_its_interval_does():
    rows = [
        Association("linear", "accuracy", "all", "auc", 0.9, 0.8, 1, 30),
        Association("linear", "accuracy", "encoded", "auc", 0.7, 0.4, 0.9, 20),
        Association("linear", "codelength", "encoded", "auc", 0.6, 0.55, 0.7, 20),
    ]
    (text,) = prediction_findings(rows)
    assert "20 encoded cells, the AUC for being used is at best 0.70 [0.40, 0.90]" in text
    assert text.endswith("1 of 2.")


def score(layer, metric, value, subset="all"):
    return Score("mlp", "word", layer, subset, metric, value, value - 0.1, value + 0.1, 50)


def test_the_best_layer_comes_with_its_floor_baseline_and_subsets():
    scores = [score(0, "accuracy", 0.6), score(1, "accuracy", 0.8), score(1, "majority", 0.55)]
    scores += [
        score(1, "accuracy", 0.7, "n=2"),
        score(0, "codelength", 9),
        score(1, "codelength", 5),
    ]
    assert list(probe_findings(scores, [score(0, "accuracy", 0.9), score(1, "accuracy", 0.5)])) == [
        "With the mlp probe, accuracy is best at layer 1: 0.80 [0.70, 0.90], and it is 0.60 at "
        "worst. Guessing the commonest label gives 0.55. The untrained model gets "
        "0.50 [0.40, 0.60] there. It is 0.70 for n=2.",
        "With the mlp probe, codelength (bits) is best at layer 1: 5.00 [4.90, 5.10], and it is "
        "9.00 at worst.",
    ]


def test_no_change_in_surprisal_is_the_middle_of_its_scale():
    for other in (0, 3):
        scores = [score(0, "surprisal_change", 0), score(1, "surprisal_change", other)]
        (grid,) = score_grids(scores, "viridis")
        assert grid.rows["word"][0].colour == grid.key[2][1].colour


def test_numbers_lists_and_places_read_as_in_a_sentence():
    assert [number(value) for value in (-0.001, -0.5, 1234.5)] == ["0.00", "−0.50", "1,234"]
    assert listing(["a", "b", "c"]) == "a, b and c"
    cells = [Verdict(*cell, "not_encoded", "no", "no") for cell in [("A", 0), ("B", 1), ("C", 0)]]
    assert list(verdict_findings(cells))[1].endswith("at A and C (layer 0); B (layer 1).")
