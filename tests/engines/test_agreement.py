"""Each engine against the hook loop, in log-probability, on every item and in every cell."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from in_process import Study, table_of, write_caches
from probegrid.activations.cache import open_cache
from probegrid.engines.copies import Copies, Rewrite
from probegrid.engines.engine import Engine, Stored
from probegrid.engines.general import GeneralEngine
from probegrid.engines.products import PRODUCTS, Product
from probegrid.engines.treatments import Patch
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
from probegrid.interventions.sweep import Task, run_baseline, run_sweep
from probegrid.methods.interchange import interchange
from probegrid.methods.reflection import reflection
from probegrid.sites import Site
from tiny_models import FAMILIES

COLUMNS = "ART ADJ SUBJ VERB OBJ _end"
# The tiny tokenizers spell out "ox", "ran", "go" and the like.
PAIRS = table_of(
    COLUMNS,
    ("one: This|tall|boy|feeds|the cats|.", "many: These|tall|boys|feed|the cats|."),
    ("many: The||men|go|the dog|.", "one: The||man|ran|the dog|."),
    ("one: The|tall|ox|is||.", "many: The||oxen|go|cats|."),
    ("me: ||I|am|tall|.", "many: The||dogs|are|tall|."),
)
SHARED = table_of(
    COLUMNS,
    ("good: This|tall|boy|sleeps||.", "bad: These|tall|boys|sleeps||."),
    ("bad: The||men|ran|often|.", "good: The||man|ran|often|."),
)
LISTS = {"one": ["is", "feeds", "'s"], "many": ["are", "go", "feed"], "me": ["am"]}
DESIGNS = {
    "pair": (PAIRS, "pair", True),
    "surprisal": (SHARED, "surprisal", True),
    "lists": (PAIRS, LISTS, False),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("family", FAMILIES)
def test_each_engine_agrees_with_the_hook_loop(tiny, tmp_path, family, design):
    table, answers, both = DESIGNS[design]
    study = Study(tiny(family), table, answers, unequal="last_token", both_directions=both)
    assert len(study.trials) == len(table.pairs) * (1 + both)
    expected = study.by_hook_loop()
    assert np.abs(expected[1:, :, 0] - expected[0, :, 0]).max() > 0.02
    for name, engine in study.model.engines(tmp_path).items():
        found = study.by_engine(engine, tmp_path)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=name)


JOINT = [
    [(1, "ART", "interchange"), (1, "SUBJ", "interchange")],
    [(layer, "SUBJ", "reflection") for layer in (0, 1, 2)],
    # The later patch is on earlier tokens, which a causal model's copies would otherwise share.
    [(0, "SUBJ", "interchange"), (2, "ART", "reflection")],
    [(2, "ART", "reflection"), (1, "ADJ", "interchange")],
    [(1, "SUBJ", "interchange"), (3, "SUBJ", "reflection"), (3, "ADJ", "reflection")],
    [(2, "SUBJ", "interchange"), (2, "SUBJ", "reflection")],
]


@pytest.mark.parametrize("family", ["bert", "albert", "gpt2", "llama", "gpt_neox"])
def test_treatments_of_several_patches_agree_with_the_hook_loop(tiny, family):
    study = Study(tiny(family), PAIRS, unequal="last_token", both_directions=True)
    joint = JOINT + [[(0, "SUBJ", "interchange"), (3, "MASK", "reflection")]] * (
        "MASK" in study.regions
    )
    edits = {
        "interchange": interchange,
        "reflection": partial(reflection, probe=(study.weights, study.biases)),
    }
    treatments = {
        Site(str(own), 0): tuple(Patch(Site(region, n), edits[name]) for n, region, name in own)
        for own in joint
    }
    before, *expected = study.by_hook_loop(joint)
    assert (np.abs(expected - before).max((1, 2)) > 1e-3).all()
    for name, engine in study.model.engines().items():
        task = Task(engine, study.trials, study.key)
        outcomes = run_sweep(task, treatments, run_baseline(task).before)
        found = np.where(outcomes.eligible[..., None], outcomes.after, before)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("family", ["gpt2", "llama", "gpt_neox"])
def test_the_tokens_before_a_patch_are_taken_from_the_stored_layers(tiny, tmp_path, family):
    study = Study(tiny(family), PAIRS, unequal="last_token", both_directions=True)
    engine = study.model.engines()["tuned"]
    paths = write_caches(tmp_path, engine, study.tokenised, study.model.card.width)
    sites = [[Site(region, 0)] for region in study.regions]
    sites += [[Site.at(1, part, 1, region="SUBJ")] for part in ("head", "key")]
    sites += [[Site("SUBJ", 0), Site("ART", 1, "mlp"), Site("ADJ", 2)]]
    treatments = [tuple(Patch(site, interchange) for site in own) for own in sites]
    found = []
    with ExitStack() as files:
        caches = [files.enter_context(open_cache(path)) for path in paths]
        for layers in ([0, 1], [0, 2], [0, 1, 2]):
            readers = {Site.at(layer): caches[layer].states for layer in layers}
            stored = Stored(study.tokenised.rows.finish().whole_sentences(), readers)
            with FlopCounterMode(display=False) as counter:
                logs, run = engine.treated(study.trials, study.key, treatments, stored)
            found.append((logs[run], counter.get_total_flops()))
    logs, run = study.model.engines()["general"].treated(study.trials, study.key, treatments)
    for own, _ in found:
        torch.testing.assert_close(own, logs[run], rtol=0, atol=1e-4)
    assert found[2][1] < min(found[0][1], found[1][1])


@pytest.mark.parametrize("point", [Site.at(4), Site.at(0, "mlp")])
def test_a_point_that_the_engine_lacks_is_refused(tiny, point):
    study = Study(tiny("bert"), PAIRS, unequal="last_token")
    treatment = (
        Patch(Site("SUBJ", 0), interchange),
        Patch(point._replace(region="SUBJ"), interchange),
    )
    with pytest.raises(ValueError, match="has no Site"):
        study.model.engines()["tuned"].treated(study.trials, study.key, [treatment])


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])  # Exact GELU, tanh GELU and SiLU.
def test_the_onednn_product_agrees_with_the_hook_loop(tiny, tmp_path, family):
    study = Study(tiny(family), PAIRS, layers=[0, 2], unequal="last_token")
    found = study.by_engine(
        TunedEngine(study.model.checked.weight_map, PRODUCTS["onednn"]), tmp_path
    )
    np.testing.assert_allclose(found, study.by_hook_loop(), rtol=0, atol=1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("transposed", [False, True])
def test_a_weight_is_packed_once_it_is_much_used_and_that_changes_no_bit(transposed):
    x, weight = torch.randn(2, 400, 96, generator=torch.Generator().manual_seed(0))
    weight = weight.T.contiguous().T if transposed else weight
    product = PRODUCTS["onednn"](weight, x[:, 0].clone(), torch.float32)
    results = [(product(x, "gelu"), product.weight.is_mkldnn) for _ in range(3)]
    assert [packed for _, packed in results] == [False, False, True]
    assert torch.equal(results[0][0], results[2][0])
    expected = torch.nn.functional.gelu(x @ weight.T + x[:, 0])
    torch.testing.assert_close(results[0][0], expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_bfloat16_is_used_and_stays_near_the_hook_loop(tiny, tmp_path, family):
    study = Study(tiny(family), PAIRS, layers=[1], unequal="last_token")
    model, expected = study.model, study.by_hook_loop()
    general = GeneralEngine(model.loaded, model.checkpoint.causal, precision="bfloat16")
    for engine in (general, TunedEngine(model.checked.weight_map, precision="bfloat16")):
        error = np.abs(study.by_engine(engine, tmp_path) - expected)
        assert 1e-3 < error.max() < 0.2


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_general_engine_agrees_without_its_shortcuts(tiny, tmp_path, family):
    study = Study(tiny(family), PAIRS, unequal="last_token")
    engine = GeneralEngine(study.model.loaded, study.model.checkpoint.causal, shortcuts=False)
    found = study.by_engine(engine, tmp_path)
    np.testing.assert_allclose(found, study.by_hook_loop(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_patching_a_sentence_with_itself_changes_nothing(tiny, tmp_path, family):
    # An answer of several tokens is run even so, and one of one token is skipped.
    table = table_of(
        "SUBJ VERB OBJ",
        ("a: The ox|go|often", "b: The ox|is|often"),
        ("a: The ox|are|often", "b: The ox|is|often"),
    )
    study = Study(tiny(family), table)
    for engine in study.model.engines().values():
        for layer, task in study.tasks(engine, tmp_path):
            same = (Patch(Site("SUBJ", layer), lambda tokens: tokens.values),)
            after, moved = engine.treated(task.trials, task.key, [same], task.stored)
            assert not moved.any()
            before = engine.untouched(task.trials, task.key, task.stored)
            torch.testing.assert_close(after[0, 0], before[0], rtol=0, atol=1e-5)
        found = study.by_engine(engine, tmp_path)
        interchanged = found[1:].reshape(-1, 2, len(study.regions), 2, 2)[:, 0]
        assert np.abs(interchanged - found[0]).max() < 1e-5


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_patching_every_token_gives_the_twins_output(tiny, family):
    model = tiny(family)
    ids = torch.tensor([model.tokenizer.encode(text).ids for text in ("The man is", "The men are")])
    source, read = torch.arange(2), torch.full((2,), ids.shape[1] - 2)
    twins = model.loop.model(ids.flip(0)).logits[source, read].log_softmax(-1)
    assert (twins[0] - twins[1]).abs().max() > 0.01
    for engine in model.engines().values():
        for layer, states in enumerate(engine.states(ids)):
            swap = Rewrite(Site.at(layer), torch.arange(ids.numel()), states.flip(0).flatten(0, 1))
            found = engine.resume(Copies(layer, ids, states, read, source, [swap]))
            torch.testing.assert_close(found.log_softmax(-1), twins, rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_batch_size_changes_nothing(tiny, tmp_path, family):
    table = table_of(
        "SUBJ VERB OBJ",
        ("one: This boy|is|tall", "many: These boys|are|tall"),
        ("many: The cats|go|often", "one: The cat|sleeps|often"),
    )
    study = Study(tiny(family), table, layers=[1], both_directions=True)
    for engine in study.model.engines().values():
        engine.batch_size = 1
        one = study.by_engine(engine, tmp_path)
        engine.batch_size = 64
        np.testing.assert_allclose(one, study.by_engine(engine, tmp_path), rtol=0, atol=2e-5)


class Cramped(Engine):
    """An engine with memory for so many sentences."""

    def __init__(self, engine, room):
        self.engine, self.room = engine, room
        super().__init__(engine.blocks, engine.causal, engine.device)

    def states(self, ids, wanted=None, lead=None):
        for layer, states in enumerate(self.engine.states(ids, wanted)):
            if layer == 2:  # By now some layers have been written.
                self._hold(len(ids))
            yield states

    def resume(self, copies):
        self._hold(len(copies.ids))
        return self.engine.resume(copies)

    def observe(self, copies, points):
        return self.engine.observe(copies, points)

    def predictions(self, ids, wanted):
        return self.engine.predictions(ids, wanted)

    def _hold(self, sentences):
        if sentences > self.room:
            raise torch.OutOfMemoryError


def test_a_batch_that_runs_out_of_memory_is_halved(tiny, tmp_path, caplog):
    study = Study(tiny("bert"), PAIRS, unequal="last_token", both_directions=True)
    engine = study.model.engines()["tuned"]
    found = study.by_engine(Cramped(engine, 1), tmp_path)
    assert "ran out of memory; halving" in caplog.text
    np.testing.assert_allclose(found, study.by_engine(engine, tmp_path), rtol=0, atol=2e-5)
    with pytest.raises(UserError, match="does not fit in memory"):
        study.by_engine(Cramped(engine, 0), tmp_path)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_sentences_of_unequal_lengths_share_their_products(tiny, monkeypatch, family):
    study, rows, multiply = Study(tiny(family), PAIRS, unequal="last_token"), [], Product.__call__
    engine = TunedEngine(study.model.checked.weight_map)
    treatments = [(Patch(Site(region, 0), interchange),) for region in ("ART", "SUBJ")]

    def counted(product, x, *rest):
        rows[-1].append(len(x))
        return multiply(product, x, *rest)

    def sweep(joins):
        engine.joins = joins
        rows.append([])
        with torch.inference_mode():
            return engine.treated(study.trials, study.key, treatments)[0]

    monkeypatch.setattr(Product, "__call__", counted)
    torch.testing.assert_close(sweep(True), sweep(False), rtol=0, atol=1e-5)
    joined, apart = rows
    assert sum(joined) == sum(apart)
    assert len(joined) < len(apart) / 2
