"""`milestones.tsv`: at each step of training, is the task done, the label encoded, and used?"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from math import nan
from typing import NamedTuple, TypeVar

from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.sites import NO_LAYER
from probegrid.verdicts.claims import ABOVE, BELOW, Claim
from probegrid.verdicts.verdict import NO, NOT_TESTED, UNDECIDED, YES, Verdict

Row = TypeVar("Row", Score, Verdict, Claim)
BEHAVIOUR, ENCODED, USED = "behaviour", "encoded", "used"
QUESTIONS = BEHAVIOUR, ENCODED, USED
OVERALL = "all"
# A probe's metrics with their better direction. The first that a study has is followed.
_PROBED = {"accuracy": 1, "nmi": 1, "v_information": 1, "selectivity": 1, "codelength": -1}


class Milestone(NamedTuple):
    """One model's answer to a `question`. A `line` is a region at its best cell, or a suite.

    `shown` is yes if it is shown to clear `floor`. `label` is the model's revision or folder.
    """

    series: str = ""
    step: str = ""
    model: str = ""
    label: str = ""
    question: str = ""
    line: str = ""
    metric: str = ""
    value: float = nan
    low: float = nan
    high: float = nan
    n: int = 0
    floor: float = nan
    shown: str = NOT_TESTED
    layer: str = ""
    component: str = ""
    head: str = ""

    @property
    def when(self) -> str:
        """Such as `step 1,000`, or else the revision's or the folder's name."""
        return f"step {int(self.step):,}" if self.step else self.label


def milestones(
    model: Milestone, scores: Sequence[Score], verdicts: Sequence[Verdict], claims: Sequence[Claim]
) -> Iterator[Milestone]:
    """A model's rows, each a copy of `model` with the rest filled in.

    The bounds of verdicts and claims hold for all cells at once, and so for the best of them too.
    """
    yield from _behaviour(model._replace(question=BEHAVIOUR), scores, claims)
    encoded, used = model._replace(question=ENCODED), model._replace(question=USED)
    if probed := [v for v in verdicts if v.probe]:
        for v in _best(probed, lambda v: (v.encoded == YES, v.encoded != NO, v.accuracy)):
            found = v.accuracy, v.accuracy_low, v.accuracy_high, v.accuracy_n
            yield _at(encoded, v, "accuracy", found)._replace(floor=v.chance, shown=v.encoded)
    else:
        yield from _probes(encoded, scores, claims)
    tested = [v for v in verdicts if v.used != NOT_TESTED and v.layer != NO_LAYER]
    tested = [v for v in tested if v.by_construction != YES]
    for v in _best(tested, lambda v: (v.used == YES, v.used != NO, abs(v.effect))):
        row = _at(used, v, v.effect_metric, v.effect_estimate)
        yield row._replace(floor=v.threshold, shown=v.used)


def onsets(rows: Iterable[Milestone]) -> dict[str, Milestone]:
    """For each line of one series and question, the row from which it is shown to the end."""
    lines: dict[str, list[Milestone]] = {}
    for row in rows:
        lines.setdefault(row.line, []).append(row)
    held = {
        line: [*takewhile(lambda row: row.shown == YES, of_line[::-1])]
        for line, of_line in lines.items()
    }
    return {line: shown[-1] for line, shown in held.items() if shown}


def _behaviour(
    row: Milestone, scores: Sequence[Score], claims: Sequence[Claim]
) -> Iterator[Milestone]:
    for c in (c for c in claims if c.layer == NO_LAYER):
        line = row._replace(line=c.subset.removeprefix("suite="), n=c.n, metric="accuracy")
        if c.metric == "accuracy":
            line = line._replace(value=c.value, low=c.low, high=c.high, floor=c.floor)
            yield line._replace(shown=YES if c.shown == ABOVE else UNDECIDED)
        elif c.metric == "error_rate":
            line = line._replace(value=1 - c.value, low=1 - c.high, high=1 - c.low)
            yield line._replace(floor=1 - c.floor, shown=YES if c.shown == BELOW else UNDECIDED)
    for s in scores:
        if (s.method, s.subset, s.metric) == (UNTOUCHED, OVERALL, "surprisal"):
            line = row._replace(line=OVERALL, n=s.n, metric=s.metric)
            yield line._replace(value=s.value, low=s.low, high=s.high)


def _probes(
    row: Milestone, scores: Sequence[Score], claims: Sequence[Claim]
) -> Iterator[Milestone]:
    """For a study with no verdicts. Only an accuracy has a floor, and so can be shown."""
    overall = [s for s in scores if s.subset == OVERALL and s.layer is not None]
    if probed := [
        c for c in claims if (c.metric, c.subset) == ("accuracy", "all") and c.layer != NO_LAYER
    ]:
        for c in _best(probed, lambda c: (c.shown == ABOVE, c.value)):
            best = _at(row, c, c.metric, (c.value, c.low, c.high, c.n))
            yield best._replace(floor=c.floor, shown=YES if c.shown == ABOVE else UNDECIDED)
    elif metric := next((name for name in _PROBED if any(s.metric == name for s in overall)), ""):
        rows = [s for s in overall if s.metric == metric]
        for s in _best(rows, lambda s: (_PROBED[metric] * s.value,)):
            yield _at(row, s, metric, (s.value, s.low, s.high, s.n))


def _best(rows: Sequence[Row], merit: Callable[[Row], tuple[float, ...]]) -> list[Row]:
    regions = dict.fromkeys(row.region for row in rows)
    return [max((row for row in rows if row.region == region), key=merit) for region in regions]


def _at(
    row: Milestone,
    cell: Score | Verdict | Claim,
    metric: str,
    found: tuple[float, float, float, int],
) -> Milestone:
    value, low, high, n = found
    row = row._replace(line=cell.region, layer=str(cell.layer), component=cell.component)
    return row._replace(head=cell.head, metric=metric, value=value, low=low, high=high, n=n)
