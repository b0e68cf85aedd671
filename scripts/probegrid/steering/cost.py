"""What steering costs: how far it moves predictions that have nothing to do with the label."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.engine import Engine
from probegrid.engines.passes import Readout
from probegrid.engines.treatments import Treatment
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import MASK, Prompt, Trial

# Model-written. What comes next in each depends on no agreement, and on no opinion.
NEUTRAL = (
    "Water boils at one hundred", "Monday, Tuesday, Wednesday,", "The capital city of",
    "Once upon a", "North, south, east and", "Please turn to the next", "In the middle of the",
    "Add salt and", "From top to", "At the end of the", "One, two, three,", "A cup of",
    "For more information, visit", "On the other", "Between January and", "To open the file, click",
)  # fmt: skip


def neutral_trials(
    tokenizer: Tokenizer, like: Sequence[Trial], start: Sequence[int]
) -> list[Trial]:
    """Returns the neutral texts with the items and labels of some trials. A region is every word.

    `start` has the tokens that a causal model's sentences begin with.
    """
    found = []
    for text, trial in zip(NEUTRAL, like, strict=False):
        encoded = tokenizer.encode(text)
        words = [at for at, word in enumerate(encoded.words) if word is not None]
        lead = encoded.ids[: words[0]] if tokenizer.mask is not None else list(start)
        before = [*lead, *encoded.ids[words[0] : words[-1] + 1]]
        after = encoded.ids[words[-1] + 1 :] if tokenizer.mask is not None else []
        regions = {
            name: [*range(len(lead), len(before))] for name in trial.own.regions if name != MASK
        }
        own, twin = (
            Prompt(side.label, text, text, before, before[-1:], after, regions, tokenizer.mask)
            for side in (trial.own, trial.twin)
        )
        found.append(Trial(trial.item, own, twin))
    return found


@torch.inference_mode()
def predictions(engine: Engine, trials: Sequence[Trial], treatment: Treatment = ()) -> Tensor:
    """Returns the log-probabilities [trial, vocabulary] of the target's first token."""
    seen: dict[int, Tensor] = {}

    def keep(logs: Tensor, items: Tensor) -> Tensor:
        seen.update(zip(items.tolist(), logs, strict=True))
        return logs[:, 0]

    for patches in dict.fromkeys([(), treatment]):  # One that changes nothing is not run.
        engine.treated(trials, _reading(trials, keep), [patches])
    return torch.stack([seen[trial.item] for trial in trials])


@torch.inference_mode()
def divergences(
    engine: Engine, trials: Sequence[Trial], treatments: Sequence[Treatment]
) -> np.ndarray:
    """Returns KL(untouched ‖ treated) [treatment, trial] in nats."""
    untouched, row = predictions(engine, trials), {trial.item: n for n, trial in enumerate(trials)}

    def divergence(logs: Tensor, items: Tensor) -> Tensor:
        plain = untouched[[row[item] for item in items.tolist()]]
        return (plain.exp() * (plain - logs)).nansum(-1).clamp(min=0)

    found, holds = engine.treated(trials, _reading(trials, divergence), treatments)
    return found[..., 2].where(holds, 0).numpy()


def _reading(trials: Sequence[Trial], metric: Callable[[Tensor, Tensor], Tensor]) -> Readout:
    """No answer is wanted here, so any token stands for one."""
    return Readout([[[0]]], {trial.item: [0] for trial in trials}, metrics={"read": metric})
