"""What the four figures of conclusions draw."""

from dataclasses import replace
from itertools import pairwise

import pandas as pd
import pytest

from figures.synthetic_scores import STANDARD, drawn, figure_data, grid, table, texts
from probegrid.config.schema import Style
from probegrid.figures.comparisons import methods_side_by_side, models_side_by_side, probe_vs_effect
from probegrid.figures.lines import probe_accuracy
from probegrid.figures.maps import intervention, intervention_subsets, verdict_map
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


def test_the_map_is_laid_out_as_the_heat_maps_with_each_verdict_and_its_effect(tmp_path):
    regions, example = [HOSTILE[0], "MASK"], {HOSTILE[0]: HOSTILE[3]}
    scores = grid({"error_share": 0.1}, regions, (0, 4), ["interchange"])
    own = figure_data(scores, regions, (0, 4), style=STYLE, example=example)
    own = replace(own, method="interchange", metric="error_share")
    figure = verdict_map(replace(own, verdicts=verdicts(regions, own.layers)))
    save(figure, tmp_path / "a", tmp_path / "b", STYLE)
    (axes,), (heat,) = figure.axes, intervention(own).axes
    assert texts(axes.yaxis) == texts(heat.yaxis) == ["Region", "$x$ “$\\frac{$”", "MASK"]
    assert texts(axes.xaxis) == texts(heat.xaxis)
    assert (axes.get_xlim(), axes.get_ylim()) == (heat.get_xlim(), heat.get_ylim())
    signs = {text.get_position(): text.get_text() for text in axes.texts}
    assert signs == {(0, 0): "●\n0.00", (1, 0): "●\n0.40", (0, 1): "○\n0.00", (1, 1): "○\n0.00"}


@pytest.mark.parametrize("width", [None, 5.5])
def test_the_map_has_no_overlaps_at_33_layers(width):
    regions = ["head_noun", "attractor"]
    own = figure_data(table([]), regions, range(33), style=Style(dpi=50, width=width))
    own = replace(own, example=dict.fromkeys(regions, "the old man of the sea"))
    (axes,) = verdict_map(replace(own, verdicts=verdicts(regions, range(33)))).axes
    with house_style(9):
        for labels in (axes.get_xticklabels(), axes.get_yticklabels(), axes.texts):
            boxes = [label.get_window_extent() for label in labels]
            assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_a_point_is_a_cells_score_and_effect_and_statistics_are_of_the_encoded_cells():
    own = figure_data(grid({"accuracy": 0.5}, HOSTILE), HOSTILE, style=STYLE)
    rows = [Association("linear", "accuracy", "all", "auc", 0.9, 0.8, 1, 12)]
    rows += [Association("linear", "accuracy", "encoded", "auc", 0.25, 0.1, 0.4, 11)]
    *cells, last = verdicts(HOSTILE, own.layers)
    own = replace(own, verdicts=[*cells, last._replace(encoded="no")], associations=rows)
    figure = probe_vs_effect(own)
    first, *_, faint = figure.axes[0].lines[:5]
    assert first.get_xydata().round(4).tolist() == [[0.5, 0], [0.53, 0.3], [0.56, 0.6]]
    assert (faint.get_xydata().round(4).tolist(), faint.get_alpha()) == ([[0.62, 0]], 0.3)
    title = "linear probe, 11 encoded cells AUC = 0.25 [0.10, 0.40]"
    assert {*HOSTILE, title} <= set(texts(figure))
    unused = probe_vs_effect(replace(own, verdicts=own.verdicts[3:]))
    assert unused.axes[0].get_title() == "linear probe"


def test_many_lines_have_bars_side_by_side_and_no_bands():
    (axes,) = probe_accuracy(figure_data(grid({"accuracy": 0.5}, STANDARD), STANDARD)).axes
    bars = [bar for own in axes.collections for bar in own.get_segments()]
    assert len({bar[0, 0] for bar in bars}) == 8 * 3
    assert bars[0][:, 1].tolist() == pytest.approx([0.48, 0.52])
    assert all(min(abs(bar[0, 0] - layer) for layer in (0, 3, 6)) < 0.75 for bar in bars)


def test_a_subsets_panel_shows_no_words_and_a_paper_needs_no_titles():
    scores = grid({"error_share": 0.5}, methods=["interchange"], subsets=["a=1", "a=2"])
    own = figure_data(scores, example={"SUBJ": "boy"}, method="interchange", metric="error_share")
    titled = texts(intervention_subsets(own))
    assert not any("boy" in text for text in titled)
    bare = texts(intervention_subsets(replace(own, style=Style(titles=False))))
    assert set(titled) - set(bare) == {"number, bert", "Intervention: interchange, by subset"}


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
        grid({"accuracy": 0.5}, ["SUBJ"], (0, 3, blocks)).assign(
            model=f"m{blocks}", component="residual"
        )
        for blocks in (6, 12)
    )
    (axes,) = models_side_by_side(
        figure_data(scores, style=STYLE, blocks={"m6": 6, "m12": 12})
    ).axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[0, 0.5, 1], [0, 0.25, 1]]


def test_models_with_unbounded_intervals_are_drawn_by_their_values():
    rows = grid({"restored": 0.5}, ["SUBJ"], (0, 3)).assign(component="residual")
    rows = rows.assign(value=[0.2, 0.8], low=-float("inf"), high=float("inf"))
    scores = pd.concat(rows.assign(model=name) for name in "ab")
    (axes,) = models_side_by_side(figure_data(scores, style=STYLE, blocks={"a": 6, "b": 6})).axes
    assert axes.get_ylim() == pytest.approx((0.17, 0.83))


def test_a_cell_that_is_shown_to_be_unused_is_not_drawn_as_undecided():
    facts = {"effect_metric": "error_share", "effect": 0}
    cells = [
        Verdict("SUBJ", 0, "undecided", "not_tested", "no", **facts),
        Verdict("SUBJ", 3, "undecided", "not_tested", "undecided", **facts),
    ]
    figure = verdict_map(figure_data(table([]), style=STYLE, verdicts=cells))
    assert [text.get_text()[0] for text in figure.axes[0].texts] == ["◇", "?"]
    assert texts(figure.legends[0]) == ["◇ unused", "? undecided"]
    assert "Where the label is used" in texts(figure)
