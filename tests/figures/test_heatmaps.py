from dataclasses import replace

import numpy as np
import pytest

from figures.synthetic_scores import figure_data, grid, texts
from probegrid.config.schema import Style
from probegrid.figures.maps import intervention, intervention_subsets

METHODS = ("interchange", "none")


def test_cells_scale_and_baseline():
    scores = grid({"p_error": 0.1, "error_share": 0.6}, methods=METHODS, subsets=("all", "a=b"))
    drawing = figure_data(scores, example={"SUBJ": "boy"}, style=Style(colormap="magma"))
    figure = intervention(replace(drawing, method="interchange", metric="p_error"))
    (axes,) = figure.axes
    (bar,) = axes.child_axes
    (image,) = axes.images
    np.testing.assert_allclose(image.get_array(), [[0.1, 0.13, 0.16], [0.12, 0.15, 0.18]])
    assert (image.get_clim(), image.get_cmap().name) == ((0, 1), "magma")
    assert texts(axes.yaxis) == ["Region", "SUBJ “boy”", "OBJ"]
    assert texts(axes.xaxis) == ["Layer (0 = embeddings)", "0", "3", "6"]
    assert [text.get_text() for text in axes.texts][:3] == ["0.10", "0.13", "0.16"]
    assert "Intervention: interchange. Untouched: 0.050, n = 100" in texts(figure)
    assert list(bar.lines[-1].get_ydata()) == [0.05, 0.05]


def test_unreachable_missing_and_absent_cells_are_told_apart():
    scores = grid({"p_error": 0.1}, ["SUBJ"], [0, 6], METHODS)
    drawing = figure_data(scores, ["SUBJ", "VERB", "OBJ"], out_of_reach=("OBJ",))
    figure = intervention(replace(drawing, method="interchange", metric="p_error"))
    axes = figure.axes[0]
    assert axes.images[0].get_array().mask.tolist() == [[False, True, False], [True] * 3]
    assert [text.get_text() for text in axes.texts] == ["out of reach", "0.10", "–", "0.16"]
    assert [(patch.get_y(), bool(patch.get_hatch())) for patch in axes.patches] == [(0.5, True)]
    assert "Not intervened on: VERB." in texts(figure)


@pytest.mark.parametrize(("change", "reach"), [(-2.5, 2.5), (0.0, 1)])
def test_surprisal_diverges_around_zero(change, reach):
    scores = grid({"surprisal_change": (change,)}, methods=["interchange"])
    (axes,) = intervention(
        replace(figure_data(scores), method="interchange", metric="surprisal_change")
    ).axes
    (bar,) = axes.child_axes
    assert axes.images[0].get_clim() == (-reach, reach)
    assert list(bar.lines[-1].get_ydata()) == [0, 0]


def test_values_that_do_not_fit_are_left_out():
    scores = grid({"p_error": 0.1}, layers=range(25), methods=METHODS)
    drawing = figure_data(scores, layers=range(25), style=Style(width=4))
    figure = intervention(replace(drawing, method="interchange", metric="p_error"))
    assert figure.get_figwidth() == pytest.approx(4)
    assert not figure.axes[0].texts


def test_the_largest_subsets_each_with_its_own_baseline():
    subsets = ["all", *(f"verb=v{i}" for i in range(1, 27))]
    scores = grid({"error_share": 0.5}, ["SUBJ"], [0], METHODS, subsets)
    figure = intervention_subsets(
        replace(figure_data(scores, ["SUBJ"], [0]), method="interchange", metric="error_share")
    )
    panels = figure.axes
    assert len(panels) == 24
    assert panels[0].get_title() == "verb=v3\nUntouched: 0.080, n = 103"
    assert panels[-1].images[0].get_array()[0, 0] == pytest.approx(0.37)
    assert "The 24 largest of 26 subsets are shown." in texts(figure)
