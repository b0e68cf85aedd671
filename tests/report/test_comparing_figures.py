"""What the four figures of conclusions draw."""

from dataclasses import replace
from itertools import combinations, pairwise

import pandas as pd
import pytest

from figures.synthetic_scores import drawn, figure_data, grid, table, texts
from probegrid.config.schema import Style
from probegrid.figures.comparisons import methods_side_by_side, models_side_by_side, probe_vs_effect
from probegrid.figures.maps import verdict_map
from probegrid.figures.page import save
from probegrid.figures.style import house_style
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import Verdict

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
STYLE = Style(dpi=50)
HOSTILE = ["$x$", "<script>", "=1+1", "$\\frac{$"]


def verdicts(regions, layers):
    """Only the first region is used, and its effect is its layer / 10."""
    facts = {"effect_metric": "error_share", "smallest_effect": 0.05}
    return [
        Verdict(region, layer, "used", "yes", "yes", effect=layer / 10, **facts)
        if region == regions[0]
        else Verdict(region, layer, "encoded_unused", "yes", "no", effect=0, **facts)
        for region in regions
        for layer in layers
    ]


def test_the_map_has_the_sentence_as_typed_and_each_verdict_over_its_word(tmp_path):
    sentence = [("", HOSTILE[2]), (HOSTILE[0], HOSTILE[1]), ("B", HOSTILE[3])]
    own = figure_data(table([]), [HOSTILE[0], "B"], (0, 4), style=STYLE)
    figure = verdict_map(
        replace(own, verdicts=verdicts(own.regions, own.layers), sentence=sentence)
    )
    save(figure, tmp_path / "a", tmp_path / "b", STYLE)
    (axes,) = figure.axes
    labels = [label.get_text().split() for label in axes.get_xticklabels()]
    assert labels == [["=1+1"], ["<script>", "$x$"], ["$\\frac{$", "B"]]
    _, first, second = axes.get_xticks()
    signs = [(text.get_text(), text.get_position()[0]) for text in axes.texts]
    assert signs == [("●", pytest.approx(first))] * 2 + [("○", pytest.approx(second))] * 2


@pytest.mark.parametrize("width", [None, 4])
def test_the_map_has_no_overlaps_at_25_layers(width):
    regions = [f"head_noun_{i}" for i in range(8)]
    own = figure_data(table([]), regions, range(25), style=Style(dpi=50, width=width))
    sentence = [(region, "the old man") for region in regions]
    figure = verdict_map(replace(own, verdicts=verdicts(regions, range(25)), sentence=sentence))
    (axes,) = figure.axes
    with house_style(9):
        across = [label.get_window_extent() for label in axes.get_xticklabels()]
        up = [label.get_window_extent() for label in axes.get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in [*combinations(across, 2), *pairwise(up)])
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in across)


def test_a_point_is_a_cells_score_and_effect():
    own = figure_data(grid({"accuracy": 0.5}, HOSTILE), HOSTILE, style=STYLE)
    rows = [Association("linear", "accuracy", "all", "auc", 0.25, 0.1, 0.4, 12)]
    figure = probe_vs_effect(
        replace(own, verdicts=verdicts(HOSTILE, own.layers), associations=rows)
    )
    points = figure.axes[0].lines[0].get_xydata().round(4).tolist()
    assert points == [[0.5, 0], [0.53, 0.3], [0.56, 0.6]]
    assert {*HOSTILE, "linear probe AUC = 0.25 [0.10, 0.40]"} <= set(texts(figure))


def test_methods_have_a_line_in_each_region_and_a_share_overall():
    share = table([("leace", "", None, "all", "recovered_share", 0.4, 100)])
    scores = pd.concat([grid({"effect": 0.1}, methods=["interchange", "leace"]), share])
    figure = methods_side_by_side(
        figure_data(scores, style=STYLE, verdicts=verdicts(["SUBJ"], [0]))
    )
    lines = [drawn(axes, "leace") for axes in figure.axes]
    assert lines == [[[0.1, 0.13, 0.16]], [[0.12, 0.15, 0.18]], [[0.4]]]


def test_models_of_different_depth_end_together():
    scores = pd.concat(
        grid({"accuracy": 0.5}, ["SUBJ"], (0, 3, blocks)).assign(model=f"m{blocks}")
        for blocks in (6, 12)
    )
    (axes,) = models_side_by_side(
        figure_data(scores, style=STYLE, blocks={"m6": 6, "m12": 12})
    ).axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[0, 0.5, 1], [0, 0.25, 1]]
