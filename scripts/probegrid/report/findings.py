"""A run's findings in plain sentences, computed from its tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.config.description import Description
from probegrid.interventions.outcomes import PREFERS
from probegrid.scores.betting import Estimate
from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.stimuli.suites.record import PROMPT, TWIN
from probegrid.text import listing
from probegrid.tokens.items import Cue, Items
from probegrid.verdicts.claims import Claim
from probegrid.verdicts.effects import SHARE
from probegrid.verdicts.milestones import Milestone
from probegrid.verdicts.predictiveness import Association, quoted, telling
from probegrid.verdicts.verdict import NO, NOT_TESTED, UNDECIDED, YES, Verdict

_PROBED = ("accuracy", "v_information", "codelength", "selectivity", "nmi")
_MOST_SUBSETS, _MOST_LABELS, _MOST_REGIONS = 8, 4, 8
# A label whose answer is given on this share of the items more than it should be is mentioned.
_LEAN = 0.1
METRIC_NAMES = {
    "accuracy": "accuracy",
    "v_information": "V-information (bits)",
    "codelength": "codelength (bits)",
    "selectivity": "selectivity",
    "nmi": "NMI",
    "p_error": "probability of a wrong answer",
    "error_share": "error share",
    "surprisal_change": "surprisal change (bits)",
    "restored": "share of a full swap's effect",
}


class Subject(NamedTuple):
    """The study's own words for what a finding is about. Labels are as `contrast` words them."""

    model: str
    labels: str  # What differs between twins,
    probed: str  # and what the probes read, which may be an annotation.
    target: str
    methods: Mapping[str, Description] = {}
    deciding: str = ""  # The intervention on which the verdicts rest,
    controls: Sequence[str] = ()  # and those that have answers of their own.

    def title(self, method: str) -> str:
        """How a sentence names a method."""
        return self.methods[method].title if method in self.methods else method

    def caveat(self, method: str) -> str:
        """What must be said beside a method's results, after a space."""
        return f" {self.methods[method].caveat}".rstrip() if method in self.methods else ""


class Evidence(NamedTuple):
    """What a `method` makes its findings from: all of the run's rows, and its own files."""

    about: Subject
    method: str
    scores: Sequence[Score]
    claims: Sequence[Claim]
    files: Mapping[str, Path]


def contrast(labels: Sequence[str]) -> str:
    """The labels as the object of "encodes" or "uses".

    >>> contrast(["singular", "plural"]), contrast("abc")
    ('singular against plural', 'the contrast of a, b and c')
    >>> contrast("abcde")
    'the contrast of 5 labels (a, b, c, …)'
    """
    if list(labels) == [PROMPT, TWIN]:
        return "the prompts' difference"
    if len(labels) <= 2:
        return " against ".join(labels)
    if len(labels) <= _MOST_LABELS:
        return f"the contrast of {listing(labels)}"
    return f"the contrast of {len(labels):,} labels ({', '.join(labels[:3])}, …)"


def task_findings(
    about: Subject, scores: Sequence[Score], drawn: str, items: Items
) -> Iterator[str]:
    """Sentences on how well the untouched model does the task. Heat maps show `drawn`."""
    untouched = {s.metric: s for s in scores if s.method == UNTOUCHED and s.subset == "all"}
    if errors := untouched.get("error_rate"):
        lead, count = f"Tested on {about.labels}, {about.model}", f"of {errors.n:,} items"
        if items.labels == [PROMPT, TWIN]:
            yield from _prompt_findings(about, untouched, count)
            return
        if choices := untouched.get("choice_error"):
            yield (
                f"{lead} prefers a wrong answer at {about.target} on {percent(choices)} {count}, "
                "among the answers of all labels. Between the right answer and the twin's alone, "
                f"it errs on {percent(errors)}."
            )
        else:
            rival = (
                "the wrong answer"
                if len(items.labels) == 2
                else "the twin's answer to the right one"
            )
            yield f"{lead} prefers {rival} at {about.target} on {percent(errors)} {count}."
        yield from _bias(untouched, items)
        shown = ["error_share", "p_error"] if drawn == "p_error" else ["error_share"]
        means = [
            f"its mean {METRIC_NAMES[name]} is {estimate(untouched[name], 3)}" for name in shown
        ]
        yield f"Untouched, {', and '.join(means)}."
    elif bits := untouched.get("surprisal"):
        yield (
            f"Untouched, {about.model} has a mean surprisal of {estimate(bits)} bits at "
            f"{about.target}, over {bits.n:,} test items."
        )


