"""Our own tables as data frames."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

_NUMBERS = {
    **dict.fromkeys(("item", "layer", "n", "fold", "position", "tokens"), "Int64"),
    **dict.fromkeys(("value", "low", "high", "surprisal", "entropy"), "float64"),
}


def read_table(path: Path, numbers: Iterable[str] = _NUMBERS) -> pd.DataFrame:
    """Returns a table in which only the columns `numbers` are not text, as `NA` and `007` are."""
    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    for column in table.columns.intersection(list(numbers)):
        values = table[column].replace("", None).astype("float64")
        table[column] = values.astype(_NUMBERS.get(column, "float64"))
    return table
