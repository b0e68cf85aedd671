"""Scoring BLiMP's pairs beside minicons, and the job's memory on a tenth of BLiMP and on all.

Times include tokenising, and exclude loading the model and one warm-up. Both sides get every core.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import transformers

from benchmarks.reporting import ROOT, at_least, at_most, print_table, print_targets, save
from benchmarks.workspace import FOLDER, Workspace
from probegrid.behaviour.regions import Aligner
from probegrid.behaviour.scorer import Scorer
from probegrid.behaviour.surprisal import token_scores
from probegrid.behaviour.table import scored_items
from probegrid.stages.behaviour import Judge, Surprisals
from probegrid.stimuli.catalogue import download, named_corpus
from probegrid.stimuli.records import TableKeys
from probegrid.stimuli.suites.files import read_suites
from probegrid.stimuli.suites.storage import read_parts
from probegrid.tokens.tokenizer import Tokenizer

_CAUSAL, _MASKED = "distilbert/distilgpt2", "distilbert/distilbert-base-cased"
_ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blimp", type=Path, help="BLiMP.zip; by default it is downloaded")
    parser.add_argument("--peers-python", default=ROOT / ".venv-peers/bin/python")
    parser.add_argument("--pairs", type=int, nargs=2, default=[268, 67], help="causal and masked")
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 1000], help="of each paradigm")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    blimp = arguments.blimp.absolute() if arguments.blimp else FOLDER / "BLiMP.zip"
    if not (arguments.blimp or blimp.exists()):
        download(named_corpus("blimp", "behaviour").files["paradigms"], blimp)

    speeds, targets = [], []
    for model, pairs, target in zip((_CAUSAL, _MASKED), arguments.pairs, (2, 1.5), strict=True):
        ours, theirs, batch, gap = _contest(model, _sample(blimp, pairs), arguments.peers_python)
        speeds.append((model, pairs, pairs / ours, pairs / theirs, batch, gap))
        targets.append(at_least(f"Behaviour on {model}, against minicons", theirs / ours, target))
        targets.append(at_most("The largest difference of a score", gap, 0.001, " bits"))
    columns = ("Model", "Pairs", "probegrid", "minicons", "Its best batch", "Difference, bits")
    print_table("Pairs a second", columns, speeds)

    peaks = list(_peaks(blimp, arguments.sizes))
    print_table("Peak memory, MiB", ("Pairs", "stimuli", "surprisals", "behaviour"), peaks)
    few, many = (max(own[1:]) for own in peaks)
    measure = f"Peak memory, {peaks[1][0]:,} against {peaks[0][0]:,} pairs"
    targets.append(at_most(measure, many / few, 1.1))
    print_targets(targets)
    save("behaviour", {"speeds": speeds, "peaks": peaks})


def _sample(blimp: Path, pairs: int) -> Path:
    """A file with the first pairs of each paradigm. They share less than those of one paradigm."""
    firsts = [suite.items[: pairs // 67 + 1] for suite in read_suites([blimp], TableKeys())]
    items = [item for same_place in zip(*firsts, strict=True) for item in same_place][:pairs]
    rows = ({side: own.text for side, own in item.sentences.items()} for item in items)
    path = FOLDER / f"blimp-{pairs}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def _contest(model: str, suite: Path, peers_python: str) -> tuple[float, float, int, float]:
    """Our seconds, minicons' at its best batch size, that size, and the scores' widest gap."""
    workspace = Workspace(model, {"name": suite.stem, "kind": "behaviour", "suites": str(suite)})
    job = Surprisals.plan(workspace.run)
    workspace.build_inputs(job)
    with contextlib.chdir(FOLDER):
        tokenizer, parts = Tokenizer.load(job.tokenizer.path), list(read_parts(job.stimuli.path))
        engine, times = job.engine.start(), []
        score = partial(token_scores, engine, scoring=job.scoring, mask=tokenizer.mask)
        # As minicons scores: with no start token added, and no word boundary.
        aligner = Aligner(replace(tokenizer, start=None), None, word_boundary=False)
        score([tokenizer.encode("This is a warm-up.")])
        for _ in range(_ROUNDS):
            start = time.perf_counter()
            scored = list(scored_items(parts, aligner, Scorer(score, tokenizer)))
            times.append(time.perf_counter() - start)
    ours = {
        item.sentences[condition].text: float(own.sum())
        for part, item, bits, _ in scored
        for condition, own in zip(part.conditions, bits, strict=True)
    }
    checkpoint, task, out = workspace.run.card.checkpoint, FOLDER / "task.json", FOLDER / "out.json"
    asked = {"causal": checkpoint.causal, "folder": str(checkpoint.folder()), "sentences": [*ours]}
    task.write_text(json.dumps(asked), encoding="utf-8")
    command = [peers_python, "-m", "benchmarks.contestants.with_minicons", str(task), str(out)]
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit("minicons failed. `make bench` installs it.")
    theirs = json.loads(out.read_text(encoding="utf-8"))
    best = min(theirs["seconds"], key=theirs["seconds"].get)
    gap = max(abs(bits - theirs["bits"][text]) for text, bits in ours.items())
    return min(times), theirs["seconds"][best], int(best), gap


def narrow_gpt2() -> Path:
    """The folder of a narrow random GPT-2. It is quick, and its weights hide no growth."""
    folder = FOLDER / "narrow-gpt2"
    if not folder.exists():
        config = transformers.GPT2Config(n_embd=16, n_head=2, n_layer=2)
        transformers.AutoTokenizer.from_pretrained(_CAUSAL).save_pretrained(folder)
        transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


def _peaks(blimp: Path, sizes: list[int]) -> Iterator[tuple[int, float, float, float]]:
    """Those of the real jobs, on `narrow_gpt2`."""
    folder = narrow_gpt2()
    for size in sizes:
        study = {"name": f"blimp-{size}", "kind": "behaviour", "suites": str(blimp)}
        workspace = Workspace(str(folder), study | {"size": {"test": size}})
        run = workspace.run
        jobs = run.origin.job, Surprisals.plan(run), Judge.plan(run)
        stimuli, surprisals, judge = (workspace.measure(job).peak_mib for job in jobs)
        yield run.survey.items["test"], stimuli, surprisals, judge


if __name__ == "__main__":
    main()
