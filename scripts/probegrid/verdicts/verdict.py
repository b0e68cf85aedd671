"""Each cell's verdict, read off intervals that hold for all of a run's cells at once."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from probegrid.interventions.scope import EVERY_TOKEN, Scope
from probegrid.probes.metrics import Judged
from probegrid.scores.betting import Estimate, bounded_mean, risk_per_bound
from probegrid.scores.bootstrap import group_means
from probegrid.scores.tidy import RESIDUAL, Cell, read_rows, write_table
from probegrid.verdicts.bounds import FEWEST_TO_RESAMPLE, Sample, bootstrap_bounds
from probegrid.verdicts.effects import Effects, largest_change
from probegrid.verdicts.proofs import Proof

USED, ENCODED_UNUSED, NOT_ENCODED = "used", "encoded_unused", "not_encoded"
UNDECIDED, NOT_TESTED = "undecided", "not_tested"
YES, NO = "yes", "no"
NAN = float("nan")
BETTING, BOOTSTRAP, PROOF = "betting", "bootstrap", "proof"
# "Not encoded" is a balanced accuracy shown to be less than this far above chance. A thousand
# coin flips in each of a hundred cells are known to about ± 0.075.
CHANCE_MARGIN = 0.1
# A larger change refutes a proof, as in a model whose embeddings mix neighbouring tokens.
_ROUNDING = 1e-4


class Verdict(NamedTuple):
    """A row of `verdicts.tsv`. `encoded` and `used` are yes, no, undecided or not_tested.

    `accuracy` is balanced over the labels. Bounds hold for all cells at once, and n counts pairs.
    `basis` is how the cell was judged: by betting, by the bootstrap, or its use by proof.
    """

    region: str
    layer: int
    verdict: str
    encoded: str = NOT_TESTED
    used: str = NOT_TESTED
    probe: str = ""
    chance: float = NAN
    accuracy: float = NAN
    accuracy_low: float = NAN
    accuracy_high: float = NAN
    accuracy_n: int = 0
    effect_metric: str = ""
    smallest_effect: float = NAN
    effect: float = NAN
    effect_low: float = NAN
    effect_high: float = NAN
    effect_n: int = 0
    basis: str = ""
    component: str = RESIDUAL
    head: str = ""

    @property
    def cell(self) -> Cell:
        """Where it was reached."""
        return Cell(self.region, self.layer, self.component, self.head)

    @property
    def effect_estimate(self) -> Estimate:
        """The effect with its bounds and n."""
        return Estimate(self.effect, self.effect_low, self.effect_high, self.effect_n)


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    """Write `verdicts.tsv`. Evidence that a cell lacks is left empty."""
    rows = ([value if value == value else "" for value in row] for row in verdicts)
    write_table(path, Verdict._fields, rows)


def read_verdicts(path: Path, component: str | None = RESIDUAL) -> list[Verdict]:
    """One component's rows of a `verdicts.tsv`, or with None all."""
    return [row for row in read_rows(path, Verdict) if component in (None, row.component)]


def decide(
    cells: Sequence[Cell],
    probes: Mapping[Cell, Mapping[str, Judged]],
    effects: Effects | None,
    groups: np.ndarray,
    smallest_effect: float,
    proofs: Mapping[Cell, Proof] | None = None,
    bounds: Literal["betting", "bootstrap"] = "betting",
    seed: int = 0,
) -> list[Verdict]:
    """A verdict for each cell. `probes` has its probes by name, and `groups` each item's pair.

    A cell with too few pairs for the bootstrap is judged by betting, whatever `bounds` says.
    """
    # By cell and the probe's name, or None for the effect.
    samples: dict[tuple[Cell, str | None], Sample] = {}
    for cell, named in probes.items():
        samples |= {(cell, name): accuracy_sample(own, groups) for name, own in named.items()}
    if effects:
        for cell in effects.changes:
            samples[cell, None] = _effect_sample(effects, cell, groups, smallest_effect)
    small = {cell for (cell, _), s in samples.items() if len(s.values) < FEWEST_TO_RESAMPLE}
    large = {key: s for key, s in samples.items() if key[0] not in small and bounds == BOOTSTRAP}
    risk = risk_per_bound(len(samples))
    found = bootstrap_bounds(large, seed) if large else {}
    for key in samples.keys() - large.keys():
        _, values, least, most = samples[key]
        found[key] = bounded_mean(values, least, most, risk)

    verdicts = []
    for cell in cells:
        row = Verdict(verdict=NOT_TESTED, **Cell(*cell)._asdict())
        basis = BETTING if cell in small else bounds
        if named := probes.get(cell, {}):
            labels = len(np.unique(next(iter(named.values())).label))
            row = _with_encoding(row, {name: found[cell, name] for name in named}, labels)
            row = row._replace(basis=basis)
        if effects and cell in effects.changes:
            row = _with_use(row, found[cell, None], effects.metric, smallest_effect)
            row = row._replace(basis=basis)
            if proofs and cell in proofs and np.nanmax(np.abs(effects.changes[cell])) < _ROUNDING:
                row = _with_proof(row, proofs[cell])
        verdicts.append(row._replace(verdict=_verdict(row.encoded, row.used)))
    return verdicts


