"""Labels that mean nothing, to measure what a probe can learn regardless."""

import numpy as np

from probegrid.tokens.items import Items


def control_labels(items: Items, seed: int) -> np.ndarray:
    """One random label a word type, as frequent as in training (Hewitt and Liang 2019)."""
    numbers: dict[str, int] = {}
    types = np.array([numbers.setdefault(word, len(numbers)) for word in items.text])
    training = np.array(items.label)[items.in_split("train")]
    return np.random.default_rng(seed).choice(training, len(numbers))[types]


def shuffled_labels(items: Items, seed: int) -> np.ndarray:
    """The items' labels, permuted within each split."""
    labels, rng = np.array(items.label), np.random.default_rng(seed)
    for split in sorted(set(items.split)):
        own = items.in_split(split)
        labels[own] = rng.permutation(labels[own])
    return labels
