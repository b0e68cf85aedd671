"""GPT-2's heads patched by probegrid and by TransformerLens, on indirect-object identification.

Times include the twins' passes, and exclude loading the model and one warm-up. TransformerLens
runs one whole pass a cell, so of a larger sweep it gets a uniform sample, and its time is scaled.
"""

import argparse
import random
from itertools import product
from typing import Any

import numpy as np

from benchmarks.reporting import Row, at_least, at_most, print_table, print_targets, save
from benchmarks.sweep import MODELS, compete
from benchmarks.workspace import Workspace, template_study
from probegrid.models.pretrained import read_tokenizer
from probegrid.stages.models import CheckEngine

# As in TransformerLens's own demonstration: 15 tokens, and twins differ in the eleventh.
_PROMPT = "When {} and {} went to the market, {} gave the book to"
_NAMES = "Anna Paul Kate Mark Lucy Peter Emma David Alice Henry Laura Simon Rose Jack Jane Adam"
_EVERY_TOKEN, _BY_POSITION = "144 heads, at every token together", "144 heads, by position"
_TARGETS = {_EVERY_TOKEN: 8, _BY_POSITION: 30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=8, choices=range(1, 9))
    parser.add_argument("--sample", type=int, default=144, help="the peer's cells of each sweep")
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall")
    arguments = parser.parse_args()
    given = _prompts(arguments.prompts)
    twelve, positions = range(12), range(len(given["own"][0]))
    sweeps: dict[str, list[tuple[int, ...]]] = {
        "12 heads of the first block": list(product([0], twelve)),
        _EVERY_TOKEN: list(product(twelve, twelve)),
        _BY_POSITION: list(product(twelve, positions, twelve)),
    }
    rng, samples = random.Random(0), {}
    for name in _TARGETS:
        count = len(sweeps[name])
        samples[name] = sorted(rng.sample(range(count), min(count, arguments.sample)))
    ours = compete("head_patching", "ours", given | {"sweeps": sweeps})
    sampled = {name: [sweeps[name][n] for n in sample] for name, sample in samples.items()}
    peer = compete("head_patching", "transformer_lens", given | {"sweeps": sampled})
    save("heads", {"ours": ours, "transformer_lens": peer})

    rows: list[Row] = []
    targets, clock = [], arguments.clock
    for name, cells in sweeps.items():
        against: Row = [""] * 3
        if sample := samples.get(name):
            seconds = peer[name][clock] * len(cells) / len(sample)
            against = (len(sample), seconds, peer[name]["peak_mib"])
            gap = np.abs(np.array(ours[name]["outcomes"])[sample] - peer[name]["outcomes"]).max()
            targets.append(at_least(name, seconds / ours[name][clock], _TARGETS[name]))
            targets.append(at_most("largest difference, in log odds", float(gap), 1e-3, ""))
        rows.append((name, len(cells), ours[name][clock], ours[name]["peak_mib"], *against))
    columns = ("Sweep", "Cells", "Ours, s", "Peak MiB", "Peer's cells", "Peer, s", "Peak MiB")
    print_table(f"gpt2: {arguments.prompts} prompts, {clock} time", columns, rows)
    few, every = (ours[name]["peak_mib"] for name in list(sweeps)[:2])
    print_targets([*targets, at_most("peak memory, 144 heads over 12", every / few, 1.1)])


def _prompts(count: int) -> dict[str, Any]:
    """Token ids of the prompts, their twins and both answers, and the model that reads them."""
    workspace = Workspace(MODELS["gpt2"], template_study("sweep", 16, 256))
    files = workspace.build(CheckEngine.plan(workspace.run))
    tokenizer = read_tokenizer(workspace.run.card.checkpoint)
    start, encode = tokenizer.start, tokenizer.encode
    names = _NAMES.split()
    pairs = list(zip(names[::2], names[1::2], strict=True))[:count]
    return {
        "source": MODELS["gpt2"],
        "engine": str(files["choice"]),
        "own": [[start, *encode(_PROMPT.format(a, b, b)).ids] for a, b in pairs],
        "twin": [[start, *encode(_PROMPT.format(a, b, a)).ids] for a, b in pairs],
        "answers": [encode(f" {a} {b}").ids for a, b in pairs],
    }


if __name__ == "__main__":
    main()
