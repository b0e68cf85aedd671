"""A run's findings in plain sentences, computed from its tables."""

from collections.abc import Iterator, Sequence

from probegrid.report.wording import METRIC_NAMES, estimate, listing, number, places
from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.verdicts import table
from probegrid.verdicts.predicting import Association
from probegrid.verdicts.recovery import SHARE
from probegrid.verdicts.table import NO, NOT_TESTED, UNDECIDED, YES, Verdict

_PROBED = ("accuracy", "v_information", "codelength", "selectivity", "nmi")
_EFFECTS = {"error_share": "the error share", "surprisal_change": "the surprisal, in bits,"}
_MOST_SUBSETS = 8


def task_findings(scores: Sequence[Score]) -> Iterator[str]:
    own = {s.metric: s for s in scores if s.method == UNTOUCHED and s.subset == "all"}
    if errors := own.get("error_rate"):
        yield (
            f"Untouched, the model prefers the wrong answer on {errors.value:.1%} of "
            f"{errors.n:,} test items, and its error share is {_shown(own['error_share'])}."
        )
    elif surprisal := own.get("surprisal"):
        yield f"Untouched, the model's surprisal at the target is {_shown(surprisal)} bits."


def verdict_findings(verdicts: Sequence[Verdict]) -> Iterator[str]:
    tested = [v for v in verdicts if v.used != NOT_TESTED]
    if used := [v for v in tested if v.verdict == table.USED]:
        top = max(used, key=lambda v: abs(v.effect))
        yield (
            f"The label is used at {_places(used)}. The effect is largest at {top.region}, layer "
            f"{top.layer}, where interchange changes {_EFFECTS[top.effect_metric]} by "
            f"{estimate(top.effect, top.effect_low, top.effect_high)}."
        )
    elif tested:
        yield "No cell is shown to be used."
    undecided = [v for v in tested if v.verdict == UNDECIDED]
    untested = [v for v in verdicts if v.used == NOT_TESTED]
    groups = {
        "The label is encoded but unused at {}.": [
            v for v in tested if v.verdict == table.ENCODED_UNUSED
        ],
        "The label is not encoded at {}.": [v for v in tested if v.verdict == table.NOT_ENCODED],
        "The label is encoded, and its use is undecided, at {}.": [
            v for v in undecided if v.encoded == YES
        ],
        "The label is unused, and whether it is encoded is not known, at {}.": [
            v for v in undecided if v.used == NO
        ],
        "Nothing is decided at {}.": [v for v in undecided if v.encoded != YES and v.used != NO],
        "Where interchange does not test its use, the label is encoded at {}.": [
            v for v in untested if v.encoded == YES
        ],
        "Where interchange does not test its use, the label is not encoded at {}.": [
            v for v in untested if v.encoded == NO
        ],
    }
    yield from (text.format(_places(own)) for text, own in groups.items() if own)


def prediction_findings(associations: Sequence[Association]) -> Iterator[str]:
    """Among the encoded cells, since a cell without the label trivially has no effect."""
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
                f"{estimate(best.value, best.low, best.high)}, for the {best.method} probe's "
                f"{METRIC_NAMES[best.metric].removesuffix(' (bits)')}. Probe metrics shown to "
                f"beat chance at this: {better} of {len(own)}."
            )


def recovery_findings(recovered: Sequence[Score]) -> Iterator[str]:
    if own := [s for s in recovered if s.metric == SHARE and not s.region]:
        shares = [f"{_shown(s)} for {s.method}" for s in sorted(own, key=lambda s: -s.value)]
        yield f"In the used cells, the share of interchange's effect is {listing(shares)}."


def sweep_findings(scores: Sequence[Score]) -> Iterator[str]:
    """For a study with interventions but no verdicts on use."""
    rows = [s for s in scores if s.subset == "all" and s.metric in _EFFECTS and s.region]
    for method in dict.fromkeys(s.method for s in rows):
        top = max((s for s in rows if s.method == method), key=lambda s: abs(s.value))
        yield (
            f"Under {method}, the {METRIC_NAMES[top.metric]} is largest at {top.region}, layer "
            f"{top.layer}: {_shown(top)}."
        )


def probe_findings(scores: Sequence[Score], untrained: Sequence[Score]) -> Iterator[str]:
    """Each probe's best layer on each metric. `scores` includes the majority floors."""
    rows = [s for s in scores if s.subset == "all" and s.metric in _PROBED]
    for method, metric in dict.fromkeys((s.method, s.metric) for s in rows):
        own = [s for s in rows if (s.method, s.metric) == (method, metric)]
        own.sort(key=lambda s: s.value if metric == "codelength" else -s.value)
        best, several = own[0], len({s.region for s in own}) > 1
        where = f"{best.region}, layer {best.layer}" if several else f"layer {best.layer}"
        text = f"With the {method} probe, {METRIC_NAMES[metric]} is best at {where}: {_shown(best)}"
        text += f", and it is {number(own[-1].value)} at worst." if len(own) > 1 else "."
        floor = [s for s in scores if s[:5] == (*best[:4], "majority") and metric == "accuracy"]
        text += "".join(f" Guessing the commonest label gives {number(s.value)}." for s in floor)
        baseline = [s for s in untrained if s[:5] == best[:5]]
        text += "".join(f" The untrained model gets {_shown(s)} there." for s in baseline)
        subsets = [s for s in scores if s[:3] == best[:3] and s.metric == metric and s != best]
        if metric == "accuracy" and 0 < len(subsets) <= _MOST_SUBSETS:
            text += f" It is {listing([f'{number(s.value)} for {s.subset}' for s in subsets])}."
        yield text


def _places(verdicts: Sequence[Verdict]) -> str:
    return places((v.region, v.layer) for v in verdicts)


def _shown(score: Score) -> str:
    return estimate(score.value, score.low, score.high)
