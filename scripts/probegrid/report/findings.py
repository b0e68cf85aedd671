"""A run's findings in plain sentences, computed from its tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.config.registry import LENS
from probegrid.scores.betting import Estimate
from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.verdicts.effects import SHARE
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import (
    ENCODED_UNUSED,
    NO,
    NOT_ENCODED,
    NOT_TESTED,
    UNDECIDED,
    USED,
    YES,
    Verdict,
)

_PROBED = ("accuracy", "v_information", "codelength", "selectivity", "nmi")
_EFFECTS = {"error_share": "the error share", "surprisal_change": "the surprisal, in bits,"}
_MOST_SUBSETS = 8
_STATEMENTS = {
    ENCODED_UNUSED: "The label is encoded but unused at {}.",
    NOT_ENCODED: "The label is not encoded at {}.",
    "encoded": "The label is encoded, and its use is undecided, at {}.",
    "unused": "The label is unused, and whether it is encoded is not known, at {}.",
    UNDECIDED: "Nothing is decided at {}.",
    "untested, yes": "Where interchange does not test its use, the label is encoded at {}.",
    "untested, no": "Where interchange does not test its use, the label is not encoded at {}.",
}
METRIC_NAMES = {
    "accuracy": "accuracy",
    "v_information": "V-information (bits)",
    "codelength": "codelength (bits)",
    "selectivity": "selectivity",
    "nmi": "NMI",
    "error_share": "error share",
    "surprisal_change": "surprisal change (bits)",
}


def task_findings(scores: Sequence[Score]) -> Iterator[str]:
    """A sentence on how well the untouched model does the task."""
    own = {s.metric: s for s in scores if s.method == UNTOUCHED and s.subset == "all"}
    if errors := own.get("error_rate"):
        yield (
            f"Untouched, the model prefers the wrong answer on {errors.value:.1%} of "
            f"{errors.n:,} test items, and its error share is {estimate(own['error_share'])}."
        )
    elif surprisal := own.get("surprisal"):
        yield f"Untouched, the model's surprisal at the target is {estimate(surprisal)} bits."


def verdict_findings(verdicts: Sequence[Verdict]) -> Iterator[str]:
    """A sentence for each kind of verdict, naming the cells that got it."""
    tested = [v for v in verdicts if v.used != NOT_TESTED]
    if used := [v for v in tested if v.verdict == USED]:
        top = max(used, key=lambda v: abs(v.effect))
        yield (
            f"The label is used at {places(used)}. The effect is largest at {top.region}, layer "
            f"{top.layer}, where interchange changes {_EFFECTS[top.effect_metric]} by "
            f"{estimate(top.effect_estimate)}."
        )
    elif tested:
        yield "No cell is shown to be used."
    for state, text in _STATEMENTS.items():
        if own := [v for v in verdicts if _state(v) == state]:
            yield text.format(places(own))


def _state(v: Verdict) -> str:
    """The cell's key in `_STATEMENTS`, if it has one."""
    if v.verdict == UNDECIDED:
        return "encoded" if v.encoded == YES else "unused" if v.used == NO else UNDECIDED
    return f"untested, {v.encoded}" if v.used == NOT_TESTED else v.verdict


def prediction_findings(associations: Sequence[Association]) -> Iterator[str]:
    """Sentences on how well probe metrics predict use, among encoded cells if it can."""
    for statistic, lead, chance in (
        ("spearman", "the rank correlation with the causal effect", 0),
        ("auc", "the AUC for being used", 0.5),
    ):
        own = [a for a in associations if a.statistic == statistic]
        own = [a for a in own if a.cells == "encoded"] or own
        if own:
            best = max(own, key=lambda a: a.value)
            better = sum(a.low > chance for a in own)
            which = "encoded" if best.cells == "encoded" else "tested"
            yield (
                f"Over the {best.n} {which} cells, {lead} is at best "
                f"{estimate(best)}, for the {best.method} probe's "
                f"{METRIC_NAMES[best.metric].removesuffix(' (bits)')}. Probe metrics shown to "
                f"beat chance at this: {better} of {len(own)}."
            )


