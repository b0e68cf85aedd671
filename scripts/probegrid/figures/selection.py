"""Picking the rows of a tidy table that a panel shows."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from probegrid.figures.sheet import Sheet


def select(table: pd.DataFrame, **wanted: str) -> pd.DataFrame:
    """The rows that have a finite value, and the wanted text in each named column."""
    keep = np.isfinite(table["value"].to_numpy(float, na_value=np.nan))
    for column, text in wanted.items():
        keep &= table[column].isin([text]).to_numpy()
    return table[keep]


def cells(sheet: Sheet, **wanted: str) -> pd.DataFrame:
    """`select` among the scores of the sheet's regions and layers."""
    rows = select(sheet.scores, **wanted)
    return rows[rows["region"].isin(sheet.regions) & rows["layer"].isin(sheet.layers)]


def by_layer(rows: pd.DataFrame, sheet: Sheet, column: str = "value") -> np.ndarray:
    """A number for each of the sheet's layers in rising order, NaN where there is no row."""
    numbers = dict(zip(rows["layer"], rows[column].to_numpy(float, na_value=np.nan), strict=True))
    return np.array([numbers.get(layer, np.nan) for layer in sorted(sheet.layers)])


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted, with runs of digits read as numbers.

    >>> natural_order(["distance=10", "distance=2"])
    ['distance=2', 'distance=10']
    """
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def largest_subsets(rows: pd.DataFrame, limit: int) -> list[str]:
    """The `limit` subsets with the most items, in natural order."""
    sizes = rows.groupby("subset", observed=True)["n"].max().fillna(0)
    ranked = sorted(natural_order(sizes.index), key=lambda subset: -sizes[subset])
    return natural_order(ranked[:limit])


def size_label(rows: pd.DataFrame) -> str:
    """How many items the rows rest on: a range, where regions differ."""
    sizes = rows["n"].dropna()
    if sizes.empty:
        return "n unknown"
    least, most = int(sizes.min()), int(sizes.max())
    return f"n = {least:,}" if least == most else f"n = {least:,}–{most:,}"
