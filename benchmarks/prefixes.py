"""Long prompts: what a shared prefix adds to a study, a few-shot sweep, and one head's patch."""

import argparse
import tempfile
import time
from collections import deque
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.iteration import run
from benchmarks.reporting import Row, at_least, at_most, print_table, print_targets, save
from benchmarks.sweep import compete
from benchmarks.workspace import Workspace, template_study
from probegrid.activations.extraction import extract
from probegrid.engines.choice import Choice
from probegrid.engines.engine import Stored
from probegrid.engines.treatments import Patch
from probegrid.methods.interchange import interchange
from probegrid.models.pretrained import read_tokenizer
from probegrid.sites import Site
from probegrid.stages.models import CheckEngine
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.trials import Prompt, Trial

_NOUNS = ["boy", "girl", "dog", "cat", "king", "pilot", "farmer", "doctor", "teacher", "friend"]
_PLACES = ["door", "car", "house", "river", "table", "window"]
# Fifteen tokens.
_FILLER = "It rained all through the long night, and nobody came to the town. "
_SHOT = "Complete the sentence with a verb.\nSentence: The {} near the {}\nVerb: {}\n\n"
_SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["study", "shots", "head"])
    parts = {"study": study, "shots": shots, "head": head}
    targets = [row for part in parser.parse_args().parts for row in parts[part]()]
    save("prefixes", targets)
    print_targets(targets)


def study() -> list[Row]:
    """Sixty pairs on distilgpt2 to the report, with 300 tokens before each and with none."""
    rows = [
        (pair, label, "The", noun + ending, f"near the {place}", verb)
        for pair, (noun, place) in enumerate(product(_NOUNS, _PLACES))
        for label, ending, verb in (("singular", "", "is"), ("plural", "s", "are"))
    ]
    table = pd.DataFrame(rows, columns=["pair", "label", "_the", "SUBJ", "PLACE", "VERB"])
    keys = {"name": "s", "kind": "pairs", "target": "VERB", "folds": 2, "metrics": ["accuracy"]}
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, prefix in (("warm-up", ""), ("none", ""), ("300 tokens", _FILLER * 20)):
            table.assign(_the=prefix + "The").to_csv(path := Path(folder, "p.csv"), index=False)
            studies = [keys | {"table": str(path), "interventions": ["interchange"]}]
            cost = run(
                work := Path(folder, name),
                {"models": ["distilbert/distilgpt2"], "studies": studies},
            )
            size = sum(file.stat().st_size for file in (work / "results").rglob("*")) / 1e6
            found[name] = cost.wall, size
    del found["warm-up"]
    print_table(
        "distilgpt2: 60 pairs", ("Prefix", "Seconds", "MB"), [(n, *v) for n, v in found.items()]
    )
    seconds, size = np.divide(found["300 tokens"], found["none"]).tolist()
    return [at_most("A study with the prefix: time", seconds, 1.5), at_most("and disk", size, 2)]


def shots() -> list[Row]:
    """Every layer at four positions after eight examples. nnsight is timed on two layers."""
    workspace = Workspace(_SMOL, template_study("sweep", 16, 256))
    encode = read_tokenizer(workspace.run.card.checkpoint).encode
    examples = (
        _SHOT.format(n + "s" * (i % 2), _PLACES[i % 6], ("is", "are")[i % 2])
        for i, n in enumerate(_NOUNS[:8])
    )
    cases = list(islice(product(_PLACES, _NOUNS), 18))
    own, twin = (
        [encode(f" {noun}{ending} near the {place}\nVerb:").ids for place, noun in cases]
        for ending in ("", "s")
    )
    layers = list(range(workspace.run.card.blocks + 1))
    given: dict[str, Any] = {
        "source": _SMOL,
        "engine": str(workspace.build(CheckEngine.plan(workspace.run))["choice"]),
        "prefix": encode("".join(examples) + _SHOT.partition(" {}")[0]).ids,
        "own": own,
        "twin": twin,
        "positions": [0, 1, 3, len(own[0]) - 1],
        "answers": encode(" is are").ids,
        "pairs": len(cases),
        "layers": layers,
    }
    found = {who: compete("few_shot", who, given) for who in ("ours", "tuned")}
    found["nnsight"] = compete("few_shot", "nnsight", given | {"layers": layers[:2], "pairs": 4})
    passes = (len(cases) * (4 * len(layers) + 1)) / (4 * (4 * 2 + 1))
    found["nnsight"]["seconds"] *= passes
    title = f"SmolLM2-135M: {len(cases)} pairs of {len(own[0])} tokens after {len(given['prefix'])}"
    rows = [(who, each["seconds"], each["peak_mib"]) for who, each in found.items()]
    print_table(title, ("Contestant", "Seconds", "Peak MiB"), rows)
    ours, tuned, documented = (
        np.array(found[who]["outcomes"]) for who in ("ours", "tuned", "nnsight")
    )
    gap = max(np.abs(ours - tuned).max(), np.abs(ours[:2, :, :4] - documented).max())
    ratio = {who: each["seconds"] / found["ours"]["seconds"] for who, each in found.items()}
    return [
        at_least("An eight-shot sweep, against nnsight", ratio["nnsight"], 30),
        at_least("and against a tuned peer", ratio["tuned"], 2),
        at_most("Largest difference, in log odds", float(gap), 1e-3, ""),
    ]


@torch.inference_mode()
def head() -> list[Row]:
    """One block's heads at the last of 1,500 tokens, in twins that differ in their second."""
    workspace = Workspace(_SMOL, template_study("sweep", 16, 256))
    files, card = workspace.build(CheckEngine.plan(workspace.run)), workspace.run.card
    engine, encode = (
        Choice.load(files["choice"]).start(device="cpu"),
        read_tokenizer(card.checkpoint).encode,
    )
    own, twin = (
        Prompt(
            label,
            "",
            "",
            encode(f"The {noun} {_FILLER * 110}").ids[:1500],
            [],
            [],
            {"END": [1499]},
            None,
        )
        for label, noun in enumerate(("boy", "boys"))
    )
    trials, key, builder = (
        [Trial(0, own, twin)],
        AnswerKey([[[5]], [[6]]], {0: [0, 1]}),
        LayoutBuilder([]),
    )
    for side in (own, twin):
        builder.keep_whole(side.cached, 0)
    layout = builder.finish()
    caches = list(np.empty((engine.blocks + 1, len(layout.item), card.width), np.float32))
    deque(extract(engine, layout, caches), maxlen=0)
    readers = {Site.at(layer): cache.__getitem__ for layer, cache in enumerate(caches)}
    stored, seconds = Stored(layout.whole_sentences(), readers), {}
    engine.untouched(trials, key, stored)
    start = time.perf_counter()
    deque(engine.states(torch.tensor([own.before])), maxlen=0)
    forward = time.perf_counter() - start
    for layer in (1, card.blocks // 2):
        sites = (Site.at(layer, "head", number, "END") for number in range(card.heads))
        engine.lead((0,) * 100)  # Each layer is a job of its own, which remembers nothing.
        start = time.perf_counter()
        engine.treated(
            trials, key, [(Patch(s, interchange, contrastive=True),) for s in sites], stored
        )
        seconds[layer] = (time.perf_counter() - start) / card.heads
    rows = [("a forward pass", forward), *((f"a head in layer {n}", s) for n, s in seconds.items())]
    print_table("SmolLM2-135M: 1,500 tokens", ("Of", "Seconds"), rows)
    return [
        at_least("Heads of the first block in a forward pass's time", forward / seconds[1], 50, "")
    ]


if __name__ == "__main__":
    main()
