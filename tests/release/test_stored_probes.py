"""What each release stored still opens whole. A folder in tests/stored is never remade.

Each holds part of that release's results on the model of verdicts/hand_built.py.
"""

from pathlib import Path

import numpy as np
import pytest

from probegrid import __version__, api

RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob("stored/*/scores.tsv"))


def test_this_release_has_left_its_files():
    assert __version__ in [release.name for release in RELEASES]


@pytest.mark.parametrize("method", ["linear", "mlp"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_stored_probe_on_a_stored_cache_gives_the_stored_tables(release, method):
    rows, states = api.load_cache("s", "built", "READ", 0, release)
    assert rows["split"].value_counts().to_dict() == {"train": 8, "test": 4, "dev": 2}
    probe, labels = api.load_probe("s", "built", "READ", 0, method, release)
    test = rows[rows["split"] == "test"].sort_values("item")
    logs = probe.log_probabilities(states)[test.index, test["label"].map(labels.index)]
    bits = 1 + logs / np.log(2)  # The training labels are balanced.

    items = api.load_items("s", "built", release).query("method == @method")
    np.testing.assert_allclose(items["v_information"], bits, atol=1e-5)
    scores = api.load_scores(release).query("method == @method and metric == 'v_information'")
    assert scores["value"].item() == pytest.approx(bits.mean(), abs=1e-5)
