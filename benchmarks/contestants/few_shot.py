"""Interchange after a shared prefix: python -m benchmarks.contestants.few_shot WHO GIVEN OUT.

Each contestant gives the log odds [layer, position, pair] of the twin's answer, with the state at
one position after the prefix taken from the twin. Each imports only what its environment has.
"""

import json
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.contestants.timing import peak_mib

Given = dict[str, Any]
# It is given the number of pairs, and the layers.
Sweep = Callable[[int, list[int]], Tensor]


def ours(given: Given) -> Sweep:
    """As the pipeline does it: extraction, and then a call for each layer."""
    import numpy as np

    from probegrid.activations.extraction import extract
    from probegrid.engines.choice import Choice
    from probegrid.engines.engine import Stored
    from probegrid.engines.treatments import Patch
    from probegrid.methods.interchange import interchange
    from probegrid.sites import Site
    from probegrid.tokens.answers import AnswerKey
    from probegrid.tokens.layout import LayoutBuilder
    from probegrid.tokens.trials import Prompt, Trial

    engine, prefix = Choice.load(Path(given["engine"])).start(device="cpu"), given["prefix"]
    regions = {str(position): [len(prefix) + position] for position in given["positions"]}
    every = [
        Trial(
            n,
            *(
                Prompt(k, "", "", prefix + ids, [], [], regions, None)
                for k, ids in enumerate(twins)
            ),
        )
        for n, twins in enumerate(zip(given["own"], given["twin"], strict=True))
    ]
    key = AnswerKey(
        [[[token]] for token in given["answers"]], {n: [0, 1] for n in range(len(every))}
    )
    width = next(engine.states(torch.tensor([prefix[:2]]))).shape[-1]

    def sweep(pairs: int, layers: list[int]) -> Tensor:
        trials, builder, found = every[:pairs], LayoutBuilder([]), []
        for trial in trials:
            for side in (trial.own, trial.twin):
                builder.keep_whole(side.cached, trial.item, len(prefix))
        layout = builder.finish()
        caches = list(np.empty((engine.blocks + 1, len(layout.item), width), np.float32))
        engine.lead((0,) * len(prefix))  # It forgets the prefix of the warm-up.
        deque(extract(engine, layout, caches), maxlen=0)
        readers = {Site.at(layer): cache.__getitem__ for layer, cache in enumerate(caches)}
        stored = Stored(layout.whole_sentences(), readers, layout.lead())
        before = engine.untouched(trials, key, stored)
        for layer in layers:
            patches = [(Patch(Site(r, layer), interchange, contrastive=True),) for r in regions]
            logs, holds = engine.treated(trials, key, patches, stored)
            found.append(torch.where(holds[..., None], logs, before).diff()[..., 0])
        return torch.stack(found)

    return sweep


def nnsight(given: Given) -> Sweep:
    """As its docs show: one trace of the whole prompts for each cell."""
    import nnsight

    model = nnsight.TransformersModel(
        given["source"], task="text-generation", dtype=torch.float32, dispatch=True
    )
    blocks, start = [model.model.embed_tokens, *model.model.layers], len(given["prefix"])

    def sweep(pairs: int, layers: list[int]) -> Tensor:
        own, twin = (
            torch.tensor([given["prefix"] + ids for ids in given[name][:pairs]])
            for name in ("own", "twin")
        )
        with model.trace(twin):
            states = nnsight.save([block.output for block in blocks])
        found = []
        for layer in layers:
            for position in given["positions"]:
                with model.trace(own):
                    blocks[layer].output[:, start + position] = states[layer][:, start + position]
                    logits = model.output.logits.save()
                found.append(logits[:, -1, given["answers"]].diff()[:, 0])
        return torch.stack(found).unflatten(0, (len(layers), -1))

    return sweep


def tuned(given: Given) -> Sweep:
    """transformers by hand, with its key-value cache for the prefix.

    Both twins' states are kept, a layer's cells are one batch that starts at that layer, a patch
    that changes nothing is not run, and the head runs at one position.
    """
    from transformers import AutoModelForCausalLM, DynamicCache

    model = AutoModelForCausalLM.from_pretrained(given["source"], dtype=torch.float32).eval()
    body, start, length = model.model, len(given["prefix"]), len(given["own"][0])
    positions = torch.arange(start, start + length)[None]
    mask = torch.ones(length, start + length, dtype=torch.bool).tril(start)[None, None]

    def through(past: Any, first: int, states: Tensor) -> list[Tensor]:
        found, turns = [states], body.rotary_emb(states, positions)
        for index, block in list(enumerate(body.layers))[first:]:
            cache, kept = DynamicCache(), past.layers[index]
            cache.update(
                *(x.expand(len(states), -1, -1, -1) for x in (kept.keys, kept.values)), index
            )
            settings = {"position_embeddings": turns, "past_key_values": cache}
            found.append(block(found[-1], attention_mask=mask, **settings))
        return found

    def odds(states: Tensor) -> Tensor:
        return (
            model.lm_head(body.norm(states[:, -1]))
            .log_softmax(-1)[:, given["answers"]]
            .diff()[:, 0]
        )

    def sweep(pairs: int, layers: list[int]) -> Tensor:
        past = body(torch.tensor([given["prefix"]]), use_cache=True).past_key_values
        ids = torch.tensor(given["own"][:pairs] + given["twin"][:pairs])
        states = through(past, 0, body.embed_tokens(ids))
        inside = torch.eye(length, dtype=torch.bool)[given["positions"]]
        found = odds(states[-1][:pairs]).repeat(len(layers), len(inside), 1)
        for layer, table in zip(layers, found, strict=True):
            own, twin = states[layer].chunk(2)
            changed = inside[:, None] & (own != twin).any(-1)
            cell, pair = (
                (changed[..., -1] if layer == len(body.layers) else changed.any(-1)).nonzero().T
            )
            if len(pair):
                patched = torch.where(inside[cell, :, None], twin[pair], own[pair])
                table[cell, pair] = odds(through(past, layer, patched)[-1])
        return found

    return sweep


@torch.inference_mode()
def main(who: str, given_file: str, out: str) -> None:
    given = json.loads(Path(given_file).read_text(encoding="utf-8"))
    sweep = {f.__name__: f for f in (ours, nnsight, tuned)}[who](given)
    sweep(1, [0])
    start = time.perf_counter()
    outcomes = sweep(given["pairs"], given["layers"]).tolist()
    figures = {"seconds": time.perf_counter() - start, "peak_mib": peak_mib(), "outcomes": outcomes}
    Path(out).write_text(json.dumps(figures), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
