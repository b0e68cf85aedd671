"""The sweep over one layer: every test item in every region, or as many as `tolerance` needs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.patching import Edit, Patcher
from probegrid.tokens.trials import Trial

# A sweep can stop, and is saved, only between rounds.
_ROUND = 512
_SAMPLED_ROUND = 64
_WATCHED = ("p_error", "error_share", "surprisal_change")


def unscored(trials: Sequence[Trial], regions: Sequence[str], before: np.ndarray) -> Outcomes:
    eligible = [[bool(trial.aligned(region)[0]) for trial in trials] for region in regions]
    return Outcomes(
        regions=np.array(regions, dtype=str),
        item=np.array([trial.item for trial in trials]),
        sign=np.array([trial.sign for trial in trials]),
        eligible=np.array(eligible, dtype=bool).reshape(len(regions), len(trials)),
        before=before,
        after=np.full((len(regions), len(trials), 2), np.nan),
    )


def sweep(
    patcher: Patcher,
    trials: Sequence[Trial],
    edits: Mapping[str, Edit],
    outcomes: Outcomes,
    tolerance: float | None = None,
    seed: int = 0,
    start: int = 0,
) -> Iterator[int]:
    """Fills `outcomes.after`, from the `start`th trial in its order. Yields how many are done."""
    if tolerance:
        order, step = np.random.default_rng(seed).permutation(len(trials)), _SAMPLED_ROUND
    else:
        order = np.argsort([len(trial.own.context()) for trial in trials], kind="stable")
        # Fewer items a round in a deep model, so that a killed job loses little.
        step = max(_SAMPLED_ROUND, _ROUND // max(1, patcher.states.engine.blocks // 6) ** 2)
    for done in range(start, len(trials), step):
        open_ = np.flatnonzero(~settled(outcomes, tolerance))
        if len(open_) == 0:
            return
        chosen = order[done : done + step]
        active = {str(region): edits[region] for region in outcomes.regions[open_]}
        with torch.inference_mode():
            after, holds = patcher.edited([trials[index] for index in chosen], active)
        logs = np.where(
            holds.cpu().numpy()[..., None], after.cpu().numpy(), outcomes.before[chosen]
        )
        logs[~outcomes.eligible[np.ix_(open_, chosen)]] = np.nan
        outcomes.after[np.ix_(open_, chosen)] = logs
        yield done + len(chosen)


def settled(outcomes: Outcomes, tolerance: float | None) -> np.ndarray:
    """For each region: are its items all scored, or is its effect known to ± `tolerance`?

    The interval is the 95% one for the mean paired difference over the whole test split.
    """
    scored = ~np.isnan(outcomes.after[..., 0])
    n, total = scored.sum(1), outcomes.eligible.sum(1)
    done = n == total
    if tolerance:
        before, after = outcomes.metrics(outcomes.before), outcomes.metrics(outcomes.after)
        changes = [after[name] - before[name] for name in _WATCHED if name in before]
        for region in np.flatnonzero(~done & (n >= _SAMPLED_ROUND)):
            spread = max(change[region, scored[region]].std(ddof=1) for change in changes)
            done[region] = 1.96 * spread * np.sqrt(1 / n[region] - 1 / total[region]) <= tolerance
    return done
