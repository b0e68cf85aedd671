import numpy as np
import pytest

from in_process import Model, align, table_of, write_caches
from probegrid import api
from probegrid.errors import UserError
from probegrid.probes.probe import Probe
from probegrid.scores.tidy import Score, write_table
from tiny_models import WIDTH, save_tiny_model


def test_scores_keep_words_as_words(tmp_path):
    rows = [
        ("007", "NA", "none", "", None, "all", "p_error", 0.5, 0.25, 0.75, 4, "", ""),
        ("007", "NA", "linear", "null", 3, "all", "accuracy", 1.0, 0.5, 1.0, 4, "head", "L2H0"),
    ]
    write_table(tmp_path / "scores.tsv", ("study", "model", *Score._fields), rows)
    scores = api.load_scores(tmp_path)
    assert tuple(scores.iloc[1]) == rows[1]
    assert scores["layer"].isna().tolist() == [True, False]


def test_a_loaded_probe_runs_on_a_loaded_cache(tmp_path):
    model = Model(save_tiny_model(tmp_path / "model", words=["cat", "cats", "is", "are"]))
    table = table_of("SUBJ VERB", ("one: cat|is", "many: cats|are"))
    tokenised = align(table, model.tokenizer, both_directions=True)
    run = tmp_path / "s/m"
    for folder in ("activations", "tokens", "cells/linear/SUBJ"):
        (run / folder).mkdir(parents=True)
    engine = model.engines()["tuned"]
    write_caches(run / "activations", engine, tokenised, WIDTH)
    tokenised.items.save(run / "tokens/items.json")

    rows, states = api.load_cache("s", "m", "SUBJ", 1, tmp_path)
    assert rows[["token", "label"]].to_numpy().tolist() == [[1, "one"], [1, "many"]]
    nearest = Probe((states.T,), (-(states**2).sum(1) / 2,))
    nearest.save(run / "cells/linear/SUBJ/1.probe.npz")
    probe, labels = api.load_probe("s", "m", "SUBJ", 1, results=tmp_path)
    assert np.array(labels)[probe.log_probabilities(states).argmax(1)].tolist() == ["one", "many"]
    with pytest.raises(UserError, match="The residual stream has no head 'L0H1'"):
        api.load_probe("s", "m", "SUBJ", 1, results=tmp_path, head="L0H1")
    with pytest.raises(UserError, match="has no region 'OBJ'"):
        api.load_cache("s", "m", "OBJ", 1, tmp_path)
    with pytest.raises(UserError, match=r"layer_9\.h5 does not exist"):
        api.load_cache("s", "m", "SUBJ", 9, tmp_path)
