"""Long texts scored word by word, beside minicons and wordsprobability, and at ten times the words.

Times include tokenising, and exclude loading the model and one warm-up. All sides get every core.
"""

import argparse
import contextlib
import csv
import json
import math
import random
import time
from pathlib import Path

import numpy as np

from benchmarks.behaviour import narrow_gpt2
from benchmarks.reporting import ROOT, at_least, at_most, print_table, print_targets, save
from benchmarks.sweep import MODELS, run_contestant
from benchmarks.workspace import FOLDER, Workspace
from probegrid.behaviour.scorer import Scorer
from probegrid.behaviour.surprisal import token_scores
from probegrid.behaviour.texts import score_texts
from probegrid.stages.reading import ScoreWords
from probegrid.stimuli.texts import Texts
from probegrid.tokens.boundaries import Boundaries
from probegrid.tokens.tokenizer import Tokenizer

_SENTENCES_A_TEXT = 120  # About 1,400 tokens.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=2)
    count = parser.parse_args().texts
    FOLDER.mkdir(parents=True, exist_ok=True)
    workspace = _workspace(MODELS["gpt2"], count)
    seconds, bits = _ours(workspace)
    task, out = FOLDER / "task.json", FOLDER / "out.json"
    texts = Path(workspace.run.study.texts).read_text(encoding="utf-8").splitlines()
    folder = str(workspace.run.card.checkpoint.folder())
    task.write_text(json.dumps({"folder": folder, "texts": texts}), encoding="utf-8")
    run_contestant(["with_word_scorers", task, out], FOLDER / "texts.log", is_peer=True)
    theirs = json.loads(out.read_text(encoding="utf-8"))
    rows = [
        (name, len(bits) / took)
        for name, took in {"probegrid": seconds, **theirs["seconds"]}.items()
    ]
    print_table(f"gpt2: {len(bits):,} words in {count} texts", ("Library", "Words a second"), rows)
    gap = np.abs(bits - np.array(theirs["nats"]) / math.log(2))[:500].max()

    spaces = (_workspace(str(narrow_gpt2()), size) for size in (8, 80))
    few, many = (space.measure(ScoreWords.plan(space.run)) for space in spaces)
    print_targets(
        [
            at_least("Against the faster peer", min(theirs["seconds"].values()) / seconds, 1.5),
            at_most(
                "Difference from wordsprobability in the first window", float(gap), 0.01, " bits"
            ),
            at_most("Time at ten times the words", many.work_s / few.work_s, 11),
            at_most("Peak memory at ten times the words", many.peak_mib / few.peak_mib, 1.1),
        ]
    )
    save("texts", rows)


def _workspace(model: str, count: int) -> Workspace:
    with (ROOT / "examples/reviews.csv").open(encoding="utf-8", newline="") as file:
        sentences = [text for row in csv.reader(file) for text in row[:2]][2:]
    rng, path = random.Random(0), FOLDER / f"texts-{count}.txt"
    lines = (" ".join(rng.choices(sentences, k=_SENTENCES_A_TEXT)) + "\n" for _ in range(count))
    path.write_text("".join(lines), encoding="utf-8")
    return Workspace(model, {"name": path.stem, "kind": "reading", "texts": str(path)})


def _ours(workspace: Workspace) -> tuple[float, np.ndarray]:
    workspace.build_inputs(job := ScoreWords.plan(workspace.run))
    with contextlib.chdir(FOLDER):
        tokenizer = Tokenizer.load(job.tokenizer.path).starting(True)
        engine, boundaries, texts = (
            job.engine.start(),
            Boundaries(tokenizer),
            Texts.load(job.stimuli.path),
        )
    scorer = Scorer(lambda s: token_scores(engine, s, "causal", None, boundaries.tokens), tokenizer)
    score_texts(Texts(texts.words[:5]), tokenizer, boundaries, "natural", scorer)
    start = time.perf_counter()
    scores, _ = score_texts(texts, tokenizer, boundaries, "natural", scorer)
    return time.perf_counter() - start, scores[:, 0]


if __name__ == "__main__":
    main()
