"""Warnings, in plain sentences, where a run's results mean little."""

from collections.abc import Iterator, Sequence

from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.verdicts.bounds import fewest_values
from probegrid.verdicts.verdict import NOT_TESTED, UNDECIDED, Verdict, risk_per_bound

_MOST_ERRORS = 0.4
# One word is rarely likely, even when the model knows which form it should take.
_LEAST_MASS, _LEAST_MASS_OF_A_WORD = 0.01, 1e-4
_MOST_UNDECIDED = 0.25
_WIDEST_ACCURACY = 0.2


def task_cautions(scores: Sequence[Score], own_words: bool) -> Iterator[str]:
    """Warnings that the model fails the task. `own_words`: an answer is one word, not a set."""
    untouched = {s.metric: s for s in scores if s.method == UNTOUCHED and s.subset == "all"}
    errors = untouched.get("error_rate")
    if errors and errors.value >= _MOST_ERRORS:
        yield (
            f"The untouched model fails the task: it prefers the wrong answer on "
            f"{errors.value:.0%} of {errors.n:,} test items, where guessing gives 50%. "
            "Interventions then say little about how it solves the task."
        )
    masses = [untouched[name].value for name in ("p_correct", "p_error") if name in untouched]
    if masses and sum(masses) < (_LEAST_MASS_OF_A_WORD if own_words else _LEAST_MASS):
        yield (
            f"The answers hold almost no probability: {sum(masses):.2g} on average in the "
            "untouched model, which expects other words there. Check `target` and `answers`."
        )


def verdict_cautions(verdicts: Sequence[Verdict], probes: int, sampled: bool) -> Iterator[str]:
    """A warning if many cells are undecided. `sampled` says that `tolerance` was set."""
    tested = [v for v in verdicts if v.used != NOT_TESTED]
    undecided = [v for v in tested if v.verdict == UNDECIDED and UNDECIDED in (v.used, v.encoded)]
    if len(undecided) <= _MOST_UNDECIDED * len(tested):
        return
    pairs = min(v.effect_n for v in undecided)
    text = (
        f"The test split is too small to decide: {len(undecided)} of {len(tested)} cells are "
        f"undecided on as few as {pairs:,} pairs."
    )
    if tested[0].effect_metric == "error_share":
        risk = risk_per_bound(len(tested) + probes * len(verdicts))
        if pairs < (needed := fewest_values(tested[0].smallest_effect, risk)):
            text += f" Even a cell with no effect needs about {needed:,} to be called unused."
    sample = " Remove `tolerance`, which scores only a sample of the pairs." if sampled else ""
    yield f"{text}{sample} Add test pairs, or raise `smallest_effect`."


def probe_cautions(scores: Sequence[Score]) -> Iterator[str]:
    """A warning if accuracies are too uncertain to compare, for a run with no verdicts."""
    rows = [s for s in scores if s.metric == "accuracy" and s.subset == "all"]
    widest = max(rows, key=lambda s: s.high - s.low, default=None)
    if widest and widest.high - widest.low > _WIDEST_ACCURACY:
        yield (
            f"The test split is too small to decide between layers: on {widest.n:,} items, an "
            f"accuracy's interval is as wide as {widest.low:.2f} to {widest.high:.2f}. "
            "Add test items."
        )
