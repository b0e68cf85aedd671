from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probegrid.errors import UserError
from probegrid.stimuli.splits import assign_splits, sample


def names(count):
    return [str(n) for n in range(count)]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (None, {"train": 400, "dev": 100, "test": 100}),
        ({"train": 3, "dev": 1, "test": 2}, {"train": 300, "dev": 100, "test": 200}),
        ({"train": 50}, {"train": 400, "dev": 100, "test": 100}),
        ({"dev": 0}, {"train": 480, "test": 120}),
    ],
)
def test_splits_are_in_proportion_to_size(size, expected):
    assert Counter(assign_splits(names(600), ["a", "b"] * 300, size, 0)) == expected


@pytest.mark.parametrize("rare", [3, 5, 10])
def test_twenty_items_give_every_split_both_labels(rare):
    labels = ["a"] * rare + ["b"] * (20 - rare)
    assert len(set(zip(assign_splits(names(20), labels, None, 0), labels, strict=True))) == 6


def test_many_small_labels_keep_the_proportions():
    counts = Counter(assign_splits(names(2000), names(100) * 20, None, 0))
    assert counts == {
        "train": 1333,
        "dev": pytest.approx(333, abs=1),
        "test": pytest.approx(333, abs=1),
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_large_group_goes_to_train(seed):
    groups = ["large"] * 50 + names(4)
    assert assign_splits(groups, ["a"] * 54, None, seed)[0] == "train"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("pqrstuv"), st.sampled_from("abc"))), st.integers(0, 9))
def test_a_group_shares_a_split(items, seed):
    groups = [group for group, _ in items]
    splits = assign_splits(groups, [label for _, label in items], None, seed)
    assert len(set(zip(groups, splits, strict=True))) == len(set(groups))


def test_the_seed_decides():
    first, again, other = (assign_splits(names(60), "a" * 60, None, seed) for seed in (0, 0, 1))
    assert first == again != other


def test_a_size_of_nothing_is_refused():
    with pytest.raises(UserError, match="0 for every split"):
        assign_splits("a", "a", {"train": 0, "dev": 0, "test": 0}, 0)


def test_a_larger_sample_holds_a_smaller_one():
    small, large = (sample(range(100), "abcd" * 25, limit, 3) for limit in (20, 40))
    assert set(small) < set(large)
    assert Counter(n % 4 for n in small) == {0: 5, 1: 5, 2: 5, 3: 5}
