"""The sentences say what the tables hold."""

from probegrid.report.circuits import circuit_findings
from probegrid.report.findings import (
    Subject,
    disuse_findings,
    encoding_findings,
    listing,
    number,
    places,
    prediction_findings,
    probe_findings,
    sweep_findings,
    use_findings,
)
from probegrid.report.page import score_grids, with_code
from probegrid.scores.tidy import Score
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import Verdict

ABOUT = Subject("bert", "sg against pl", "sg against pl", "VERB")


def test_an_undecided_cell_is_never_called_unused():
    verdicts = [
        Verdict("A", 0, "undecided", "yes", "undecided", "linear"),
        Verdict("A", 2, "undecided", "yes", "undecided", "linear"),
        Verdict("{B}", 0, "undecided", "undecided", "undecided", "linear"),
        Verdict("V", 0, "not_tested", "yes", probe="linear"),
    ]
    kinds = encoding_findings, use_findings, disuse_findings
    assert [text for found in kinds for text in found(ABOUT, verdicts)] == [
        "bert encodes sg against pl at A in layers 0 and 2, and at V in layer 0.",
        "Whether it encodes the contrast is undecided at {B} in layer 0.",
        "No cell of bert is shown to use sg against pl to predict VERB.",
        "Whether it uses the contrast is undecided at A in layers 0 and 2, and at {B} in layer 0.",
    ]


def test_a_metric_beats_chance_only_if_its_interval_does_and_some_cell_is_used():
    rows = [
        Association("linear", "accuracy", "all", "auc", 0.9, 0.8, 1, 30),
        Association("linear", "accuracy", "encoded", "auc", 0.7, 0.4, 0.9, 20),
        Association("linear", "codelength", "encoded", "auc", 0.6, 0.55, 0.7, 20),
    ]
    (text,) = prediction_findings(rows, [Verdict("A", 0, "used", "yes", "yes")])
    assert text.startswith("Over the 20 encoded cells, 1 of 2 probe metrics is shown to tell")
    assert "The highest AUC is 0.70 [0.40, 0.90]" in text
    (text,) = prediction_findings(rows, [Verdict("A", 0, "undecided", "yes", "undecided")])
    assert "cannot say" in text
    assert not any(map(str.isdigit, text))


def test_backticks_become_code_but_not_in_the_users_own_text():
    text = "The model's `a: <b>` and `c`, as in '`x` <i>' and \"it's `y`\"."
    assert with_code(text).unescape() == (
        "The model's <code>a: <b></code> and <code>c</code>, as in '`x` <i>' and \"it's `y`\"."
    )
    assert "<b>" not in with_code(text)
    assert "<i>" not in with_code(text)


def score(layer, metric, value, subset="all"):
    return Score("mlp", "word", layer, subset, metric, value, value - 0.1, value + 0.1, 50)


def test_the_best_layer_comes_with_its_floor_baseline_and_subsets():
    scores = [score(0, "accuracy", 0.6), score(1, "accuracy", 0.8), score(1, "majority", 0.55)]
    scores += [
        score(1, "accuracy", 0.7, "n=2"),
        score(0, "codelength", 9),
        score(1, "codelength", 5),
    ]
    untrained = [score(0, "accuracy", 0.9), score(1, "accuracy", 0.5)]
    assert list(probe_findings(ABOUT, scores, untrained)) == [
        "Reading sg against pl from bert, the MLP probe's accuracy ranges from 0.60 to a best of "
        "0.80 [0.70, 0.90], at word in layer 1. Guessing the commonest label gives 0.55 there. The "
        "untrained model gets 0.50 [0.40, 0.60]. By subset, the probe gets 0.70 for n=2.",
        "The MLP probe's codelength (bits) ranges from 9.00 to a best of 5.00 [4.90, 5.10], at "
        "word in layer 1.",
    ]


def test_one_cell_of_a_corpus_has_no_range_and_no_region():
    (text,) = probe_findings(ABOUT._replace(target=""), [score(1, "accuracy", 0.8)], [])
    assert text.endswith("the MLP probe's accuracy is 0.80 [0.70, 0.90], in layer 1.")


def test_a_sweep_is_quoted_in_the_metric_that_its_heat_map_draws():
    scores = [score(0, "error_share", 0.9), score(0, "p_error", 0.2), score(1, "p_error", 0.3)]
    (text,) = sweep_findings(ABOUT, scores, {"mlp": "p_error"})
    assert text.endswith("a wrong answer is largest at word in layer 1: 0.30 [0.20, 0.40].")


def test_no_change_in_surprisal_is_the_middle_of_its_scale():
    for other in (0, 3):
        scores = [score(0, "surprisal_change", 0), score(1, "surprisal_change", other)]
        (grid,) = score_grids(scores, "viridis")
        assert grid.rows["word"][0].colour == grid.key[2][1].colour


def test_numbers_lists_and_places_read_as_in_a_sentence():
    assert [number(value) for value in (-0.001, -0.5, 1234.5)] == ["0.00", "−0.50", "1,234"]
    assert listing(["a", "b", "c"]) == "a, b and c"
    cells = [Verdict(*cell, "not_encoded", "no", "no") for cell in [("A", 0), ("B", 1), ("C", 0)]]
    assert places(cells) == "at A and C in layer 0, and at B in layer 1"


def test_the_component_with_the_largest_use_leads_and_one_without_comes_last():
    def cell(component, verdict, used, effect):
        size = {"effect": effect, "effect_low": 0, "effect_high": 1, "effect_metric": "error_share"}
        return Verdict("A", 1, verdict, used=used, component=component, **size)

    verdicts = [cell("attention", "undecided", "undecided", 0.9)]
    verdicts += [cell("head", "used", "yes", 0.2), cell("mlp", "used", "yes", -0.5)]
    first, second, last = circuit_findings(ABOUT, [], verdicts)
    assert "in 1 of 1 MLP cells" in first
    assert "in 1 of 1 head cells" in second
    assert last.startswith("Edited alone, none of the 1 attention cells")


def test_the_circuit_with_the_largest_effect_leads():
    scores = [
        Score(method, name, None, "all", "restored", value, 0, 1, 50, "circuit")
        for name, effect in (("few", 0.06), ("whole", 0.9))
        for method, value in (("necessity", effect), ("necessity_random", 0.04))
    ]
    first, second = circuit_findings(ABOUT, scores, [])
    assert "circuit whole" in first
    assert "is 0.90 [0.00, 1.00], against 0.04" in first
    assert "circuit few" in second
