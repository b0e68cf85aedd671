"""The sentences say what the tables hold."""

from probegrid.config.schema import Study, Style
from probegrid.methods.catalogue import catalogue
from probegrid.methods.circuits import circuit_findings
from probegrid.methods.lens import lens_findings
from probegrid.report.circuits import component_use, strongest_cells
from probegrid.report.findings import (
    Evidence,
    Subject,
    disuse_findings,
    encoding_findings,
    listing,
    number,
    places,
    prediction_findings,
    probe_findings,
    sweep_findings,
    task_findings,
    use_findings,
)
from probegrid.report.maps import heat_maps
from probegrid.report.templates import with_code
from probegrid.scores.tidy import Score
from probegrid.tokens.items import Cue
from probegrid.verdicts.claims import sweep_claims
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import Verdict
from verdicts.made_up import items_of

STUDY = Study.model_validate(
    {"name": "s", "kind": "pairs", "paths": [{"name": "d", "to": "output"}]}
)
DESCRIBED = {name: probe.description(STUDY) for name, probe in catalogue().probes.items()}
DESCRIBED["path:d"] = catalogue().intervention("path").description(STUDY, "d")
ABOUT = Subject("bert", "sg against pl", "sg against pl", "VERB", DESCRIBED)
ITEMS = items_of(range(10))


def test_an_undecided_cell_is_never_called_unused():
    verdicts = [
        Verdict("A", 0, "undecided", "yes", "undecided", "linear"),
        Verdict("A", 2, "undecided", "yes", "undecided", "linear"),
        Verdict("{B}", 0, "undecided", "undecided", "undecided", "linear"),
        Verdict("V", 0, "not_tested", "yes", probe="linear"),
    ]
    found = [*encoding_findings(ABOUT, verdicts, None), *use_findings(ABOUT, verdicts, ITEMS)]
    assert [*found, *disuse_findings(ABOUT, verdicts)] == [
        "bert encodes sg against pl at A in layers 0 and 2, and at V in layer 0.",
        "Whether it encodes the contrast is undecided at {B} in layer 0.",
        "No cell of bert is shown to use sg against pl to predict VERB.",
        "The test split has 10 independent pairs or groups of pairs.",
        "Whether it uses the contrast is undecided at A in layers 0 and 2, and at {B} in layer 0.",
    ]


def test_probe_metrics_are_described_without_a_claim_and_only_if_some_cell_is_used():
    rows = [
        Association("linear", "accuracy", "all", "auc", 0.9, 0.8, 1, 30),
        Association("linear", "accuracy", "encoded", "auc", 0.7, 0.4, 0.9, 20),
        Association("linear", "codelength", "encoded", "auc", 0.6, 0.55, 0.7, 20),
    ]
    text, caveat = prediction_findings(ABOUT, rows, [Verdict("A", 0, "used", "yes", "yes")])
    assert text.startswith("Over the 20 encoded cells, the highest AUC")
    assert "is 0.70 [0.40, 0.90]" in text
    assert "no tests" in caveat
    (text,) = prediction_findings(ABOUT, rows, [Verdict("A", 0, "undecided", "yes", "undecided")])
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
        (grid,) = heat_maps(ABOUT, scores, [], Style())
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
    first, second, last = component_use(ABOUT, verdicts)
    assert "in 1 of 1 MLP cells" in first
    assert "in 1 of 1 head cells" in second
    assert last.startswith("Edited alone, none of the 1 attention cells")


def test_the_circuit_with_the_largest_effect_leads():
    scores = [
        Score(method, name, None, "all", "restored", value, 0, 1, 50, "circuit")
        for name, effect in (("few", 0.06), ("whole", 0.9))
        for method, value in (("necessity", effect), ("necessity_random", 0.04))
    ]
    first, second = circuit_findings(Evidence(ABOUT, "necessity", scores, [], {}))
    assert "circuit whole" in first
    assert "is 0.90 [0.00, 1.00], against 0.04" in first
    assert "circuit few" in second


def test_the_finding_says_what_share_of_the_test_words_were_trained_on():
    verdicts = [Verdict("A", 0, "not_tested", "yes", probe="linear")]
    new, some = (next(encoding_findings(ABOUT, verdicts, Cue("N", 40, seen))) for seen in (0, 10))
    assert new.endswith("in layer 0. The probes were trained on none of the 40 test words in N.")
    assert some.endswith("trained on 25% of the 40 test words in N.")


def untouched(**values):
    return [Score("none", "", None, "all", name, v, v, v, 80, "") for name, v in values.items()]


def test_a_bias_comes_with_the_pairwise_accuracy():
    shares = {"prefers:a": 0.0, "prefers:b": 1.0}
    scores = untouched(error_rate=0.5, error_share=0.5, pairwise_accuracy=1.0, **shares)
    _, bias, ordered, _ = task_findings(ABOUT, scores, "", ITEMS)
    assert bias.startswith("It gives the answer for b on 100.0%")
    assert bias.endswith("where 50.0% have that label.")
    assert ordered.startswith("Its pairwise accuracy is 100.0%")


def test_with_several_answers_the_error_is_that_among_all():
    scores = untouched(error_rate=0.56, choice_error=0.725, error_share=0.5)
    text = next(task_findings(ABOUT, scores, "", ITEMS))
    assert "prefers a wrong answer at VERB on 72.5%" in text
    assert "the twin's alone, it errs on 56.0%" in text


def test_the_lens_favours_an_answer_only_where_most_items_do():
    def layer(number, odds, errors):
        ends = {"answer_log_odds": (odds, 0.01), "error_rate": (errors, 0.2)}
        return [
            Score(
                "logit_lens", "VERB", number, "all", metric, value, value - half, value + half, 72
            )
            for metric, (value, half) in ends.items()
        ]

    scores = [*layer(1, 0.03, 0.5), *layer(2, -0.08, 0.8), *layer(3, 2, 0.1)]
    claims = sweep_claims(scores, False, 0.5)
    ahead, behind, odds = lens_findings(Evidence(ABOUT, "logit_lens", scores, claims, {}))
    assert ahead.endswith("the right answer at VERB on most items in layer 3.")
    assert behind.endswith("the twin's answer on most items in layer 2.")
    assert "from −0.08 [−0.09, −0.07] in layer 2 to 2.00" in odds


def test_the_top_heads_are_those_that_are_shown_and_a_path_runs_through_the_mlps():
    scores = [
        Score(
            "path:d",
            "END",
            3,
            "all",
            "restored",
            value,
            value - half,
            value + half,
            9,
            "head",
            head,
        )
        for head, value, half in (("L2H0", 0.9, 1), ("L2H1", 0.4, 0.1), ("L2H2", 0, 0.1))
    ]
    (text,) = strongest_cells(ABOUT, sweep_claims(scores, True, 0.5))
    assert text.startswith("Of 3 head cells of bert, 1 is shown to have an effect on VERB")
    assert "is 0.40 [0.30, 0.50] in L2H1 at END." in text
    assert "L2H0" not in text
    assert "runs through the MLPs" in text