def error_rate(about: Subject, scores: Sequence[Score]) -> str:
    """The plainest sentence on whether the model does the task, if its answers can be wrong."""
    untouched = {s.metric: s for s in scores if s.method == UNTOUCHED and s.subset == "all"}
    errors = untouched.get("choice_error") or untouched.get("error_rate")
    return (
        f"{about.model} answers wrongly on {errors.value:.1%} of {errors.n:,} test items."
        if errors
        else ""
    )


def _prompt_findings(about: Subject, untouched: Mapping[str, Score], count: str) -> Iterator[str]:
    errors = untouched.get("choice_error", untouched["error_rate"])
    yield f"The likeliest answer of {about.model} is a wrong one on {percent(errors)} {count}."
    right, wrong = (estimate(untouched[name], 3) for name in ("p_correct", "p_error"))
    yield f"On average the right answers have the probability {right}, and the wrong ones {wrong}."
    yield (
        f"On {percent(untouched['pairwise_accuracy'])} of them, the right answers' odds are higher "
        "after the prompt than after its twin."
    )


def _bias(untouched: Mapping[str, Score], items: Items) -> Iterator[str]:
    """A model that leans to one answer errs often, and may still tell all twins apart."""
    shares = items.test_shares()
    given = {m.removeprefix(PREFERS): s for m, s in untouched.items() if m.startswith(PREFERS)}
    excess = {label: s.value - shares.get(label, 0) for label, s in given.items()}
    if len(shares) > 1 and excess and excess[label := max(excess, key=excess.__getitem__)] >= _LEAN:
        yield (
            f"It gives the answer for {label} on {percent(given[label])} of them, where "
            f"{shares.get(label, 0):.1%} have that label."
        )
    if ordered := untouched.get("pairwise_accuracy"):
        yield (
            f"Its pairwise accuracy is {percent(ordered)}: so often are the right answer's odds "
            "higher in the sentence than in its twin."
        )


def on_words(cue: Cue | None) -> str:
    """A sentence, after a space, on whether the probes were trained on their test words."""
    if not (cue and cue.words):
        return ""
    words = f"{cue.words:,} test word{'s' * (cue.words > 1)} in {cue.region}"
    if cue.seen == cue.words:
        return (
            f" The probes were trained on all {words}, so this shows only that the word itself "
            "gives the label, and says nothing of new words."
        )
    share = f"{cue.seen / cue.words:.0%}" if cue.seen else "none"
    return f" The probes were trained on {share} of the {words}."


def encoding_findings(
    about: Subject, verdicts: Sequence[Verdict], cue: Cue | None
) -> Iterator[str]:
    """Sentences on where the labels are encoded, where they are not, and where that is open."""
    probed = [v for v in verdicts if v.probe]
    cells = {answer: [v for v in probed if v.encoded == answer] for answer in (YES, NO, UNDECIDED)}
    if cells[YES]:
        claim = f"{about.model} encodes {about.probed}"
        if cue and cue.seen == cue.words > 0:
            claim = (
                f"For words that it was trained on, a probe reads {about.probed} from {about.model}"
            )
        yield f"{claim} {places(cells[YES])}.{on_words(cue)}"
    elif probed:
        yield f"No cell of {about.model} is shown to encode {about.probed}."
    if cells[NO]:
        yield f"It does not encode the contrast {places(cells[NO])}."
    if cells[UNDECIDED]:
        yield f"Whether it encodes the contrast is undecided {places(cells[UNDECIDED])}."


