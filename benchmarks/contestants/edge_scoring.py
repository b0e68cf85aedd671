"""Scores GPT-2's edges: python -m benchmarks.contestants.edge_scoring WHO GIVEN OUT.

Each contestant imports only what its environment has, and gives its scores in its own order.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.contestants.timing import peak_mib

Given = dict[str, Any]
# From the numbers of pairs and of steps to the scores.
Scoring = Callable[[int, int], Sequence[float]]


def ours(given: Given) -> Scoring:
    """As the pipeline does it, with each group of pairs' own scores for the intervals."""
    import numpy as np

    from probegrid.discovery.edges import Edges
    from probegrid.discovery.ranking import rank
    from probegrid.engines.choice import Choice
    from probegrid.engines.gradients import log_odds
    from probegrid.tokens.answers import AnswerKey
    from probegrid.tokens.trials import Prompt, Trial

    trials = [
        Trial(n, *(Prompt(k, "", "", ids, [], [], {}, None) for k, ids in enumerate(twins)))
        for n, twins in enumerate(zip(given["own"], given["twin"], strict=True))
    ]
    sets = [[[token]] for answers in given["answers"] for token in answers]
    key = AnswerKey(sets, {n: [2 * n, 2 * n + 1] for n in range(len(trials))})
    space = Edges(Choice.load(Path(given["engine"])).start(device="cpu", gradients=True), key)
    return lambda n, steps: rank(space, trials[:n], np.arange(n), log_odds, steps).scores.tolist()


def transformer_lens(given: Given) -> Scoring:
    """Its `attribution_patch`, which has one step, and takes each pair alone."""
    from transformer_lens.model_bridge import TransformerBridge
    from transformer_lens.tools.analysis import attribution_patching as patching

    model = TransformerBridge.boot_transformers(given["source"], device="cpu").eval()
    own, twin = (torch.tensor(given[name]) for name in ("own", "twin"))
    (right, wrong), settings = given["answers"][0], patching.EdgeAttributionConfig("edge")

    def log_odds(logits: Tensor) -> Tensor:
        return logits[0, -1, wrong] - logits[0, -1, right]

    def score(n: int, steps: int) -> Sequence[float]:
        found = patching.attribution_patch(model, twin[:n], own[:n], log_odds, settings)
        by_edge: dict[object, float] = {}  # It has a score for each position.
        for nodes, value in found.edge_scores.items():
            edge = tuple((node.kind, node.layer, node.head) for node in nodes)
            by_edge[edge] = by_edge.get(edge, 0) + value
        return list(by_edge.values())

    return score


def auto_circuit(given: Given) -> Scoring:
    """Its `mask_gradient_prune_scores`, with as many passes as we take steps."""
    sys.path.insert(0, str(Path(sys.prefix, "auto-circuit")))
    from auto_circuit.data import PromptDataLoader, PromptDataset
    from auto_circuit.prune_algos.mask_gradient import mask_gradient_prune_scores
    from auto_circuit.utils.graph_utils import patchable_model
    from transformer_lens import HookedTransformer, loading_from_pretrained

    loading_from_pretrained.OFFICIAL_MODEL_NAMES.append(given["source"])
    plain = HookedTransformer.from_pretrained(given["source"], device="cpu")
    for flag in ("attn_result", "attn_in", "split_qkv_input", "hook_mlp_in"):
        setattr(plain.cfg, f"use_{flag}", True)
    model = patchable_model(plain.eval().requires_grad_(False), True, "last_seq", separate_qkv=True)
    own, twin, answers = (torch.tensor(given[name]) for name in ("own", "twin", "answers"))

    def score(n: int, steps: int) -> Sequence[float]:
        pairs = PromptDataset(own[:n], twin[:n], list(answers[:n, :1]), list(answers[:n, 1:]))
        loader = PromptDataLoader(pairs, None, 0, batch_size=min(n, given["batch_size"]))
        path = {"integrated_grad_samples": steps - 1} if steps > 1 else {"mask_val": 0.0}
        model.zero_grad()
        found = mask_gradient_prune_scores(model, loader, None, "logit", "avg_diff", **path)
        return (torch.cat([x.flatten() for x in found.values()]) / len(loader)).tolist()

    return score


def main(who: str, given_file: str, out: str) -> None:
    given = json.loads(Path(given_file).read_text(encoding="utf-8"))
    score = {f.__name__: f for f in (ours, transformer_lens, auto_circuit)}[who](given)
    score(1, 1)
    figures = []
    for pairs, steps in given["runs"]:
        start = time.perf_counter()
        scores = score(pairs, steps)
        rate = pairs / (time.perf_counter() - start)
        figures.append({"rate": rate, "peak_mib": peak_mib(), "scores": sorted(scores)})
    Path(out).write_text(json.dumps(figures), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
