"""Probe metrics against use, the shares that methods recover, and the warnings."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, spearmanr

from probegrid.scores.tidy import Score
from probegrid.verdicts.cautions import probe_cautions, task_cautions, verdict_cautions
from probegrid.verdicts.effects import Effects, mean_effects, recovered_shares
from probegrid.verdicts.predictiveness import associations
from probegrid.verdicts.verdict import Verdict


def associated(values, effects, metric="accuracy"):
    cells = [(f"R{i % 5}", i // 5) for i in range(len(values))]
    scores = [
        Score("linear", *cell, "all", metric, value, 0, 1, 9)
        for cell, value in zip(cells, values, strict=True)
    ]
    verdicts = [
        Verdict(*cell, "", "yes", "yes" if e > 0.5 else "no", effect=e, effect_metric="error_share")
        for cell, e in zip(cells, effects, strict=True)
    ]
    return {a.statistic: a for a in associations(scores, verdicts, 0) if a.cells == "all"}


def test_the_statistics_agree_with_scipy_despite_ties():
    rng = np.random.default_rng(0)
    effects = rng.random(40).round(1)
    values = (effects + rng.random(40)).round(1)
    found, used = associated(values, effects), effects > 0.5
    assert found["spearman"].value == pytest.approx(spearmanr(values, effects).statistic)
    wins = mannwhitneyu(values[used], values[~used]).statistic
    assert found["auc"].value == pytest.approx(wins / used.sum() / (~used).sum())
    assert all(0 < own.low < own.value < own.high < 1 for own in found.values())
    shorter = associated(-values, effects, "codelength")
    assert shorter["auc"].value == found["auc"].value


def test_undefined_statistics_get_no_row_and_few_cells_no_certainty():
    assert set(associated(np.arange(10), np.linspace(0, 0.4, 10))) == {"spearman"}
    assert set(associated(np.ones(10), np.linspace(0, 1, 10))) == {"auc"}
    few = associated(np.arange(4), np.linspace(0, 1, 4))
    assert (few["spearman"][4:7], few["auc"][4:7]) == ((1, -1, 1), (1, 0, 1))
    assert associated(np.arange(10), np.linspace(0, 1, 10))["auc"].low < 0.5


def effects(changes):
    return Effects("surprisal_change", np.arange(100), changes, frozenset())


def test_a_share_is_a_ratio_of_paired_effects_in_the_used_cells():
    size = np.random.default_rng(0).random(100)
    full = effects({("A", 0): size, ("A", 1): -3 * size, ("B", 0): 0 * size})
    part = effects({("A", 0): size, ("A", 1): -size, ("B", 0): size})
    rows = recovered_shares("swap", part, full, [("A", 0), ("A", 1)], np.arange(100), 0)
    # The same pairs are drawn above and below the line, so the interval has no width here.
    assert {(s.region, s.layer): s[5:8] for s in rows} == {
        ("", None): pytest.approx([0.5] * 3),
        ("A", None): pytest.approx([0.5] * 3),
        ("A", 0): pytest.approx([1] * 3),
        ("A", 1): pytest.approx([1 / 3] * 3),
    }
    assert not list(recovered_shares("swap", part, full, [], np.arange(100), 0))


def test_an_effect_rests_on_the_scored_items():
    changes = np.where(np.arange(100) < 40, 0.25, np.nan)
    (row,) = mean_effects("swap", effects({("A", 0): changes}), np.arange(100), 0)
    assert (row.value, row.n) == (0.25, 40)


def untouched(**values):
    return [Score("none", "", None, "all", name, v, v, v, 50) for name, v in values.items()]


def test_a_failed_task_and_empty_answers_are_warned_of():
    assert not list(task_cautions(untouched(error_rate=0.1, p_correct=0.5, p_error=0.1), False))
    bad = untouched(error_rate=0.48, p_correct=0.001, p_error=0.001)
    fails, empty = task_cautions(bad, own_words=False)
    assert "wrong answer on 48% of 50" in fails
    assert "almost no probability: 0.002" in empty
    assert list(task_cautions(bad, own_words=True)) == [fails]


def test_a_small_test_split_is_warned_of():
    row = Verdict("A", 0, "undecided", "yes", "undecided", effect_n=64, smallest_effect=0.05)
    row = row._replace(effect_metric="error_share")
    (text,) = verdict_cautions([row], probes=1, sampled=True, pairs=(1000, 1000))
    assert all(part in text for part in ("too early", "64 pairs", "about 101", "`stop: decided`"))
    (text,) = verdict_cautions([row], probes=1, sampled=True, pairs=(64, 1000))
    assert all(part in text for part in ("too small", "`folds: 5`"))
    assert "bootstrap" not in text
    unprobed = row._replace(encoded="not_tested", used="no")
    assert not list(verdict_cautions([unprobed], probes=0, sampled=False, pairs=(1000, 1000)))
    wide = Score("mlp", "word", 0, "all", "accuracy", 0.5, 0.2, 0.8, 10)
    assert "0.20 to 0.80" in next(probe_cautions([wide]))
