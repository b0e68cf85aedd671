"""The map of heads and the circuit's diagram show what their rows say."""

from dataclasses import replace

import pandas as pd
import pytest

from figures.synthetic_scores import texts
from probegrid.config.schema import Study
from probegrid.figures.circuits import circuit, heads
from probegrid.figures.page import FigureData
from probegrid.methods.catalogue import catalogue
from probegrid.scores.tidy import Score
from probegrid.verdicts.claims import claim
from probegrid.verdicts.verdict import Verdict


def data(*rows, **more):
    scores = [
        Score(method, "END", int(head[1]) + 1, "all", "restored", v, v - w, v + w, 9, "head", head)
        for method, head, v, w in rows
    ]
    return FigureData(
        pd.DataFrame([claim(score, 0) for score in scores]), "t", ("END",), (0, 1, 2, 3), **more
    )


def test_an_edge_is_as_wide_as_its_effect_and_an_unsure_one_is_left_out():
    rows = [("path:d", "L2H1", 0.8, 0.1), ("path:d", "L2H0", -0.4, 0.1), ("path:d", "L1H0", 0.5, 1)]
    given = data(
        *rows,
        ("path:q", "L0H3", 0.2, 0.1),
        receivers={"path:d": ("", []), "path:q": ("query", ["L2H1"])},
    )
    (axes,) = circuit(given).axes
    widths = sorted(line.get_linewidth() for line in axes.lines if line.get_linestyle() == "-")
    assert [width / widths[-1] for width in widths] == pytest.approx([0.25, 0.5, 1])
    places = {text.get_text().split()[0]: text.get_position() for text in axes.texts}
    assert set(places) == {"L0H3:", "q", "L2H0:", "L2H1:", "d"}
    (dotted,) = (line.get_xydata() for line in axes.lines if line.get_linestyle() == ":")
    assert [*dotted[0], *dotted[-1]] == pytest.approx([*places["q"], *places["L2H1:"]])


def test_a_faint_edge_that_is_shown_is_drawn_and_a_path_is_said_to_run_through_the_mlps():
    given = data(("path:d", "L2H1", 0.8, 0.1), ("path:d", "L1H0", 0.04, 0.01), method="path:d")
    study = Study(name="s", kind="pairs", paths=[{"name": "d", "to": "output"}])
    caveat = catalogue().intervention("path:d").caveat(study, "d")
    given = replace(given, receivers={"path:d": ("", [])}, caveat=caveat)
    assert "L1H0:" in {text.get_text().split()[0] for text in circuit(given).axes[0].texts}
    for figure, said in ((circuit(given), "One via MLPs"), (heads(given), "through the MLPs")):
        assert said in " ".join(" ".join(texts(figure)).split())


def test_a_head_lies_where_its_name_says_and_is_framed_if_used():
    rows = [("m", f"L{block}H{n}", block + n / 10, 0.01) for block in (1, 2) for n in range(3)]
    used = Verdict("END", 3, "used", component="head", head="L2H1")
    axes = heads(data(*rows, method="m", verdicts=[used])).axes[0]
    assert axes.images[0].get_array().tolist() == [[1, 2], [1.1, 2.1], [1.2, 2.2]]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "2"]
    assert [frame.get_xy() for frame in axes.patches] == [(0.5, 0.5)]
