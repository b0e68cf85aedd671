"""What it means for a table to be the same as the release's."""

import numpy as np
import pandas as pd


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def assert_same_table(found, frozen, name):
    """Text is equal and numbers are within 1e-5, row for row. New columns may follow the old."""
    assert list(found.columns[: frozen.shape[1]]) == list(frozen.columns), name
    assert len(found) == len(frozen), name
    for column in frozen:
        differs = found[column] != frozen[column]
        new, old = (pd.to_numeric(t[column][differs], errors="coerce") for t in (found, frozen))

        close = np.isclose(new, old, rtol=1e-5, atol=1e-5)
        wrong = new.index[~close]
        assert wrong.empty, f"{name}, {column}:\n{found.loc[wrong]}\nwas\n{frozen.loc[wrong]}"
