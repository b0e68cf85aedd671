"""Scores sentences with minicons: python -m benchmarks.contestants.with_minicons TASK OUT."""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

import torch
from minicons import scorer

# In sentences. A masked model runs a copy of each for every token.
_SIZES = {True: (8, 16, 32, 64, 128), False: (1, 2, 4, 8, 16)}


def main(task_file: str, out: str) -> None:
    task = json.loads(Path(task_file).read_text(encoding="utf-8"))
    if task["causal"]:
        model, options = scorer.IncrementalLMScorer(task["folder"], "cpu"), {}
    else:
        model = scorer.MaskedLMScorer(task["folder"], "cpu")
        # minicons still asks for this name, which transformers 5 dropped for the plain call.
        model.tokenizer.batch_encode_plus = model.tokenizer.__call__
        options = {"PLL_metric": "within_word_l2r"}
    # In order of length its batches are hardly padded, which is its best case.
    texts = sorted(task["sentences"], key=lambda text: len(model.tokenizer.tokenize(text)))

    def score(batch: list[str]) -> list[float]:
        return model.sequence_score(batch, lambda x: -x.sum().item(), base_two=True, **options)

    seconds = {}
    with torch.no_grad():
        score(texts[:2])
        for size in _SIZES[task["causal"]]:
            start = time.perf_counter()
            bits = [
                own for at in range(0, len(texts), size) for own in score(texts[at : at + size])
            ]
            seconds[size] = time.perf_counter() - start
    found = {"seconds": seconds, "bits": dict(zip(texts, bits, strict=True))}
    Path(out).write_text(json.dumps(found | {"version": version("minicons")}), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
