"""Edges, nodes and neurons on tiny models of every family, against plain references."""

from functools import cache

import numpy as np
import pytest
import torch

from edge_loop import EdgeLoop
from in_process import align, table_of
from probegrid.discovery.banks import Banks, neurons, nodes
from probegrid.discovery.edges import Edges
from probegrid.discovery.ranking import rank
from probegrid.engines.gradients import log_odds
from probegrid.engines.registry import FAMILIES as TUNED
from probegrid.engines.tuned import TunedEngine
from probegrid.tokens.answers import answer_key
from probegrid.tokens.trials import Trial
from tiny_models import FAMILIES

WIRED = [family for family in FAMILIES if family in TUNED]
COLUMNS = "_lead SUBJ ADV VERB"
PLAIN = table_of(
    COLUMNS,
    ("sg: The tall|boy|often|is", "pl: The tall|boys|often|are"),
    ("pl: This tall|cats|often|are", "sg: This tall|cat|often|is"),
    ("sg: The|dog|often the tall cat feeds|is", "pl: The|dogs|often the tall cat feeds|are"),
)
# Twins of unequal length, and answers of several tokens.
AWKWARD = table_of(
    COLUMNS,
    ("sg: The|tall boy|often|go", "pl: The|boys|often|went"),
    ("sg: The tall|cat|often|go", "pl: The tall|the cats|often|went"),
    ("sg: The tall|dog|often|is", "pl: The tall|dogs|often|are"),
)


class Case:
    def __init__(self, model, table):
        self.model, self.causal = model, model.checkpoint.causal
        tokenised = align(table, model.tokenizer, unequal="last_token")
        self.trials = tokenised.trials["test"]
        self.key = answer_key("pair", self.trials, tokenised.items.labels, model.tokenizer)
        self.engines = model.engines()
        self.engine = self.engines.get("tuned", self.engines["general"])

    def edges(self):
        return Edges(self.engine, self.key)

    def scores(self, space, steps, trials=None):
        trials = trials or self.trials
        return rank(space, trials, np.arange(len(trials)), log_odds, steps).totals

    def odds(self, logits, trial):
        right, wrong = (self.key.sets[choice][0][0] for choice in self.key.choices[trial.item])
        return float(logits[trial.own.read(), wrong] - logits[trial.own.read(), right])


@pytest.fixture(scope="module")
def case(tiny):
    made = {}

    def case(family, table=PLAIN):
        if (name := (family, repr(table))) not in made:
            made[name] = Case(tiny(family), table)
        return made[name]

    return case


@cache
def loop_of(model):
    return EdgeLoop(model.checkpoint.folder(), model.checkpoint.causal)


def contexts(trial):
    return list(trial.own.context()), list(trial.twin.context())


@pytest.mark.parametrize("family", WIRED)
def test_a_circuit_and_a_single_edge_equal_the_reference(case, family):
    given = case(family)
    space, loop, trial = given.edges(), loop_of(given.model), given.trials[2]
    (own, twin), count = contexts(trial), len(space.names)
    twins, rng = loop.through(twin)[1], np.random.default_rng(0)
    circuits = [rng.random(count) < share for share in (0.2, 0.8)]
    circuits += [np.arange(count) != space.names.index(("L0H1", "L1H2.key"))]
    found = log_odds(space.outcomes(given.trials, circuits))[:, 2]
    for circuit, value in zip(circuits, found, strict=True):
        kept = dict(zip(space.names, circuit, strict=True))
        logits, _ = loop.through(own, lambda s, r, x, kept=kept: x if kept[s, r] else twins[s])
        assert value == pytest.approx(given.odds(logits, trial), abs=1e-4)
    assert len(set(found.round(decimals=4).tolist())) == 3


@pytest.mark.parametrize("family", ["bert", "gpt2", "gpt_neox", "gemma2"])
def test_integrated_gradients_are_the_references_mean_slope(case, family):
    given, steps = case(family), 2
    space, loop, trial = given.edges(), loop_of(given.model), given.trials[0]
    own, twin = contexts(trial)
    ours, theirs = loop.through(own)[1], loop.through(twin)[1]
    scores = given.scores(space, steps)[0]

    def slope(edge, share):
        start = torch.lerp(theirs["input"], ours["input"], share)

        def moved(by):
            change = by * (theirs[edge[0]] - ours[edge[0]])
            logits, _ = loop.through(own, lambda *at: at[2] + change * (at[:2] == edge), start)
            return given.odds(logits, trial)

        return (moved(0.02) - moved(-0.02)) / 0.04

    for edge in [("input", "L1H3.value"), ("L0H2", "MLP1")]:
        expected = np.mean([slope(edge, (k + 1) / steps) for k in range(steps)])
        assert scores[space.names.index(edge)] == pytest.approx(expected, rel=0.01, abs=5e-5)


