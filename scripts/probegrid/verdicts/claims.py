"""`claims.tsv`: what is shown of a run besides its verdicts, under the same chance of error."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.scores.tidy import UNTOUCHED, Score, read_rows
from probegrid.sites import NO_LAYER, Site
from probegrid.verdicts.verdict import UNDECIDED

ABOVE, BELOW = "above", "below"
# The measures of an effect. The first that a method has is the one claimed.
EFFECTS = ("restored", "log_odds", "surprisal_change")


class Claim(NamedTuple):
    """A score whose bounds hold for all of a run's claims and verdicts at once.

    `shown` says whether it is above `floor`, below it, or undecided.
    """

    method: str = ""
    region: str = ""
    layer: int = NO_LAYER
    subset: str = ""
    metric: str = ""
    value: float = 0
    low: float = 0
    high: float = 0
    n: int = 0
    component: str = ""
    head: str = ""
    floor: float = 0
    shown: str = UNDECIDED
    formula: str = ""

    @property
    def cell(self) -> Site:
        """Where it was measured."""
        return Site(self.region, self.layer, self.component, self.head)


def claim(score: Score, floor: float, formula: str = "") -> Claim:
    """What a score with simultaneous bounds shows."""
    shown = ABOVE if score.low > floor else BELOW if score.high < floor else UNDECIDED
    return Claim._make([*score._replace(layer=score.cell.layer), float(floor), shown, formula])


def read_claims(paths: Iterable[Path]) -> list[Claim]:
    """The rows of some `claims.tsv`."""
    return [row for path in paths for row in read_rows(path, Claim)]


def claim_rows(claims: Iterable[Claim]) -> Iterator[Sequence[object]]:
    """The claims as they are written, with an empty cell for no layer."""
    return ([*c[:2], "" if c.layer == NO_LAYER else c.layer, *c[3:]] for c in claims)


def sweep_claims(scores: Sequence[Score], patched: bool, guessing: float) -> list[Claim]:
    """Whether each cell's effect is 0. What is not `patched` is judged by its errors.

    `guessing` is the accuracy that the untouched model must beat.
    """
    rows = [s for s in scores if s.subset == "all"]
    if not patched:
        errors = [s for s in rows if s.metric == "error_rate"]
        return [claim(s, 1 - guessing if s.method == UNTOUCHED else 0.5) for s in errors]
    metric = next((name for name in EFFECTS if any(s.metric == name for s in rows)), "")
    return [claim(s, 0) for s in rows if s.metric == metric]


def suite_claims(scores: Iterable[Score], predictions: Iterable[PredictionScore]) -> list[Claim]:
    """Whether each accuracy is a half, and whether each comparison's effect is 0."""
    claims = [claim(score, 0.5) for score in scores if score.metric == "accuracy"]
    for p in (p for p in predictions if p.metric == "effect"):
        score = Score("", "", None, f"suite={p.suite}", p.metric, p.value, p.low, p.high, p.n, "")
        claims.append(claim(score._replace(method=claims[0].method), 0, p.formula))
    return claims
