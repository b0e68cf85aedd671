"""Answers of which one begins another, such as `go` and `goes`, under each kind of method."""

import numpy as np
import pytest
import torch

from block_loop import BlockLoop, Route, Step
from in_process import Study, cut_attention, table_of
from probegrid.engines.gradients import attributed
from probegrid.engines.treatments import OUTPUT, Patch
from probegrid.methods.interchange import interchange
from probegrid.sites import Site

COLUMNS = "ART SUBJ VERB OBJ _end"
# The tiny tokenizers spell out these verbs, but for `is` and `are`.
NESTED = table_of(
    COLUMNS,
    ("one: This|boy|goes|often|.", "many: These|boys|go|often|."),
    ("many: The|cats|run||.", "one: The|cat|runs||."),
    ("one: The|dog|is||.", "many: The|dogs|are||."),
)


def sentences(pair):
    return [dict(zip(NESTED.columns, twin.cells, strict=True)) for twin in pair.twins]


@pytest.mark.parametrize("family", ["gpt2", "llama", "gpt_neox", "gemma"])
def test_patches_agree_with_the_hook_loop(tiny, tmp_path, family):
    study = Study(tiny(family), NESTED, layers=[0, 2], both_directions=True)
    assert len(study.key.boundaries) == 2
    expected = study.by_hook_loop()
    for name, engine in study.model.engines().items():
        found = study.by_engine(engine, tmp_path)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=name)


def test_listed_words_are_not_counted_twice_nor_for_a_rival(tiny):
    words = {"one": ["goes", "is", "feeds", "ran"], "many": ["go", "are", "feed", "ox", "oxen"]}
    study = Study(tiny("gpt2"), NESTED, words)
    loop, rivals = study.model.loop, [*words["one"], *words["many"]]
    expected = [
        [loop.log_probabilities(*sentences(p), "VERB", words[t.label], [], rivals) for t in p.twins]
        for p in NESTED.pairs
    ]
    for engine in study.model.engines().values():
        found = engine.untouched(study.trials, study.key)
        np.testing.assert_allclose(found, np.array(expected)[..., 0], rtol=0, atol=1e-4)


def test_heads_paths_and_cuts_agree_with_the_block_loop(tiny):
    study = Study(tiny("gpt2"), NESTED)
    head, step = Site.at(2, "head", 1, region="SUBJ"), Step(2, "head", 1, "SUBJ")
    treatments = [
        (),
        (Patch(head, interchange),),
        (Patch(head, interchange, receivers=OUTPUT),),
        (cut_attention(2, "SUBJ"),),
    ]
    routes = [Route([step]), Route([step], []), Route([Step(2, "score", None, "SUBJ", "cut")])]
    loop = BlockLoop(study.model.checkpoint.folder(), True)
    expected = [
        [loop.log_probabilities(*two, "VERB", [side["VERB"]], routes) for side in two]
        for two in map(sentences, NESTED.pairs)
    ]
    for engine in study.model.engines().values():
        found, moved = engine.treated(study.trials, study.key, treatments)
        assert moved.all()
        np.testing.assert_allclose(found.permute(1, 2, 0), np.array(expected), rtol=0, atol=1e-4)


def test_the_lens_and_attribution_include_the_boundary(tiny):
    study = Study(tiny("gpt2"), NESTED)

    def nudge(tokens):
        return tokens.values + 0.003 * (tokens.twin - tokens.values)

    asked, small = (study.trials, study.key), [(Patch(Site("SUBJ", 1), nudge),)]
    engine = study.model.checked.start(device="cpu", gradients=True)
    before, after = engine.untouched(*asked), engine.treated(*asked, small)[0]
    torch.testing.assert_close(engine.lens(*asked)[-1], before, rtol=0, atol=1e-4)
    change = (after - before).diff()[..., 0].float()
    assert change.abs().min() > 1e-4
    torch.testing.assert_close(attributed(engine, *asked, small), change, rtol=0.03, atol=2e-5)


@pytest.mark.parametrize(("short", "long"), [("New", "New York"), ("他", "他们")])
def test_an_answer_excludes_a_longer_one_that_no_boundary_parts_from_it(tiny, short, long):
    study = Study(tiny("gpt2"), table_of(COLUMNS, (f"a: A|boy|{short}||", f"b: A|cat|{long}||")))
    (trial,), tokenizer = study.trials, study.model.tokenizer
    ids, going_on = trial.own.sentence, trial.twin.target[len(trial.own.target)]
    with torch.no_grad():
        logs = study.model.loop.model(torch.tensor([ids])).logits[0].log_softmax(-1)
    pieces = enumerate(tokenizer.pieces(list(range(logs.shape[1]))))
    ends = [t for t, piece in pieces if piece[0] == "Ġ" or piece == "</s>" or not short.isascii()]
    expected = sum(logs[at - 1, ids[at]] for at in trial.own.regions["VERB"])
    expected += logs[-1, [token for token in ends if token != going_on]].logsumexp(0)
    found = study.model.engines()["tuned"].untouched(study.trials, study.key)[0, 0]
    assert found.item() == pytest.approx(expected.item(), abs=1e-4)
