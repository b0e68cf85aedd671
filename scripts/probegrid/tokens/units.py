"""The independent units of a study's items, which its intervals and verdicts count."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from probegrid.stimuli.corpus import group_sentences
from probegrid.stimuli.groups import (
    can_fill,
    components,
    cue_words,
    declared_values,
    find_cue,
)
from probegrid.stimuli.records import Corpus, PairTable
from probegrid.tokens.items import Cue, Items
from probegrid.tokens.trials import Trial


def with_units(
    items: Items,
    trials: Sequence[Trial],
    stimuli: PairTable | Corpus,
    target: str,
    split_by: str | None,
) -> Items:
    """The items with their units. `trials` are the test items' as the model reads them."""
    if isinstance(stimuli, Corpus):
        values = group_sentences(stimuli.sentences, "the stimuli", split_by)
        value_of = {s.id: value for s, value in zip(stimuli.sentences, values, strict=True)}
        units = components([value_of[name]] for name in items.stimulus)
        return replace(items, effect_unit=units, probe_unit=units)

    row = {pair.id: index for index, pair in enumerate(stimuli.pairs)}
    rows = [row[name] for name in items.stimulus]
    links: list[list[object]] = [[index] for index in rows]
    for trial in trials:
        links[trial.item].append(frozenset([trial.own.context(), trial.twin.context()]))
    if split_by:
        declared = declared_values(stimuli, "the stimuli", split_by)
        links = [[*held, *declared[index]] for held, index in zip(links, rows, strict=True)]
    effect_unit = probe_unit = components(links)

    region = find_cue(stimuli, target)
    by_pair = cue_words(stimuli, region)
    words = [by_pair[index] for index in rows]
    if not split_by:
        groups = components([*held, *cued] for held, cued in zip(links, words, strict=True))
        probe_unit = groups if _stand_for_new_words(groups, items) else effect_unit
    cue = Cue(region, *_count_words(words, items)) if region else None
    return replace(items, effect_unit=effect_unit, probe_unit=probe_unit, cue=cue)


def turn(seed: int, pair: str) -> float:
    """Returns a number by which a pair takes its turn in a sweep that may stop early."""
    return random.Random(f"{seed} {pair}").random()


def _stand_for_new_words(groups: Sequence[int], items: Items) -> bool:
    """Whether the cue's groups are kept apart, or are at least enough that they could have been."""
    parts: Sequence[object] = items.fold or items.split
    kept_apart = len(set(zip(groups, parts, strict=True))) == len(set(groups))
    return kept_apart or can_fill(groups, [n / len(parts) for n in Counter(parts).values()])


def _count_words(words: Sequence[Sequence[str]], items: Items) -> tuple[int, int]:
    """The number of distinct cue words in the test items, and of those that training has too."""
    parts_of: dict[str, set[object]] = {}
    for held, part in zip(words, items.fold or items.split, strict=True):
        for word in held:
            parts_of.setdefault(word, set()).add(part)
    if items.fold:
        return len(parts_of), sum(len(parts) > 1 for parts in parts_of.values())
    tested = [parts for parts in parts_of.values() if "test" in parts]
    return len(tested), sum("train" in parts for parts in tested)
