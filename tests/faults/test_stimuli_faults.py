"""Files that users brought, and that were once misread or refused."""

from pathlib import Path

import pytest

from probegrid.stimuli import table
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import Recipe, Source

HERE = Path(__file__).parent


def sentences(pairs):
    return {join_cells(twin.cells)[0] for pair in pairs.pairs for twin in pair.twins}


@pytest.mark.parametrize("encoding", [None, "windows-1250"])
def test_a_czech_table_from_windows_keeps_its_letters(caplog, encoding):
    source = Source("", {"table": HERE / "czech_cp1250/pairs.csv"}, encoding)
    pairs = table.build(source, Recipe(target="VERB"))
    assert {"Kočka seděla u okna.", "Kočka čekala venku."} <= sentences(pairs)
    assert "1250, which gives 'Kočka'" in caplog.text
