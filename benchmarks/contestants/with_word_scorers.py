"""Scores texts word by word: python -m benchmarks.contestants.with_word_scorers TASK OUT."""

import json
import sys
import time
from pathlib import Path

import torch
from minicons import scorer
from wordsprobability import main as wordsprobability
from wordsprobability.models import bow_lm

# minicons has no windows, so it is given them: about 1,000 tokens, with 200 of overlap.
_TOKENS, _OVERLAP = 1022, 200


def main(task_file: str, out: str) -> None:
    task, seconds = json.loads(Path(task_file).read_text(encoding="utf-8")), {}
    model = scorer.IncrementalLMScorer(task["folder"], "cpu")
    tokens = (model.tokenizer(text).input_ids for text in task["texts"])
    windows = [
        model.tokenizer.decode(ids[start : start + _TOKENS])
        for ids in tokens
        for start in range(0, len(ids) - _OVERLAP, _TOKENS - _OVERLAP)
    ]
    with torch.no_grad():
        model.token_score(["This is a warm-up."])
        start = time.perf_counter()
        for window in windows:
            model.token_score([window], surprisal=True, bos_token=True, bow_correction=True)
        seconds["minicons"] = time.perf_counter() - start

    bow_lm.EnglishGpt2Small.model_name = task["folder"]
    loaded = wordsprobability.get_model("gpt2-small")
    wordsprobability.get_model = lambda name: loaded  # Loading is not timed.
    start = time.perf_counter()
    table = wordsprobability.get_surprisal_per_word("\n".join(task["texts"]), "gpt2-small")
    seconds["wordsprobability"] = time.perf_counter() - start
    Path(out).write_text(json.dumps({"seconds": seconds, "nats": [*table["surprisal"]]}), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