def probe_findings(
    about: Subject, scores: Sequence[Score], untrained: Sequence[Score]
) -> Iterator[str]:
    """Sentences on each probe's best cell on each metric, with its floor and baseline."""
    rows = [s for s in scores if s.subset == "all" and s.metric in _PROBED]
    for place, (method, metric) in enumerate(dict.fromkeys((s.method, s.metric) for s in rows)):
        ranked = [s for s in rows if (s.method, s.metric) == (method, metric)]
        ranked.sort(key=lambda s: s.value if metric == "codelength" else -s.value)
        best, name = ranked[0], METRIC_NAMES[metric]
        lead = "The" if place else f"Reading {about.probed} from {about.model}, the"
        reach = f"ranges from {number(ranked[-1].value)} to a best of" if ranked[1:] else "is"
        # A corpus study has no target, and its one region has no name of the user's.
        cell = where(best) if about.target else f"in layer {best.layer}"
        text = f"{lead} {about.title(method)}'s {name} {reach} {estimate(best)}, {cell}."
        floor = [s for s in scores if s[:5] == (*best[:4], "majority") and metric == "accuracy"]
        text += "".join(
            f" Guessing the commonest label gives {number(s.value)} there." for s in floor
        )
        baseline = [s for s in untrained if s[:5] == best[:5]]
        text += "".join(f" The untrained model gets {estimate(s)}." for s in baseline)
        subsets = [s for s in scores if s[:3] == best[:3] and s.metric == metric and s != best]
        if metric == "accuracy" and 0 < len(subsets) <= _MOST_SUBSETS:
            parts = [f"{number(s.value)} for {s.subset}" for s in subsets]
            text += f" By subset, the probe gets {listing(parts)}."
        yield text


def use_findings(about: Subject, verdicts: Sequence[Verdict], items: Items) -> Iterator[str]:
    """Sentences on where the labels are used and how strongly. A full swap is no finding."""
    if not (tested := [v for v in verdicts if v.used != NOT_TESTED]):
        return
    swaps = [v for v in tested if v.used == v.by_construction == YES]
    use = f"{about.labels} to predict {about.target}"
    if used := [v for v in tested if v.used == YES and v not in swaps]:
        peaks: dict[str, Verdict] = {}
        for v in sorted(used, key=lambda v: -abs(v.effect)):
            peaks.setdefault(v.region, v)
        top, *others = list(peaks.values())[:_MOST_REGIONS]
        yield f"{about.model} uses {about.labels} {places(used)} to predict {about.target}."
        yield f"The effect is largest {where(top)}, where interchange changes {change(top)}."
        if others:
            parts = [f"{estimate(v.effect_estimate)} {where(v)}" for v in others]
            yield f"In the other regions the change reaches {listing(parts)}."
        if top.effect_n < max(v.effect_n for v in tested):
            yield f"The largest was scored on {top.effect_n:,} pairs only, which widens its bounds."
    else:
        apart = ", apart from where that is true by construction" * bool(swaps)
        yield f"No cell of {about.model} is shown to use {use}{apart}."
    if swaps:
        yield (
            f"Interchange {places(swaps)} amounts to reading the twin's sentence, so the contrast "
            "is used there by construction."
        )
    units = len(set(items.effect_units()[items.in_split("test")]))
    words = f", with {items.cue.words:,} distinct words in {items.cue.region}" if items.cue else ""
    yield f"The test split has {units:,} independent pairs or groups of pairs{words}."


def disuse_findings(about: Subject, verdicts: Sequence[Verdict]) -> Iterator[str]:
    """Sentences on where the labels are shown not to be used, and where that is open."""
    if own := [v for v in verdicts if (v.encoded, v.used) == (YES, NO)]:
        both = (
            ("the contrast", "it") if about.probed == about.labels else (about.probed, about.labels)
        )
        yield f"It encodes {both[0]} but does not use {both[1]} {places(own)}."
    if own := [v for v in verdicts if v.used == NO and v.encoded != YES]:
        yield f"It does not use the contrast {places(own)}."
    if own := [v for v in verdicts if v.used == UNDECIDED]:
        yield f"Whether it uses the contrast is undecided {places(own)}."


