import numpy as np
import pytest

from probegrid.scores.bootstrap import mean_intervals
from probegrid.scores.tidy import Score, read_scores, write_scores


def test_the_interval_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(size=3000)
    value, low, high = mean_intervals({"x": values}, np.arange(3000), 0)["x"]
    assert value == pytest.approx(values.mean())
    assert high - low == pytest.approx(2 * 1.96 / 3000**0.5, rel=0.1)


def test_more_tokens_of_the_same_sentences_do_not_narrow_it():
    values = np.random.default_rng(0).normal(size=100)
    once = mean_intervals({"x": values}, np.arange(100), 0)
    fivefold = mean_intervals({"x": values.repeat(5)}, np.arange(100).repeat(5), 0)
    assert fivefold["x"] == pytest.approx(once["x"])


def test_a_perfect_share_is_not_called_certain():
    found = mean_intervals({"all": np.ones(10, bool), "none": np.zeros(10, bool)}, np.arange(10), 0)
    assert found["all"] == pytest.approx((1, 0.6915, 1), abs=1e-4)
    assert found["none"] == pytest.approx((0, 0, 0.3085), abs=1e-4)


def test_scores_read_back_with_awkward_names(tmp_path):
    scores = [
        Score("none", "", None, 'kind="NA"', "p_error", 0.25, 0.125, 0.5, 3),
        Score("linear", "null", 0, "all", "accuracy", 1.0, 0.5, 1.0, 4),
    ]
    write_scores(tmp_path / "scores.tsv", scores)
    assert read_scores([tmp_path / "scores.tsv"]) == scores
