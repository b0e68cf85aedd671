"""`milestones.tsv`: at each step of training, is the task done, the label encoded, and used?"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, takewhile
from math import nan
from typing import NamedTuple, TypeVar

from probegrid.scores.tidy import NO_LAYER, UNTOUCHED, Score
from probegrid.tokens.items import Items
from probegrid.verdicts.verdict import NO, NOT_TESTED, UNDECIDED, YES, Verdict

Row = TypeVar("Row", Score, Verdict)
BEHAVIOUR, ENCODED, USED = "behaviour", "encoded", "used"
QUESTIONS = BEHAVIOUR, ENCODED, USED
OVERALL = "all"
# A probe's metrics with their better direction. The first that a study has is followed.
_PROBED = {"accuracy": 1, "nmi": 1, "v_information": 1, "selectivity": 1, "codelength": -1}


class Milestone(NamedTuple):
    """One model's answer to a `question`. A `line` is a region at its best cell, or a suite.

    `shown` is yes if the interval clears `floor`. `label` is the model's revision or folder.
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


def guessing(items: Items | None) -> float:
    """The accuracy of a coin or, if that is higher, of always giving one label's answer."""
    counts = Counter(compress(items.label, items.in_split("test")) if items else ())
    return max([0.5, *(count / counts.total() for count in counts.values())])


def milestones(
    model: Milestone, scores: Sequence[Score], verdicts: Sequence[Verdict], floor: float = 0.5
) -> Iterator[Milestone]:
    """A model's rows, each a copy of `model` with the rest filled in. `floor` is `guessing`.

    A verdict's bounds hold for all cells at once, and so for the best of them too.
    """
    yield from _behaviour(model._replace(question=BEHAVIOUR), scores, floor)
    encoded, used = model._replace(question=ENCODED), model._replace(question=USED)
    if probed := [v for v in verdicts if v.probe]:
        for v in _best(probed, lambda v: (v.encoded == YES, v.encoded != NO, v.accuracy)):
            found = v.accuracy, v.accuracy_low, v.accuracy_high, v.accuracy_n
            yield _at(encoded, v, "accuracy", found)._replace(floor=v.chance, shown=v.encoded)
    else:
        yield from _probes(encoded, scores)
    tested = [v for v in verdicts if v.used != NOT_TESTED and v.layer != NO_LAYER]
    for v in _best(tested, lambda v: (v.used == YES, v.used != NO, abs(v.effect))):
        row = _at(used, v, v.effect_metric, v.effect_estimate)
        yield row._replace(floor=v.smallest_effect, shown=v.used)


def onsets(rows: Iterable[Milestone]) -> dict[str, Milestone]:
    """For each line of one series and question, the row from which it is shown to the end."""
    lines: dict[str, list[Milestone]] = {}
    for row in rows:
        lines.setdefault(row.line, []).append(row)
    held = {
        line: [*takewhile(lambda row: row.shown == YES, own[::-1])] for line, own in lines.items()
    }
    return {line: own[-1] for line, own in held.items() if own}


def _behaviour(row: Milestone, scores: Sequence[Score], floor: float) -> Iterator[Milestone]:
    for s in (s for s in scores if not s.region and s.layer is None):
        own = row._replace(line=s.subset.removeprefix("suite="), n=s.n, metric=s.metric)
        if s.metric == "accuracy":
            yield _against(own._replace(value=s.value, low=s.low, high=s.high), floor)
        elif (s.method, s.subset, s.metric) == (UNTOUCHED, OVERALL, "error_rate"):
            own = own._replace(metric="accuracy", value=1 - s.value, low=1 - s.high, high=1 - s.low)
            yield _against(own, floor)
        elif (s.method, s.subset, s.metric) == (UNTOUCHED, OVERALL, "surprisal"):
            yield own._replace(value=s.value, low=s.low, high=s.high)


def _probes(row: Milestone, scores: Sequence[Score]) -> Iterator[Milestone]:
    """For a study with no verdicts. Its intervals do not allow for choosing the best cell."""
    overall = [s for s in scores if s.subset == OVERALL and s.layer is not None]
    floors = {s.region: s.value for s in overall if s.metric == "majority"}
    if metric := next((name for name in _PROBED if any(s.metric == name for s in overall)), ""):
        for s in _best(
            [s for s in overall if s.metric == metric], lambda s: (_PROBED[metric] * s.value,)
        ):
            own = _at(row, s, metric, (s.value, s.low, s.high, s.n))
            yield _against(own, floors[s.region]) if metric == "accuracy" else own


def _best(rows: Sequence[Row], merit: Callable[[Row], tuple[float, ...]]) -> list[Row]:
    regions = dict.fromkeys(row.region for row in rows)
    return [max((row for row in rows if row.region == own), key=merit) for own in regions]


def _at(
    row: Milestone, cell: Score | Verdict, metric: str, found: tuple[float, float, float, int]
) -> Milestone:
    value, low, high, n = found
    row = row._replace(line=cell.region, layer=str(cell.layer), component=cell.component)
    return row._replace(head=cell.head, metric=metric, value=value, low=low, high=high, n=n)


def _against(row: Milestone, floor: float) -> Milestone:
    return row._replace(floor=floor, shown=YES if row.low > floor else UNDECIDED)
