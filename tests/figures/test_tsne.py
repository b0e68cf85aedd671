import numpy as np
from matplotlib.colors import to_rgb

from figures.synthetic_scores import figure_data, table, texts
from probegrid.figures.tsne import tsne


def test_a_panel_a_layer_and_a_colour_a_type():
    points = np.arange(8.0).reshape(4, 2)
    figure = tsne(
        figure_data(table([]), points={6: -points, 3: points}, labels=["VP", "none", "_NP", "VP"])
    )
    assert [axes.get_title() for axes in figure.axes] == ["Layer 3", "Layer 6"]
    verbs, _, others = figure.axes[1].lines
    assert verbs.get_xydata().tolist() == [[0, -1], [-6, -7]]
    assert verbs.get_rasterized()
    assert len(set(to_rgb(others.get_color()))) == 1
    assert [texts(legend) for legend in figure.legends] == [["VP (2)", "_NP (1)", "none (1)"]]
