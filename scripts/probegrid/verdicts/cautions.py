"""Warnings, in plain sentences, where a run's results mean little."""

from collections.abc import Iterator, Sequence

from probegrid.scores.betting import fewest_values, risk_per_bound
from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.tokens.items import Items
from probegrid.verdicts.bounds import FEWEST_TO_RESAMPLE
from probegrid.verdicts.verdict import BOOTSTRAP, NOT_TESTED, UNDECIDED, Verdict

_MOST_ERRORS = 0.4
# One word is rarely likely, even when the model knows which form it should take.
_LEAST_MASS, _LEAST_MASS_OF_A_WORD = 0.01, 1e-4
_MOST_UNDECIDED = 0.25
_WIDEST_ACCURACY = 0.2


def task_cautions(scores: Sequence[Score], own_words: bool, endings: bool = False) -> Iterator[str]:
    """Warnings that the model fails the task.

    With `own_words` an answer is one word, not a set. With `endings` it is all the rest of a
    sentence, which is never likely.
    """
    untouched = {s.metric: s for s in scores if s.method == UNTOUCHED and s.subset == "all"}
    errors = untouched.get("error_rate")
    if errors and errors.value >= _MOST_ERRORS:
        yield (
            f"The untouched model fails the task: it prefers the wrong answer on "
            f"{errors.value:.0%} of {errors.n:,} test items, where guessing gives 50%. "
            "Interventions then say little about how it solves the task."
        )
    masses = [untouched[name].value for name in ("p_correct", "p_error") if name in untouched]
    least = _LEAST_MASS_OF_A_WORD if own_words else _LEAST_MASS
    if masses and sum(masses) < least and not endings:
        yield (
            f"The answers hold almost no probability: {sum(masses):.2g} on average in the "
            "untouched model, which expects other words there. Check `target` and `answers`."
        )


def count_pairs(items: Items) -> tuple[int, int]:
    """The number of pairs in the test split, and in all splits."""
    groups = items.groups()
    return len(set(groups[items.in_split("test")])), len(set(groups))


def verdict_cautions(
    verdicts: Sequence[Verdict], probes: int, sampled: bool, pairs: tuple[int, int]
) -> Iterator[str]:
    """A warning with its remedies if many cells are undecided.

    `sampled` says that only `tolerance` stops cells. `pairs` counts the test pairs, and all pairs.
    """
    tested = [v for v in verdicts if v.used != NOT_TESTED]
    undecided = [v for v in tested if v.verdict == UNDECIDED and UNDECIDED in (v.used, v.encoded)]
    if len(undecided) <= _MOST_UNDECIDED * len(tested):
        return
    fewest = min(v.effect_n for v in undecided)
    resampled = any(v.basis == BOOTSTRAP for v in tested)
    stopped = sampled and fewest < pairs[0]
    cause = "`tolerance` stops too early" if stopped else "The test split is too small"
    text = (
        f"{cause} to decide: {len(undecided)} of {len(tested)} cells are undecided on as few as "
        f"{fewest:,} pairs."
    )
    if tested[0].effect_metric == "error_share" and not resampled:
        risk = risk_per_bound(len(tested) + probes * len(verdicts))
        if fewest < (needed := fewest_values(tested[0].smallest_effect, risk)):
            text += f" Even a cell with no effect needs about {needed:,} to be called unused."
    going_on = "Add `stop: decided`, with which a cell goes on until it has a verdict."
    yield f"{text} {going_on if stopped else _remedies(pairs, resampled or sampled)}"


def pairs_needed(
    pairs: tuple[int, int], intervals: int, smallest_effect: float, in_bits: bool, resampled: bool
) -> str:
    """Sentences on how many test pairs the verdicts need, and on what to do if there are fewer.

    `pairs` counts the test pairs, and all pairs. A cell has an interval for its effect and one
    for each probe. `resampled` says that the bounds are the bootstrap's.
    """
    if resampled:
        needed = FEWEST_TO_RESAMPLE
        text = f"Verdicts by the bootstrap need at least {needed} test pairs"
    else:
        risk, reach = risk_per_bound(intervals), max(1, 10 * smallest_effect) if in_bits else 1
        # Betting on a steady effect e against the threshold s gains (reach + e) / (reach + s).
        effect = (reach + smallest_effect) / 2
        used = fewest_values((effect - smallest_effect) / (reach + effect), risk)
        needed = fewest_values(smallest_effect / reach, risk)
        text = (
            f"Verdicts need about {used:,} test pairs to show that a cell with a steady effect of "
            f"{effect:.2g}{' bits' if in_bits else ''} is used, and {needed:,} to show that one "
            "with none is unused"
        )
    text += f". There are {pairs[0]:,}."
    return text if pairs[0] >= needed else f"{text} {_remedies(pairs, resampled)}"


def _remedies(pairs: tuple[int, int], no_bootstrap: bool) -> str:
    tested, every = pairs
    remedies = [f"Set `folds: 5`, which tests all {every:,} pairs."] if every > tested else []
    if not no_bootstrap and every >= FEWEST_TO_RESAMPLE:
        remedies.append("`bounds: bootstrap` decides on fewer pairs, at a higher risk of error.")
    return " ".join([*remedies, "Add test pairs, or raise `smallest_effect`."])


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