def prediction_findings(
    about: Subject, associations: Sequence[Association], verdicts: Sequence[Verdict]
) -> Iterator[str]:
    """Sentences on how well probe metrics predict use, with the numbers that the figure has."""
    given = quoted(associations, verdicts)
    rows = telling(given)
    if associations and not rows:
        cause = "so few cells" if given else "no cell shown to be used"
        yield f"With {cause}, this run cannot say if probe metrics predict use."
    for statistic, name in (
        ("spearman", "rank correlation with the causal effect"),
        ("auc", "AUC for telling the used cells from the others"),
    ):
        if own := [a for a in rows if a.statistic == statistic]:
            best = max(own, key=lambda a: a.value)
            which = "encoded" if best.cells == "encoded" else "tested"
            yield (
                f"Over the {best.n} {which} cells, the highest {name} is {estimate(best)}, for the "
                f"{about.title(best.method)}'s {METRIC_NAMES[best.metric].removesuffix(' (bits)')}."
            )
    if rows:
        yield "Cells are not independent, so these describe this model's cells and are no tests."


def recovery_findings(recovered: Sequence[Score]) -> Iterator[str]:
    """A sentence on the share of interchange's effect that each method recovers."""
    if own := [s for s in recovered if s.metric == SHARE and not s.region]:
        shares = [f"{estimate(s)} for {s.method}" for s in sorted(own, key=lambda s: -s.value)]
        yield f"In the used cells, the share of interchange's effect is {listing(shares)}."


def sweep_findings(
    about: Subject, scores: Sequence[Score], drawn: Mapping[str, str]
) -> Iterator[str]:
    """A sentence on where each method does most, in the metric that its heat map has `drawn`."""
    for method, metric in drawn.items():
        rows = [s for s in scores if (s.method, s.subset, s.metric) == (method, "all", metric)]
        if top := max(rows, key=lambda s: abs(s.value), default=None):
            yield (
                f"Under {method}, as {about.model} predicts {about.target}, the "
                f"{METRIC_NAMES[metric]} is largest {where(top)}: {estimate(top)}."
            )


def where(cell: Score | Verdict | Claim) -> str:
    """One cell in words: "at SUBJ in layer 3", or "in L9H6 at END"."""
    head, region = cell.head, cell.region
    if not region:
        return f"in {head}"
    return f"in {head} at {region}" if head else f"at {region} in layer {cell.layer}"


def change(v: Verdict) -> str:
    """What interchange changes in a cell, and by how much."""
    found = estimate(v.effect_estimate)
    bits = v.effect_metric != "error_share"
    return f"the surprisal by {found} bits" if bits else f"the error share by {found}"


def number(value: float, digits: int = 2) -> str:
    """The value as it reads in a sentence: "−0.50", or "1,234" with no decimals from 100 up."""
    return f"{value:z,.{digits if abs(value) < 100 else 0}f}".replace("-", "−").replace("inf", "∞")


def percent(share: Score) -> str:
    """A share with its interval, as in "4.0% [2.9%, 5.4%]"."""
    return f"{share.value:.1%} [{share.low:.1%}, {share.high:.1%}]"


def estimate(
    found: Score | Association | Estimate | PredictionScore | Milestone | Claim, digits: int = 2
) -> str:
    """A value with its interval, as in "0.80 [0.70, 0.90]"."""
    return interval(found.value, found.low, found.high, digits=digits)


def interval(*ends: float, digits: int = 2) -> str:
    """The same, given the value, low and high."""
    value, low, high = (number(end, digits) for end in ends)
    return f"{value} [{low}, {high}]"


def layer_runs(layers: Sequence[int]) -> str:
    """The layers in words, with consecutive ones as a range.

    >>> layer_runs([0, 1, 2, 5, 6]), layer_runs([3])
    ('layers 0 to 2, 5 and 6', 'layer 3')
    """
    runs = []
    for _, group in groupby(enumerate(sorted(layers)), key=lambda both: both[1] - both[0]):
        run = [str(layer) for _, layer in group]
        runs += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return f"{'layers' if len(layers) > 1 else 'layer'} {listing(runs)}"


def places(verdicts: Sequence[Verdict]) -> str:
    """Regions with the same layers go together: "at A and C in layer 0; at B in layer 1"."""
    regions: dict[str, list[str]] = {}
    for region in dict.fromkeys(v.region for v in verdicts):
        runs = layer_runs([v.layer for v in verdicts if v.region == region])
        regions.setdefault(runs, []).append(region)
    parts = [f"at {listing(names)} in {runs}" for runs, names in regions.items()]
    return ", and ".join(parts) if len(parts) == 2 else "; ".join(parts)
