"""What it means for a table to be the same as the release's."""

import numpy as np
import pandas as pd

# The changelog corrects the intervals, and with them what is decided. No key brings those back.
INTERVALS = ["low", "high", "accuracy_low", "accuracy_high", "effect_low", "effect_high"]
DECIDED = ["encoded", "used", "verdict"]
NEW_METRICS = "pairwise_accuracy|choice_error|prefers:.*"


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def assert_same_values(found, frozen, name):
    """`assert_same_table`, less what the changelog corrects or adds since a release."""
    assert list(found.columns[: frozen.shape[1]]) == list(frozen.columns), name
    if "metric" in found:
        found = found[~found["metric"].str.fullmatch(NEW_METRICS)].reset_index(drop=True)
    found, frozen = (t.drop(columns=INTERVALS + DECIDED, errors="ignore") for t in (found, frozen))
    assert_same_table(found, frozen, name)


def assert_same_table(found, frozen, name):
    """Text is equal and numbers are within 1e-5, row for row. New columns may follow the old."""
    assert list(found.columns[: frozen.shape[1]]) == list(frozen.columns), name
    assert len(found) == len(frozen), name
    for column in frozen:
        differs = found[column] != frozen[column]
        new, old = (pd.to_numeric(t[column][differs], errors="coerce") for t in (found, frozen))

        # A ratio with no bound has a divisor near 0, which magnifies the rounding of its
        # numerator. That has a row of its own, which is held to the usual bound.
        unbounded = (frozen["low"][differs] == "-inf").to_numpy() if "low" in frozen else False
        # So does the t of 12.7 in the interval of two values.
        of_two = column in ("low", "high") and "n" in frozen and frozen["n"][differs] == "2"
        allowed = np.where(unbounded | np.asarray(of_two), 1e-4, 1e-5)
        close = np.isclose(new, old, rtol=allowed, atol=allowed)
        wrong = new.index[~close]
        assert wrong.empty, f"{name}, {column}:\n{found.loc[wrong]}\nwas\n{frozen.loc[wrong]}"
