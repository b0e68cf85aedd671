"""Inside the block: both engines against the hook loop, and the properties that must hold."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pytest
import torch
import transformers

from block_loop import BlockLoop, Route, Step
from in_process import Model, Study, cut_attention, table_of
from probegrid.engines.engine import Stored
from probegrid.engines.general import GeneralEngine
from probegrid.engines.gradients import attributed
from probegrid.engines.treatments import OUTPUT, Patch
from probegrid.errors import UserError
from probegrid.methods.interchange import interchange as take_twin
from probegrid.sites import ALL, Site
from tiny_models import FAMILIES, WIDTH
from verdicts.hand_built import save_hand_built_model

BLOCKS, HEADS = 3, 4
OF_HEADS = ("head", "query", "key", "value", "pattern")
COMPONENTS = ("residual", "attention", "mlp", *OF_HEADS)
COLUMNS = "ART ADJ SUBJ ADV VERB OBJ _end"
EQUAL = ("one: The|tall|boy|often|feeds|the cats|.", "many: The|tall|boys|often|feed|the cats|.")
# The tiny tokenizers spell out these nouns, and "go".
SPELLED = ("one: This||man|often|is|tall|.", "many: These||men|often|go|tall|.")
UNEQUAL = ("one: The|tall|ox|often|is||.", "many: The||oxen|often|are|cats|.")

ROUTES = [
    *(
        Route([Step(layer, component, 1 if component in OF_HEADS else None, region)])
        for layer in (1, 2, 3)
        for component in COMPONENTS
        for region in ("SUBJ", "ADV", None)
    ),
    *(Route([Step(2, component, None, "SUBJ", "zero")]) for component in COMPONENTS),
    *(Route([Step(layer, "score", None, "SUBJ", "cut")]) for layer in (1, 3)),
    Route([Step(layer, "score", 2, r, "cut") for layer in (1, 2, 3) for r in ("ART", "ADV")]),
    Route([Step(2, "score", 0, None, "cut")]),
    # The later patches are on earlier tokens, which a causal model's copies share until then.
    Route(
        [Step(1, "head", 0, "ADV"), Step(2, "mlp", None, "ART", "zero"), Step(3, "key", 3, None)]
    ),
    Route([Step(1, "mlp", None, "ADV"), Step(2, "residual", None, "ART", "zero")]),
    Route([Step(2, "head", 0, None), Step(2, "head", 3, "SUBJ"), Step(2, "value", 3, "SUBJ")]),
    *(Route([Step(layer, "head", 2, None)], []) for layer in (1, 3)),
    Route([Step(1, "mlp", None, None), Step(2, "head", 0, None)], []),
    *(Route([Step(1, "head", 2, None)], [(3, c, 1), (2, c, 0)]) for c in ("query", "key", "value")),
    Route([Step(2, "head", 2, "SUBJ")], [(3, "value", None), (2, "key", 0), (1, "key", 0)]),
    Route([Step(0, "residual", None, "SUBJ")], [(1, "key", 0), (2, "value", 1)]),
    Route([Step(3, "head", 2, None)], [(2, "query", 1)]),
]


def zero(tokens):
    return torch.zeros_like(tokens.values)


def treatment_of(route):
    def patch(step):
        site = Site.at(*step[:3], region=step.region or ALL)
        if step.edit == "cut":
            return cut_attention(step.layer, site.region, step.head)
        return Patch(site, take_twin) if step.edit == "twin" else Patch(site, zero, donor=None)

    receivers = route.receivers and tuple(Site.at(*point) for point in route.receivers)
    receivers = OUTPUT if route.receivers == [] else receivers
    return tuple(replace(patch(step), receivers=receivers) for step in route.steps)


def interchange(layer, component, head=None, region=ALL):
    return Patch(Site.at(layer, component, head, region=region), take_twin)


@torch.inference_mode()
def outcomes(engine, study, treatments, *stored):
    """[1 + treatment, trial, 2], untouched first."""
    logs, holds = engine.treated(study.trials, study.key, [(), *treatments], *stored)
    return torch.where(holds[..., None], logs, logs[0]).numpy()


@pytest.fixture(scope="module")
def engines(tiny):
    return cache(lambda family: tiny(family).engines())


@pytest.fixture(scope="module")
def loop(tiny):
    return cache(lambda f: BlockLoop(tiny(f).checkpoint.folder(), tiny(f).checkpoint.causal))


def study_of(model, *pairs, **options):
    return Study(model, table_of(COLUMNS, *pairs), unequal="last_token", **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_engine_agrees_with_the_hook_loop(tiny, engines, loop, family):
    study, expected = study_of(tiny(family), EQUAL, SPELLED, UNEQUAL), []
    assert len(study.trials) == 3
    for pair in study.table.pairs:
        own, twin = (dict(zip(COLUMNS.split(), t.cells, strict=True)) for t in pair.twins)
        score = partial(loop(family).log_probabilities, own, twin, "VERB", edits=ROUTES)
        expected.append(torch.stack([score([side["VERB"]]) for side in (own, twin)], 1))
    expected = torch.stack(expected, 1).numpy()
    # The others cannot reach the target: most are in the last block.
    assert (np.abs(expected - expected[0]).max((1, 2)) > 3e-4).mean() > 0.7
    for name, engine in engines(family).items():
        found = outcomes(engine, study, [*map(treatment_of, ROUTES)])
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_values_are_the_hook_loops(tiny, engines, loop, family):
    ids = tiny(family).tokenizer.encode("The tall boy often feeds the cats").ids
    expected = loop(family).values(ids)
    points = [Site.at(n, c) for n in (1, 3) for c in COMPONENTS] + [
        Site.at(0),
        Site.at(2, "key", 3),
    ]
    for engine in engines(family).values():
        for point, found in engine.values(torch.tensor([ids]), points).items():
            own = expected[point.layer, point.component]
            own = own.flatten(1) if point.number is None else own[:, point.number]
            torch.testing.assert_close(found[0], own, rtol=1e-4, atol=1e-4, msg=str(point))


@pytest.mark.parametrize("family", FAMILIES)
def test_all_heads_of_a_layer_together_equal_attention(tiny, engines, family):
    study = study_of(tiny(family), EQUAL)
    ways = [("head",), ("query", "key", "value"), ("pattern", "value")]
    for engine in engines(family).values():
        by_head = [tuple(interchange(2, c, h) for c in way for h in range(HEADS)) for way in ways]
        before, whole, *parts = outcomes(engine, study, [(interchange(2, "attention"),), *by_head])
        assert np.abs(whole - before).max() > 1e-3
        np.testing.assert_allclose(parts, [whole] * 3, rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_site_patched_gives_the_twins_output(tiny, engines, family):
    study, layers = study_of(tiny(family), EQUAL, both_directions=True), range(1, BLOCKS + 1)
    # The target's own token is the same in both twins, so the embeddings need no patch.
    ways = [("attention", "mlp"), ("head", "mlp"), ("head",), ("pattern", "value"), COMPONENTS]
    treatments = [tuple(interchange(n, c) for n in layers for c in way) for way in ways]
    for engine in engines(family).values():
        before, *after = outcomes(engine, study, treatments)
        twins = before[::-1, ::-1]
        assert np.abs(twins - before).max() > 1e-3
        np.testing.assert_allclose(after, [twins] * len(ways), rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_attribution_is_the_effect_of_a_small_edit(tiny, engines, family):
    def part(share, tokens):
        return torch.lerp(tokens.values, tokens.twin, share)

    study, step = study_of(tiny(family), EQUAL, SPELLED), 0.004
    heads = {c: 1 if c in OF_HEADS else None for c in COMPONENTS}
    treatments = [(interchange(n, c, heads[c]),) for n in (1, 3) for c in COMPONENTS]
    treatments += [(interchange(0, "residual", region="SUBJ"), interchange(2, "head", 0, "ADV"))]
    nudged = [
        tuple(replace(patch, edit=partial(part, share)) for patch in treatment)
        for share in (step, -step)
        for treatment in treatments
    ]
    for name, engine in engines(family).items():
        up, down = np.split(np.diff(outcomes(engine, study, nudged)[1:])[..., 0], 2)
        estimates = attributed(engine, study.trials, study.key, treatments).numpy()
        assert np.abs(estimates).max() > 0.01
        np.testing.assert_allclose(estimates, (up - down) / (2 * step), 0.01, 1e-3, err_msg=name)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_with_one_answer_attribution_estimates_the_change_of_surprisal(tiny, engines, family):
    study, step = study_of(tiny(family), EQUAL, answers="surprisal"), 0.01
    site = Site(ALL, 2, "mlp")
    treatments = [(Patch(site, lambda t, s=s: (1 + s) * t.values, None),) for s in (step, -step)]
    for engine in engines(family).values():
        _, up, down = outcomes(engine, study, treatments)[..., 0]
        estimate = attributed(engine, study.trials, study.key, treatments)[0]
        np.testing.assert_allclose(estimate, (down - up) / 2, rtol=0.02)


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_the_lens_reads_a_layer_as_if_it_were_the_last(tiny, engines, loop, family):
    study = study_of(tiny(family), EQUAL)
    (trial,), reference = study.trials, loop(family)
    ids, answers = list(trial.own.context()), [trial.own.target[0], trial.twin.target[0]]
    states, expected = reference.values(ids), []
    for layer in range(BLOCKS + 1):

        def skip(*point, x, layer=layer):
            if point == (BLOCKS, "residual"):
                x[0] = states[layer, "residual"]

        expected.append(reference.forward([ids], skip)[:, trial.own.read()].log_softmax(-1))
    for engine in engines(family).values():
        found = engine.lens(study.trials, study.key)
        np.testing.assert_allclose(found, torch.stack(expected)[..., answers], rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_a_donor_stands_for_the_twin(tiny, engines, family):
    study = study_of(tiny(family), EQUAL, UNEQUAL)
    others = {trial.item: study.trials[1 - n].own for n, trial in enumerate(study.trials)}
    patches = [interchange(2, "head", 1), interchange(1, "mlp", region="SUBJ")]
    donated = [(replace(patch, donor=lambda trial: others[trial.item]),) for patch in patches]
    for engine in engines(family).values():
        study.trials = study.tokenised.trials["test"]
        found, usual = (outcomes(engine, study, own) for own in (donated, [*zip(patches)]))
        study.trials = [replace(trial, twin=others[trial.item]) for trial in study.trials]
        np.testing.assert_allclose(found, outcomes(engine, study, [*zip(patches)]), atol=1e-5)
        assert np.abs(found - usual).max() > 1e-3


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_neither_stored_states_nor_the_batch_size_change_anything(tiny, family):
    study = study_of(tiny(family), EQUAL, SPELLED, both_directions=True)
    treatments, sentences = [*map(treatment_of, ROUTES[::4])], [t.own.cached for t in study.trials]
    rows = dict(zip(sentences, np.cumsum([0, *map(len, sentences)]), strict=False))
    for engine in tiny(family).engines().values():
        expected = outcomes(engine, study, treatments)
        for points in ([Site.at(0)], [Site.at(1), Site.at(2, "head")]):
            values = [engine.values(torch.tensor([ids]), points) for ids in sentences]
            readers = {p: np.concatenate([v[p][0] for v in values]).__getitem__ for p in points}
            engine.batch_size = 2 * len(points) - 1
            found = outcomes(engine, study, treatments, Stored(rows, readers))
            np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("family", ["bert", "gpt_neox", "gemma2"])
def test_in_bfloat16_the_general_engine_finds_the_same_components(tiny, engines, family):
    model, treatments = tiny(family), [(interchange(2, c),) for c in COMPONENTS]
    short = replace(model.checked, weight_map=None).start("bfloat16", "cpu")
    study = study_of(model, SPELLED)
    found, expected = (outcomes(e, study, treatments) for e in (short, engines(family)["general"]))
    assert 1e-4 < np.abs(found - expected).max() < 0.2


def test_what_cannot_reach_the_target_is_not_run(tiny, engines):
    study = study_of(tiny("gpt2"), EQUAL)
    direct = replace(interchange(1, "head", 0, "SUBJ"), receivers=OUTPUT)
    idle = [interchange(1, "head", 0, "ADJ"), interchange(3, "query", 0, "SUBJ"), direct]
    treatments = [*zip(idle), (interchange(3, "key", 0, "SUBJ"),)]
    _, holds = engines("gpt2")["tuned"].treated(study.trials, study.key, treatments)
    assert holds[:, 0].tolist() == [False, False, False, True]


_SINKS = {"num_attention_heads": 8, "head_dim": 4, "intermediate_size": 8, "num_local_experts": 4}


@pytest.mark.parametrize(
    ("kind", "settings", "has"),
    [
        ("bloom", {"n_head": 4}, "residual, attention, mlp, head, neuron"),
        # Its attention has sinks, which ours has not.
        ("gpt_oss", _SINKS, "residual, attention, mlp, head"),
        ("mamba", {"state_size": 2}, "residual"),
    ],
)
def test_a_component_that_a_family_lacks_is_refused_by_name(kind, settings, has):
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 2, "vocab_size": 30, "use_cache": False}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes | settings)
    engine = GeneralEngine(transformers.AutoModelForCausalLM.from_config(config).eval(), True)
    with pytest.raises(UserError, match=f"`query` cannot be used .* {kind} .* are: {has}\\.$"):
        engine.require([Site.at(1, "query", 0)])
    with pytest.raises(UserError, match="`cut_attention` cannot be used"):
        engine.require([cut_attention(1, "SUBJ").site])


def test_two_redundant_positions_matter_only_together(tmp_path):
    model = Model(save_hand_built_model(tmp_path))
    # The mask hears every "cat" alike. Made so loud, any majority of them settles the answer.
    model.loaded.bert.encoder.layer[0].attention.output.dense.weight.data[:, 0] *= 100
    two = table_of("A B VERB", ("one: cat|cat|is", "many: cats|cats|are"))
    three = table_of("A B _judge VERB", ("one: cat|cat|cat|is", "many: cats|cats|cats|are"))
    ways = [(two, partial(cut_attention, 1)), (three, partial(interchange, 1, "value", 0))]
    for (table, patch), engine in product(ways, model.engines().values()):
        study = Study(model, table, both_directions=True)
        logs = outcomes(engine, study, [(patch("A"),), (patch("B"),), (patch("A"), patch("B"))])
        before, a, b, both = 1 / (1 + np.exp(-np.diff(logs)))  # The wrong answer's share.
        assert before.max() < 0.01
        assert np.abs([a, b] - before).max() < 1e-3
        assert both.min() > 0.49
