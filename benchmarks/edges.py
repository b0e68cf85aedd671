"""All 32,491 edges of GPT-2, scored by probegrid, by TransformerLens and by auto-circuit.

The prompts are like greater-than's: 13 tokens, and the twins differ in the eighth. Times exclude
loading the model and one warm-up. The peers are timed on one batch, and their best size counts.
"""

import argparse
from itertools import islice, product
from typing import Any

import numpy as np

from benchmarks.reporting import Row, at_least, at_most, print_table, print_targets, save
from benchmarks.sweep import MODELS, compete
from benchmarks.workspace import Workspace, template_study
from probegrid.models.pretrained import read_tokenizer
from probegrid.stages.models import CheckEngine

_PROMPT = "The {} lasted from the year 17{} to the year 17"
_NOUNS = "war siege plan reign voyage dispute trial journey strike project contract feud tour study"
_STEPS = (1, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=32)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[2, 8])
    arguments = parser.parse_args()
    pairs = arguments.pairs
    given, runs = _prompts(10 * pairs), [(pairs, steps) for steps in _STEPS]
    checked = (arguments.batch_sizes[-1], 1), (10 * pairs, _STEPS[-1])
    *ours, few, many = compete("edge_scoring", "ours", given | {"runs": [*runs, *checked]})
    peers = {
        "TransformerLens": compete("edge_scoring", "transformer_lens", given | {"runs": [(2, 1)]})
    }
    for size in arguments.batch_sizes:
        one_batch = {"runs": [(size, steps) for steps in _STEPS], "batch_size": size}
        found = compete("edge_scoring", "auto_circuit", given | one_batch)
        peers[f"auto-circuit, batches of {size}"] = found
    rows: list[Row] = [
        (name, steps, run["rate"], run["peak_mib"])
        for name, found in {"probegrid": ours, **peers}.items()
        for steps, run in zip(_STEPS, found, strict=False)
    ]
    save("edges", rows)
    print_table(f"gpt2: {pairs} pairs", ("Library", "Steps", "Pairs a second", "Peak MiB"), rows)
    targets = []
    for index, steps in enumerate(_STEPS):
        best = max((f[index] for f in peers.values() if f[index:]), key=lambda run: run["rate"])
        speed, memory = (ours[index][name] / best[name] for name in ("rate", "peak_mib"))
        targets += [at_least(f"Against the fastest, {steps} steps", speed, 4)]
        targets += [at_most("Peak memory against it", memory, 1)]
    gap = np.abs(np.array(few["scores"]) - found[0]["scores"]).max()
    targets += [at_most("Difference from auto-circuit's sorted scores", float(gap), 1e-3, "")]
    growth = many["peak_mib"] / ours[-1]["peak_mib"]
    print_targets([*targets, at_most("Peak memory at ten times the pairs", growth, 1.1)])


def _prompts(count: int) -> dict[str, Any]:
    workspace = Workspace(MODELS["gpt2"], template_study("sweep", 16, 256))
    files = workspace.build(CheckEngine.plan(workspace.run))
    tokenizer = read_tokenizer(workspace.run.card.checkpoint)

    def ids(noun: str, year: str) -> list[int | None]:
        return [tokenizer.start, *tokenizer.encode(_PROMPT.format(noun, year)).ids]

    every = product(map(str, range(11, 90)), _NOUNS.split())
    cases = list(islice(((n, year) for year, n in every if len(ids(n, year)) == 13), count))
    return {
        "source": MODELS["gpt2"],
        "engine": str(files["choice"]),
        "own": [ids(noun, year) for noun, year in cases],
        "twin": [ids(noun, "01") for noun, _ in cases],
        "answers": [[tokenizer.encode(year).ids[0] for year in ("95", "05")]] * len(cases),
    }


if __name__ == "__main__":
    main()
