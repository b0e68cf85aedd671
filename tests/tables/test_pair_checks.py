from collections import Counter
from dataclasses import replace

import pytest

from probegrid.errors import UserError
from probegrid.stimuli.pairs import settle_pairs
from probegrid.stimuli.records import Pair, PairTable, Recipe, Twin


def pair(n, split="", *, noun=None, verbs=("is", "are"), flip=False, label="singular"):
    noun, note = noun or f"n{n}", {"set": str(n // 2)}
    twins = [
        Twin(label, (noun, verbs[0], f"e{n}"), note, 2 * n + 2),
        Twin("plural", (noun + "s", verbs[1], f"e{n}"), note, 2 * n + 3),
    ]
    return Pair(str(n), split, *(twins[::-1] if flip else twins))


def settle(pairs, **settings):
    defaults = {"target": "VERB", "answers": "pair", "size": None, "split_by": None, "seed": 0}
    table = PairTable(("SUBJ", "VERB", "_end"), tuple(pairs))
    return settle_pairs(table, "t.csv", Recipe(**defaults | settings))


PAIRS = [pair(n) for n in range(24)]


def test_splits_follow_the_seed_and_size_without_cutting():
    assert Counter(p.split for p in settle(PAIRS).pairs) == {"train": 16, "dev": 4, "test": 4}
    sized = settle(PAIRS, size={"train": 2, "dev": 1, "test": 1})
    assert Counter(p.split for p in sized.pairs) == {"train": 12, "dev": 6, "test": 6}
    assert settle(PAIRS) == settle(PAIRS) != settle(PAIRS, seed=1)


@pytest.mark.parametrize("seed", range(5))
def test_shared_values_and_sentences_share_a_split(seed):
    linked = [pair(24, noun="N0s"), pair(25, noun="n0ss"), pair(0, flip=True)]
    linked += [pair(n, flip=True) for n in range(30, 40)]
    pairs = settle([*PAIRS, *linked], split_by="SUBJ", seed=seed).pairs
    assert len({pairs[index].split for index in (0, 24, 25, 26)}) == 1
    pairs = settle(PAIRS, split_by="#set", seed=seed).pairs
    assert [p.split for p in pairs[::2]] == [p.split for p in pairs[1::2]]


def test_repeats_and_leaks_are_dropped_with_their_reasons():
    same = Pair("same", "test", Twin("singular", ("a", "b", "")), Twin("plural", ("a", "b", "")))
    kept = [pair(0, "train"), pair(1, "test")]
    table = settle([*kept, replace(kept[0], id="again"), pair(0, "test", flip=True), same])
    assert list(table.pairs) == kept
    assert [item.reason.split()[0] for item in table.dropped] == ["repeats", "shares", "the"]


def test_fitting_answers_pass():
    assert settle(PAIRS, answers={"Singular": ["is"], "PLURAL": ["are"]}) == settle(PAIRS)
    assert settle(PAIRS, answers="english_verb_number") == settle(PAIRS)
    shared = [pair(n, verbs=("is", "is")) for n in range(6)]
    assert len(settle(shared, answers="surprisal").pairs) == 6


@pytest.mark.parametrize(
    ("pairs", "settings", "message"),
    [
        (PAIRS, {"target": "_end"}, "Choose one of SUBJ, VERB"),
        ([pair(0, verbs=("is", ""))], {}, "row 3: the target, VERB, is empty"),
        (PAIRS, {"split_by": "OBJ"}, "Choose one of SUBJ, VERB, set"),
        (PAIRS, {"split_by": "VERB"}, "split is empty.* 24 pairs make 1 such"),
        ([pair(0, "train")], {}, "the test split is empty"),
        ([pair(0, "train"), pair(1, "test")], {"split_by": "set"}, "row 4: .* `split_by` forbids"),
        (
            [pair(0, "train"), pair(1, "train", flip=True), pair(2, "test")],
            {},
            "row 6: the test split has only one label",
        ),
        (PAIRS, {"both_directions": False}, "only one label"),
        ([*PAIRS, pair(24, label="singualr")], {}, "row 50: .* If it means 'singular'"),
        ([pair(0, verbs=("is", "is"))], {}, "row 2: .* Use `answers: surprisal`"),
        (PAIRS, {"answers": "surprisal"}, "row 2: .* 'is' and 'are'"),
        ([pair(0, label="sg")], {"answers": "english_verb_number"}, "row 2: the label is 'sg'"),
        (PAIRS, {"answers": {"singular": ["is"]}}, "row 3: the label is 'plural'"),
        (PAIRS, {"answers": {"singular": ["is"], "plural": ["is"]}}, "'is' under both"),
    ],
)
def test_unfit_studies_are_refused(pairs, settings, message):
    with pytest.raises(UserError, match=message):
        settle(pairs, **settings)
