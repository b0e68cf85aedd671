"""What a model writes when it is steered: a causal model's text, or a masked model's fillers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product

import torch
from torch import Tensor

from probegrid.engines.engine import Engine
from probegrid.engines.general import GeneralEngine
from probegrid.engines.generation import Push, generate
from probegrid.engines.treatments import Activations, Patch
from probegrid.sites import Site
from probegrid.steering.cost import predictions
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import Trial

COLUMNS = ("item", "region", "layer", "strength", "prompt", "text", "component", "head")
_FILLERS = 5
# Gives the patch that steers a cell at a strength.
Steered = Callable[[Site, float], Patch]


def fillers(
    engine: Engine,
    tokenizer: Tokenizer,
    trials: Sequence[Trial],
    cases: Sequence[tuple[Site, float]],
    steered: Steered,
) -> Iterator[tuple[object, ...]]:
    """Yields a row for each trial, cell and strength, with the likeliest tokens at the mask."""
    tops = [predictions(engine, trials, (steered(*case),)).exp().topk(_FILLERS) for case in cases]
    for (index, trial), ((cell, strength), top) in product(
        enumerate(trials), zip(cases, tops, strict=True)
    ):
        best = zip(top.indices[index].tolist(), top.values[index].tolist(), strict=True)
        text = ", ".join(
            f"{tokenizer.decode([token]).strip()} ({share:.0%})" for token, share in best
        )
        prompt = (
            f"{trial.own.lead.rstrip()} ___ {tokenizer.decode(trial.own.after).strip()}".strip()
        )
        yield trial.item, cell.region, cell.layer, strength, prompt, text, *cell[2:]


def texts(
    engine: Engine,
    tokenizer: Tokenizer,
    trials: Sequence[Trial],
    cases: Sequence[tuple[Site, float]],
    steered: Steered,
    widths: Mapping[Site, int],
    tokens: int,
) -> Iterator[tuple[object, ...]]:
    """Yields a row for each trial, cell and strength, with the text that follows the prompt."""
    assert isinstance(engine, GeneralEngine)
    for trial in trials:
        prompt = trial.own.context()
        pushes = [
            Push(
                cell,
                trial.own.positions(cell.region),
                _vector(engine, steered(cell, strength), trial, widths[cell]),
            )
            for cell, strength in cases
        ]
        room = min(tokens, max(1, tokenizer.longest - len(prompt)))
        written = generate(engine, engine.indices(prompt), room, tokenizer.ends, pushes)
        lead = tokenizer.decode(list(prompt))
        for (cell, strength), ids in zip(cases, written, strict=True):
            # Decoded alone, some tokenizers would drop the first space.
            whole = tokenizer.decode([*prompt, *ids])
            text = whole.removeprefix(lead) if whole.startswith(lead) else tokenizer.decode(ids)
            yield (
                trial.item,
                cell.region,
                cell.layer,
                strength,
                trial.own.lead.rstrip(" "),
                text,
                *cell[2:],
            )


def _vector(engine: Engine, patch: Patch, trial: Trial, width: int) -> Tensor:
    """What the patch adds in a trial."""
    zeros = torch.zeros(1, width, device=engine.device)
    about = engine.indices([[trial.own.label], [trial.twin.label], [trial.item], [0], [1]])
    labels, twin_labels, items, positions, slots = about
    return patch.edit(Activations(zeros, zeros, labels, twin_labels, items, positions, slots))[0]
