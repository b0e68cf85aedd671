"""Sweeps under `stop: decided` whose true effects are known. Run it for the methods' table."""

from types import SimpleNamespace

import numpy as np
import torch

from probegrid.engines.treatments import Patch, Point, Site
from probegrid.interventions.stopping import Decided, Schedule
from probegrid.interventions.sweep import Task, run_sweep
from probegrid.scores.betting import risk_per_bound
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.trials import Side, Trial
from probegrid.verdicts.effects import paired_effects
from probegrid.verdicts.verdict import decide

SMALLEST, CELLS = 0.05, 10
# The error share of a pair that is answered rightly, and of one that is not.
RIGHT, WRONG = 1e-9, 1 - 1e-9


def sweep(before, after, seed=0, per_pair=1, tolerance=None, earlier=None):
    """The outcomes, items and verdicts of error shares `before` [item] and `after` [cell, item]."""
    regions = {str(cell): [0] for cell in range(len(after))}
    items, side = Items(["a", "b"]), Side(0, "", "", [1], [2], [], regions, 3)
    for index in range(len(before)):
        items.add(str(index // per_pair), "", 0, "test", {})
    trials = [Trial(index, side, side) for index in range(len(before))]
    logs = np.log(np.stack([1 - after, after], -1))

    def treated(chosen, key, treatments, stored):
        cells = [int(patch.site.region) for (patch,) in treatments]
        found = torch.tensor(logs[np.ix_(cells, [trial.item for trial in chosen])])
        return found, torch.ones(found.shape[:2], dtype=torch.bool)

    key = AnswerKey([], {trial.item: [] for trial in trials})
    engine = SimpleNamespace(blocks=6, treated=treated)
    task = Task(engine, trials, key, earlier=earlier, notes=lambda trial: trial.item)
    treatments = {region: (Patch(Site(Point(0), region), None),) for region in regions}
    schedule = Schedule(tolerance, Decided(SMALLEST, risk_per_bound(len(after))), items, seed)
    untouched = np.log(np.stack([1 - before, before], -1))
    outcomes = run_sweep(task, treatments, untouched, schedule)
    verdicts = decide(
        outcomes.cells(0), {}, paired_effects({0: outcomes}), items.groups(), SMALLEST
    )
    return outcomes, items, verdicts


def flips(rng, pairs, effects, wrong_before=0.0):
    """Pairs that flip or stay, the noisiest values there are. Each cell has its mean change."""
    before = rng.random(pairs) < wrong_before
    after = rng.random((len(effects), pairs)) < wrong_before + effects[:, None]
    return np.where(before, WRONG, RIGHT), np.where(after, WRONG, RIGHT), effects


def threshold(rng, pairs):
    """Every cell lies on the threshold, so that any decision is wrong. Pairs flip either way."""
    return flips(rng, pairs, np.full(CELLS, SMALLEST), wrong_before=0.475)


def rare(rng, pairs):
    """Every cell lies on the threshold, since one pair in twenty flips."""
    return flips(rng, pairs, np.full(CELLS, SMALLEST))


def mixed(rng, pairs):
    """Three cells are used, five are not, and two lie just either side of the threshold."""
    return flips(rng, pairs, np.array([0.9, 0.6, 0.3, 0.06, 0.04, 0.005, 0, 0, 0, 0]))


def rates(scenario, pairs, studies):
    """The shares of studies with a wrong verdict, with a bound that misses, and of pairs scored."""
    found = []
    for seed in range(studies):
        before, after, effects = scenario(np.random.default_rng(seed), pairs)
        rows = list(zip(sweep(before, after, seed)[2], effects, strict=True))
        wrong = any(
            (v.used == "yes" and true <= SMALLEST) or (v.used == "no" and true >= SMALLEST)
            for v, true in rows
        )
        missed = any(not v.effect_low <= true <= v.effect_high for v, true in rows)
        found.append((wrong, missed, np.mean([v.effect_n for v, _ in rows]) / pairs))
    return np.mean(found, 0)


if __name__ == "__main__":
    for scenario in (threshold, rare, mixed):
        print(scenario.__name__, rates(scenario, pairs=1000, studies=200), flush=True)
