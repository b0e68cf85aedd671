"""Runs the pipeline's own sweep: python -m benchmarks.contestants.ours CONTEST OUT.

These are the calls of the jobs `extract`, `baseline` and `sweep`. The states stay in memory
between them, as the peers' do.
"""

import json
import sys
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.contestants.contest import Contest
from benchmarks.contestants.timing import timed, warm_up
from benchmarks.flops import ProductCounter, product_rates
from probegrid.activations.extraction import extract
from probegrid.engines.batching import Batcher
from probegrid.engines.calibration import processor
from probegrid.engines.interface import Engine
from probegrid.engines.opening import open_engine
from probegrid.interventions.interchange import take_twin
from probegrid.interventions.patching import Patcher
from probegrid.interventions.states import LayerStates
from probegrid.interventions.sweep import sweep, unscored
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.trials import Side, Trial, load_trials


def main(contest_file: str, out: str) -> None:
    contest = Contest.load(Path(contest_file))
    files = {role: Path(path) for role, path in contest.files.items()}
    engine = open_engine(files["engine"], files["weights"], "float32", "cpu")
    trials = {
        trial.item: Trial(trial.item, _as_peers_read(trial.own), _as_peers_read(trial.twin))
        for trial in load_trials(files["trials"])["test"]
    }
    width = next(engine.states(torch.tensor(contest.own[:1]))).shape[-1]
    run = partial(interchange, engine, width, trials, AnswerKey.load(files["answers"]))
    warm_up(run, contest)
    figures = timed(run, contest)
    rates = product_rates()
    with ProductCounter() as counter:
        run(contest)
    figures |= {"batch": "default", "flops": counter.flops, "rates": rates}
    figures["hardware"] = f"{processor()}, {torch.get_num_threads()} threads"
    Path(out).write_text(json.dumps(figures), encoding="utf-8")


def interchange(
    engine: Engine, width: int, by_item: dict[int, Trial], key: AnswerKey, contest: Contest
) -> Tensor:
    """log P(right) and log P(wrong) [layer, region, pair, 2]."""
    trials, regions = [by_item[item] for item in contest.items], list(contest.positions)
    builder, batcher = LayoutBuilder([]), Batcher(engine.device)
    for trial in trials:
        builder.keep_whole(trial.own.cached, trial.item)
        builder.keep_whole(trial.twin.cached, trial.item)
    layout = builder.finish()
    caches = list(np.empty((engine.blocks + 1, len(layout.item), width), np.float32))
    deque(extract(engine, layout, caches, batcher), maxlen=0)
    rows = layout.whole_sentences()

    def patcher(layer: int) -> Patcher:
        return Patcher(LayerStates(engine, layer, rows, caches[layer].__getitem__), key, batcher)

    with torch.inference_mode():
        before = patcher(engine.blocks).untouched(trials).numpy()
    edits, layers = dict.fromkeys(regions, take_twin), []
    for layer in contest.layers:
        outcomes = unscored(trials, regions, before)
        deque(sweep(patcher(layer), trials, edits, outcomes), maxlen=0)
        layers.append(outcomes.after)
    return torch.from_numpy(np.stack(layers))


def _as_peers_read(side: Side) -> Side:
    """A causal model's input ends before the target."""
    return replace(side, target=[], after=[]) if side.mask is None else side


if __name__ == "__main__":
    main(*sys.argv[1:])