def with_groups(verdicts: Sequence[Verdict], scope: Scope) -> list[Verdict]:
    """The verdicts. A group has no probe, but encodes the label if one of its regions does."""
    shown = {v.cell for v in verdicts if v.encoded == YES}

    def judged(v: Verdict) -> Verdict:
        members = scope.regions.get(v.region, [])
        # The target, and in a causal model what follows it, is probed but is no part of the input.
        regions = scope.regions if members == EVERY_TOKEN else members
        cells = (v.cell._replace(region=region) for region in regions)
        return (
            v if shown.isdisjoint(cells) else v._replace(encoded=YES, verdict=_verdict(YES, v.used))
        )

    return list(map(judged, verdicts))


def _verdict(encoded: str, used: str) -> str:
    if used in (YES, NOT_TESTED):
        return USED if used == YES else NOT_TESTED
    if encoded == NO:
        return NOT_ENCODED
    return ENCODED_UNUSED if (encoded, used) == (YES, NO) else UNDECIDED


def accuracy_sample(judged: Judged, groups: np.ndarray) -> Sample:
    """Each pair's part in the mean of the labels' accuracies, which is 1 / labels by chance."""
    items, first = np.unique(judged.item, return_index=True)
    right = group_means(judged.right.astype(float), judged.item)
    _, label, sizes = np.unique(judged.label[first], return_inverse=True, return_counts=True)
    names, group = np.unique(groups[items], return_inverse=True)
    weight = len(names) / (len(sizes) * sizes[label])
    most = float(np.bincount(group, weight).max())
    return Sample(names, np.bincount(group, weight * right), 0, most)


def _effect_sample(effects: Effects, cell: Cell, groups: np.ndarray, smallest: float) -> Sample:
    reach = largest_change(effects, cell)
    if effects.metric != "error_share":
        reach = max(reach, 10 * smallest)
    changes, pairs = effects.changes[cell], groups[effects.item]
    return Sample(np.unique(pairs[~np.isnan(changes)]), group_means(changes, pairs), -reach, reach)


def _with_encoding(row: Verdict, accuracies: Mapping[str, Estimate], labels: int) -> Verdict:
    """One probe that beats chance shows a yes, and a no must hold for every probe."""
    found = {name: own._replace(high=min(1.0, own.high)) for name, own in accuracies.items()}
    chance = 1 / labels
    name = max(found, key=lambda name: (found[name].low > chance, found[name].high))
    best = found[name]
    encoded = YES if best.low > chance else NO if best.high < chance + CHANCE_MARGIN else UNDECIDED
    return row._replace(
        encoded=encoded if labels > 1 else UNDECIDED,
        probe=name,
        chance=chance,
        accuracy=best.value,
        accuracy_low=best.low,
        accuracy_high=best.high,
        accuracy_n=best.n,
    )


def _with_use(row: Verdict, effect: Estimate, metric: str, smallest: float) -> Verdict:
    beyond = effect.low > smallest or effect.high < -smallest
    within = -smallest < effect.low and effect.high < smallest
    return row._replace(
        used=YES if beyond else NO if within else UNDECIDED,
        effect_metric=metric,
        smallest_effect=float(smallest),
        effect=effect.value,
        effect_low=effect.low,
        effect_high=effect.high,
        effect_n=effect.n,
    )


def _with_proof(row: Verdict, proof: Proof) -> Verdict:
    """A probe that beats chance on states that twins share has found a confound, and it stands."""
    encoded = NO if proof is Proof.SAME_STATE and row.encoded != YES else row.encoded
    return row._replace(
        encoded=encoded, used=NO, effect_low=row.effect, effect_high=row.effect, basis=PROOF
    )
