import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from probegrid.errors import UserError
from probegrid.stimuli.records import Pair, PairTable, Twin
from probegrid.stimuli.table import read_pairs

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def read(folder, text):
    (folder / "pairs.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
    return read_pairs(folder / "pairs.csv")


def test_twins_are_found_wherever_they_stand(tmp_path):
    table = read(
        tmp_path,
        "pair,label,Split,क्रिया 1,_end,# kind / 07,Plural,Validation,a  b,.,k / 7,dual,tr,c,,l"
        " / 07,singular,dev,d,!,m / 7,plural,train,e,,n",
    )
    assert table == PairTable(
        ("क्रिया 1", "_end"),
        (
            Pair(
                "07",
                "dev",
                Twin("plural", ("a b", "."), {"kind": "k"}),
                Twin("singular", ("d", "!"), {"kind": "m"}),
            ),
            Pair(
                "7",
                "train",
                Twin("dual", ("c", ""), {"kind": "l"}),
                Twin("plural", ("e", ""), {"kind": "n"}),
            ),
        ),
    )
    assert table.pairs[0].second.line == 4


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,x,,a", "row 2: pair '1' has no twin"),
        ("1,x,,a / 1,y,,b / 1,z,,c", "rows 2, 3, 4: pair '1' has 3 rows"),
        ("1,x,,a / 1,X,,b", "rows 2, 3: .* the label 'x' twice"),
        ("1,x,train,a / 1,y,test,b", "rows 2, 3: .* in train and in test"),
        ("1,x,train,a / 1,y,,b", "row 3: the split is empty"),
        ("1,x,trian,a / 1,y,train,b", "row 2: the split is 'trian'"),
        ("1,x,,a / 1,,,b", "row 3: `label` is empty"),
        ("1,x,,a / ,y,,b", "row 3: `pair` is empty"),
        ("1,x,,a / 1,y,,", "row 3: the sentence is empty"),
        pytest.param("1,x,," + "a" * 10_001, "row 2: .* limit of 10,000", id="long"),
    ],
)
def test_faulty_rows_are_named(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "pair,label,split,A / " + rows)


@pytest.mark.parametrize(
    "name", ["../up", "a/b", "a\\b", "{x}", ".a", "-a", "$(a)", "mask", "#a/b", "#", "Notes", "id"]
)
def test_unfit_names_are_refused(tmp_path, name):
    with pytest.raises(UserError, match="header: "):
        read(tmp_path, f"pair,label,V,{name} / 1,x,a,b / 1,y,c,d")


def test_words_after_the_full_stop_must_be_a_sentence(tmp_path):
    text = "pair,label,A,B / 1,x,He left.,She did{0} / 1,y,They left.,We did{0}"
    assert read(tmp_path, text.format(".")).columns == ("A", "B")
    with pytest.raises(UserError, match="row 2: every sentence ends in A"):
        read(tmp_path, text.format(""))


@pytest.mark.parametrize(
    "text",
    [
        '{"OBJ":"a","SUBJ":"b","label":"x","pair":1}',
        '{"label":"x","pair":1,"subj":"a","verb":"b"}',
        '{"pair":1,"label":"x","S":"a","O":"b"} / {"pair":1,"label":"y","O":"b","S":"a"}',
    ],
)
def test_json_keys_that_may_have_lost_the_word_order_are_refused(tmp_path, text):
    with pytest.raises(UserError, match="order of the sentence"):
        read(tmp_path, text)


def test_the_example_spreadsheet_reads():
    table = read_pairs(EXAMPLES / "own_sentences.csv")
    assert table.regions == ("ART", "SUBJ", "NOUN", "VERB")
    assert len(table.pairs) == 20


def test_the_authors_sentences_convert(shared, tmp_path):
    source, out = shared / "data/hanna2023/this_dataset.csv", tmp_path / "pairs.tsv"
    subprocess.run([sys.executable, EXAMPLES / "convert_hanna2023.py", source, out], check=True)
    pairs = read_pairs(out).pairs
    assert Counter(pair.split for pair in pairs) == {"train": 4880, "dev": 1220, "test": 1220}
    assert all(
        (p.first.cells[0] in ("These", "Those")) == (p.first.label == "plural") for p in pairs
    )