@pytest.mark.parametrize("table", [PLAIN, AWKWARD], ids=["plain", "awkward"])
@pytest.mark.parametrize("family", WIRED)
def test_no_edge_gives_the_twins_output_and_all_the_models_own(case, family, table):
    given = case(family, table)
    space, engine = given.edges(), given.engines["general"]
    found = space.outcomes(
        given.trials, [np.full(len(space.names), kept) for kept in (False, True)]
    )
    turned = [Trial(trial.item, trial.twin, trial.own) for trial in given.trials]
    with torch.no_grad():
        expected = [engine.untouched(trials, given.key) for trials in (turned, given.trials)]
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", WIRED)
def test_a_nodes_edges_together_are_that_node(case, family):
    given = case(family)
    space, general = given.edges(), given.engines["general"]
    of_nodes = Banks(general, given.key, "node", nodes(general))
    senders = np.array([of_nodes.senders.index(sender) for sender, _ in space.names])
    each = range(len(of_nodes.senders))
    found = space.outcomes(given.trials, [senders != node for node in each])
    expected = of_nodes.outcomes(given.trials, [np.array(each) != node for node in each])
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    summed = given.scores(space, 3) @ np.eye(len(each))[senders]
    np.testing.assert_allclose(summed, given.scores(of_nodes, 3), atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_mean_ablation_of_a_nodes_edges_is_that_of_the_node(case, family):
    given = case(family)
    space, of_nodes = given.edges(), Banks(given.engine, given.key, "node", nodes(given.engine))
    inside = np.random.default_rng(0).random(len(of_nodes.senders)) < 0.6
    senders = [of_nodes.senders.index(sender) for sender, _ in space.names]
    found, expected = (
        units.outcomes(given.trials, [circuit], units.means(given.trials, given.trials))
        for units, circuit in ((space, inside[senders]), (of_nodes, inside))
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("table", [PLAIN, AWKWARD], ids=["plain", "awkward"])
@pytest.mark.parametrize("family", WIRED)
def test_every_score_tends_to_the_exact_effect_of_a_small_change(case, family, table, monkeypatch):
    given, small = case(family, table), 0.01
    space = given.edges()
    scores = given.scores(space, 1).sum(0)
    best = [*np.argsort(-np.abs(scores))[:3], *np.random.default_rng(0).choice(len(scores), 9)]
    wiring, effects = space._wiring, []
    twins = wiring.twins

    for by in (small, -small):

        def near(laid, by=by):
            own, twin = wiring.run(wiring.embedded(laid), laid)[1], twins(laid)
            return own.of([a.lerp(b, by) for a, b in zip(own.parts, twin.parts, strict=True)])

        monkeypatch.setattr(wiring, "twins", near)
        circuits = [np.arange(len(scores)) != unit for unit in best]
        effects.append(log_odds(space.outcomes(given.trials, circuits)).sum(1).numpy())
    exact = (effects[0] - effects[1]) / (2 * small)
    np.testing.assert_allclose(scores[best], exact, rtol=0.02, atol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_neuron_equals_a_hook_on_the_last_matrix(case, family):
    given = case(family)
    loop, trial, (layer, number) = loop_of(given.model), given.trials[0], (1, 7)
    names = {"gpt2": "mlp.c_proj", "gpt_neox": "mlp.dense_4h_to_h", "distilbert": "ffn.lin2"}
    name = (names | {"modernbert": "mlp.Wo"}).get(family, loop.names[2])
    blocks = loop.blocks
    last = blocks[layer % len(blocks)].get_submodule(
        name if "proj" not in loop.names[0] or family == "gpt2" else "mlp.down_proj"
    )

    def odds(ids, value=None, share=1):
        seen = []

        def hook(_, args):
            seen.append(x := args[0].clone())
            # ALBERT calls one module at every depth.
            if value is not None and len(seen) - 1 == layer * (len(blocks) == 1):
                x[0, :, number] += share * (value - x[0, :, number])
            return x

        with torch.no_grad(), last.register_forward_pre_hook(hook):
            logits = loop.model(torch.tensor([ids])).logits[0]
        return given.odds(logits, trial), seen[layer * (len(blocks) == 1)][0, :, number]

    own, twin = contexts(trial)
    value = odds(twin)[1]
    slope = (odds(own, value, 0.1)[0] - odds(own, value, -0.1)[0]) / 0.2
    for engine in given.engines.values():
        space = Banks(engine, given.key, "neuron", neurons(engine, trial))
        unit = space.senders.index(f"MLP{layer}N{number}")
        found = log_odds(space.outcomes([trial], [np.arange(len(space.senders)) != unit]))
        assert float(found) == pytest.approx(odds(own, value)[0], abs=1e-4)
        assert given.scores(space, 1)[0, unit] == pytest.approx(slope, rel=0.02, abs=2e-5)


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_batches_streamed_weights_and_a_long_shared_prefix_change_nothing(case, family):
    lead = "The tall boy often feeds the cat " * 5
    rows = [
        (f"sg: {lead}{a}|dog|often|is", f"pl: {lead}{a}|dogs|often|are") for a in ("This", "The")
    ]
    given = case(family, table_of(COLUMNS, *rows))
    streamed = TunedEngine(given.model.checked.weight_map, streamed=True)
    streamed.batch_size = 1
    circuit = np.random.default_rng(0).random(len(given.edges().names)) < 0.5
    found = [
        (given.scores(space, 2), space.outcomes(given.trials, [circuit]))
        for space in (given.edges(), Edges(streamed, given.key))
    ]
    for a, b in zip(*found, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5)