def recovery_findings(recovered: Sequence[Score]) -> Iterator[str]:
    """A sentence on the share of interchange's effect that each method recovers."""
    if own := [s for s in recovered if s.metric == SHARE and not s.region]:
        shares = [f"{estimate(s)} for {s.method}" for s in sorted(own, key=lambda s: -s.value)]
        yield f"In the used cells, the share of interchange's effect is {listing(shares)}."


def sweep_findings(scores: Sequence[Score]) -> Iterator[str]:
    """A sentence on where each intervention does most, for a run with no verdicts on use."""
    rows = [s for s in scores if s.subset == "all" and s.metric in _EFFECTS and s.region]
    rows = [s for s in rows if s.method != LENS]  # It edits nothing.
    for method in dict.fromkeys(s.method for s in rows):
        top = max((s for s in rows if s.method == method), key=lambda s: abs(s.value))
        yield (
            f"Under {method}, the {METRIC_NAMES[top.metric]} is largest at {top.region}, layer "
            f"{top.layer}: {estimate(top)}."
        )


def probe_findings(scores: Sequence[Score], untrained: Sequence[Score]) -> Iterator[str]:
    """A sentence on each probe's best layer on each metric, with its floor and baseline."""
    rows = [s for s in scores if s.subset == "all" and s.metric in _PROBED]
    for method, metric in dict.fromkeys((s.method, s.metric) for s in rows):
        own = [s for s in rows if (s.method, s.metric) == (method, metric)]
        own.sort(key=lambda s: s.value if metric == "codelength" else -s.value)
        best, several = own[0], len({s.region for s in own}) > 1
        where = f"{best.region}, layer {best.layer}" if several else f"layer {best.layer}"
        text = (
            f"With the {method} probe, {METRIC_NAMES[metric]} is best at {where}: {estimate(best)}"
        )
        text += f", and it is {number(own[-1].value)} at worst." if len(own) > 1 else "."
        floor = [s for s in scores if s[:5] == (*best[:4], "majority") and metric == "accuracy"]
        text += "".join(f" Guessing the commonest label gives {number(s.value)}." for s in floor)
        baseline = [s for s in untrained if s[:5] == best[:5]]
        text += "".join(f" The untrained model gets {estimate(s)} there." for s in baseline)
        subsets = [s for s in scores if s[:3] == best[:3] and s.metric == metric and s != best]
        if metric == "accuracy" and 0 < len(subsets) <= _MOST_SUBSETS:
            text += f" It is {listing([f'{number(s.value)} for {s.subset}' for s in subsets])}."
        yield text


def number(value: float, digits: int = 2) -> str:
    """The value as it reads in a sentence: "−0.50", or "1,234" with no decimals from 100 up."""
    return f"{value:z,.{digits if abs(value) < 100 else 0}f}".replace("-", "−")


def estimate(found: Score | Association | Estimate | PredictionScore, digits: int = 2) -> str:
    """A value with its interval, as in "0.80 [0.70, 0.90]"."""
    value, low, high = (number(own, digits) for own in (found.value, found.low, found.high))
    return f"{value} [{low}, {high}]"


def listing(parts: Sequence[str]) -> str:
    """The parts joined as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def layer_runs(layers: Sequence[int]) -> str:
    """The layers in words, with consecutive ones as a range.

    >>> layer_runs([0, 1, 2, 6]), layer_runs([3])
    ('layers 0–2, 6', 'layer 3')
    """
    runs = []
    for _, group in groupby(enumerate(sorted(layers)), key=lambda both: both[1] - both[0]):
        first, *rest = (layer for _, layer in group)
        runs.append(f"{first}–{rest[-1]}" if rest else str(first))
    return f"{'layers' if len(layers) > 1 else 'layer'} {', '.join(runs)}"


def places(verdicts: Sequence[Verdict]) -> str:
    """Regions with the same layers are named together: "A and C (layer 0); B (layer 1)"."""
    regions: dict[str, list[str]] = {}
    for region in dict.fromkeys(v.region for v in verdicts):
        runs = layer_runs([v.layer for v in verdicts if v.region == region])
        regions.setdefault(runs, []).append(region)
    return "; ".join(f"{listing(own)} ({runs})" for runs, own in regions.items())
