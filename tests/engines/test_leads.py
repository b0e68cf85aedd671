"""Tokens that no patch can reach are computed and stored once, and that changes no number."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch

from in_process import align, table_of, write_caches
from probegrid.activations.cache import open_cache
from probegrid.discovery.banks import Banks, nodes
from probegrid.discovery.ranking import rank
from probegrid.engines.block import Block
from probegrid.engines.engine import Stored
from probegrid.engines.gradients import attributed, log_odds
from probegrid.engines.treatments import Patch
from probegrid.methods.ablations import zero
from probegrid.methods.interchange import interchange
from probegrid.sites import ALL, Site
from probegrid.tokens.answers import answer_key

LEAD = "The tall boy often feeds the cat " * 6
SUBJECTS = [("boy", "boys"), ("tall cat", "cats"), ("dog", "dogs")]
FAMILIES = ["gpt2", "llama", "gpt_neox", "gemma2", "olmo2"]


def shared():
    rows = [(f"sg: {LEAD}The|{a}|often|go", f"pl: {LEAD}The|{b}|often|are") for a, b in SUBJECTS]
    return table_of("LEAD SUBJ ADV VERB", *rows)


def apart():
    """Each sentence has a long middle of its own, after the word in which its twin differs."""
    rows = [
        (f"sg: The|{a}|{LEAD * 4}|often|is", f"pl: The|{b}|{LEAD * 4}|often|are")
        for a, b in SUBJECTS
    ]
    return table_of("LEAD SUBJ _long ADV VERB", *rows)


def swap(region, layer, component="residual", number=None, receivers=None):
    site = Site.at(layer, component, number, region)
    return (Patch(site, interchange, receivers=receivers, contrastive=True),)


TREATMENTS = [
    (),
    *(swap(region, layer) for region in ("LEAD", "SUBJ", "ADV") for layer in (0, 2)),
    *(swap("ADV", 2, component, 1) for component in ("head", "query", "key", "value", "pattern")),
    swap(ALL, 1, "mlp"),
    swap("ADV", 1, "head", 2, (Site.at(3, "value", 0),)),
    *((Patch(Site(region, 1), zero, None),) for region in ("LEAD", "ADV")),
]


class Case:
    def __init__(self, model, table, **keys):
        self.tokenised = align(table, model.tokenizer, unequal="last_token", **keys)
        self.trials, self.engines, self.width = (
            self.tokenised.trials["test"],
            model.engines(),
            model.card.width,
        )
        self.key = answer_key("pair", self.trials, self.tokenised.items.labels, model.tokenizer)

    def stored(self, folder, files, engine="tuned"):
        paths = write_caches(folder, self.engines[engine], self.tokenised, self.width)
        layout = self.tokenised.rows.finish()
        readers = {
            Site.at(n): files.enter_context(open_cache(p)).states for n, p in enumerate(paths)
        }
        return Stored(layout.whole_sentences(), readers, layout.lead())

    @torch.inference_mode()
    def outcomes(self, engine, *stored, treatments=TREATMENTS):
        found, holds = self.engines[engine].treated(self.trials, self.key, treatments, *stored)
        return found.where(holds[..., None], found[0])


@pytest.mark.parametrize("table", [shared, apart])
@pytest.mark.parametrize("family", FAMILIES)
def test_outcomes_are_the_general_engines_with_caches_or_without(tiny, tmp_path, family, table):
    case = Case(tiny(family), table())
    expected = case.outcomes("general")
    assert len(expected[:, 0, 0].unique()) >= len(TREATMENTS) // 2
    torch.testing.assert_close(case.outcomes("tuned"), expected, atol=5e-5, rtol=0)
    with ExitStack() as files:
        stored = case.stored(tmp_path, files)
        case.engines = tiny(family).engines()
        for engine in case.engines:
            torch.testing.assert_close(case.outcomes(engine, stored), expected, atol=5e-5, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_gradients_are_the_general_engines(tiny, family):
    case = Case(tiny(family), shared())
    found = [
        (
            attributed(engine, case.trials, case.key, TREATMENTS[1:9]),
            rank(
                Banks(engine, case.key, "node", nodes(engine)),
                case.trials,
                np.arange(3),
                log_odds,
                2,
            ).totals,
        )
        for engine in case.engines.values()
    ]
    for a, b in zip(*found, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


@pytest.mark.parametrize("keeps_lead", [True, False])
def test_the_caches_hold_a_lead_once_and_every_row_is_right(tiny, tmp_path, keeps_lead):
    case, states = Case(tiny("gpt2"), shared(), keeps_lead=keeps_lead), []
    layout = case.tokenised.rows.finish()
    assert (layout.start == 5).sum() == 1 + keeps_lead * len(SUBJECTS)
    for engine in case.engines:
        with ExitStack() as files:
            states.append(case.stored(tmp_path, files, engine).readers[Site.at(3)](slice(None)))
    np.testing.assert_allclose(*states, atol=5e-5)


@pytest.mark.parametrize("table", [shared, apart])
def test_a_patch_costs_what_it_can_reach(tiny, tmp_path, monkeypatch, table):
    case, queries, heads = Case(tiny("gpt2"), table()), [], Block.heads

    def counted(block, q, *rest, **named):
        queries.append(q.shape[0] * q.shape[2])
        return heads(block, q, *rest, **named)

    with ExitStack() as files:
        stored = case.stored(tmp_path, files)
        monkeypatch.setattr(Block, "heads", counted)
        case.outcomes("tuned", stored, treatments=[swap("ADV", 1, "head", n) for n in range(4)])
    # That is each copy's share of the queries of a block.
    assert 0 < sum(queries) / (3 * 4 * len(SUBJECTS)) < len(LEAD.split()) / 2
