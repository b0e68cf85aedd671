"""A model that memory cannot hold gives the same numbers, and a block is read once for many."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from in_process import Study, table_of
from probegrid.behaviour.surprisal import token_scores
from probegrid.engines.choice import Choice
from probegrid.engines.gradients import attributed
from probegrid.engines.lockstep import Lockstep
from probegrid.engines.registry import family_of
from probegrid.engines.treatments import Patch
from probegrid.methods.interchange import interchange
from probegrid.models import mapped
from probegrid.models.memory import Memory, container_rooms
from probegrid.models.pretrained import map_model
from probegrid.models.shards import Shards
from probegrid.sites import Site

# Three lengths, and so at least three batches. "ran" and "go" are answers of several tokens.
PAIRS = table_of(
    "ART SUBJ VERB",
    ("one: This|boy|feeds", "many: These|boys|feed"),
    ("one: The tall|cat|ran", "many: The tall|cats|go"),
    ("one: The tall tall|dog|is", "many: The tall tall|dogs|are"),
)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(mapped, "_TILE", 0)
    monkeypatch.setattr(mapped, "_TILE_ROWS", 20)


def streaming(model, tuned=True, gradients=False):
    """The engine of a job whose model claims to be far larger than the memory."""
    family = family_of(model.card.model_type)
    choice = Choice(model.checkpoint, True, family(map_model(model.checkpoint)) if tuned else None)
    memory = Memory(replace(model.card.sizes, total=10**11), 8000)
    return choice.start(device="cpu", gradients=gradients, memory=memory)


@pytest.mark.parametrize(
    ("family", "tuned"), [("bert", True), ("gpt2", True), ("gemma2", True), ("gemma", False)]
)
def test_streamed_weights_give_the_same_numbers(tiny, tmp_path, family, tuned):
    model = tiny(family)
    study, engine = Study(model, PAIRS, layers=[0, 2]), streaming(model, tuned)
    held = model.engines()["general"]
    found, expected = (study.by_engine(own, tmp_path) for own in (engine, held))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)

    sentences = [model.tokenizer.encode(f"The {'tall ' * n}boy") for n in (0, 3, 40)]
    scored = (token_scores(own, sentences, "pll", model.tokenizer.mask) for own in (engine, held))
    np.testing.assert_allclose(*map(np.concatenate, scored), rtol=0, atol=1e-4)

    treatments = [(Patch(Site.at(n, "head", 1, region="SUBJ"), interchange),) for n in (1, 3)]
    engines = streaming(model, tuned, gradients=True), held
    found, expected = (attributed(own, study.trials, study.key, treatments) for own in engines)
    assert expected.abs().max() > 1e-3
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)


def test_batches_in_flight_share_each_reading_of_a_block(tiny, monkeypatch):
    model, reads, read = tiny("llama"), Counter(), Shards.read

    def counted(shards, recipe):
        reads[recipe.get("name")] += 1
        return read(shards, recipe)

    study, engine = Study(model, PAIRS), streaming(model)
    monkeypatch.setattr(Shards, "read", counted)
    treatments = [(Patch(Site(region, 0), interchange),) for region in ("ART", "SUBJ")]
    counts = []
    for tokens in (engine.in_flight, 0):
        engine.in_flight = tokens
        reads.clear()
        engine.treated(study.trials, study.key, treatments)
        counts.append(reads["model.layers.1.mlp.up_proj.weight"])
    assert counts[0] == 1
    assert counts[1] >= 3


def test_a_failure_in_one_batch_ends_the_others_and_restores_torch():
    lockstep = Lockstep()

    @torch.inference_mode()
    def work(fails=False):
        lockstep.wait_for(0)
        if fails:
            raise MemoryError
        lockstep.wait_for(1)

    with pytest.raises(MemoryError):
        lockstep.run([work, lambda: work(fails=True), work])
    assert torch.is_grad_enabled()
    assert not torch.is_inference_mode_enabled()
    assert lockstep.run([work, lambda: 7]) == [None, 7]


def test_a_containers_limit_is_found_in_any_group_above_the_process(tmp_path):
    files = {
        "job/memory.max": "1000",
        "job/memory.stat": "anon 300\nfile 600",
        "job/step/memory.max": "max",
        "job/step/memory.stat": "anon 100",
        "memory/memory.limit_in_bytes": "500",
        "memory/memory.stat": "total_rss 50",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert container_rooms("0::/job/step", tmp_path) == [700]
    assert container_rooms("3:cpu:/docker/1\n4:memory:/docker/1", tmp_path) == [450]
