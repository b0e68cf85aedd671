"""How a table is read depends on its header and the study's keys, and on no other row."""

import csv
import datetime
import gzip
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from in_process import validated
from probegrid.errors import UserError
from probegrid.stimuli.records import TableKeys
from probegrid.stimuli.suites.files import read_suites

# Words that a reader might take for a column's name, a label or a number.
WORDS = st.sampled_from(
    ["good", "bad", "sentence", "label", "item", "condition", "True", "0", "1", "é", "It is, too."]
)
# By layout: the header, the study's keys, and an item's rows given its number and four cells.
LAYOUTS = {
    "known": (["note", "good", "bad"], {}, lambda n, a, b, c, d: [[a, b, c]]),
    "named": (["x", "y", "z"], {"columns": {"good": "z", "bad": "x"}}, lambda n, *c: [c[:3]]),
    "numbered": ([], {"columns": {"good": 3, "bad": 1}, "header": False}, lambda n, *c: [c[:3]]),
    "context": (
        ["p", "x", "y", "note"],
        {"columns": {"context": "p", "good": "x", "bad": "y"}},
        lambda n, *cells: [cells],
    ),
    "labelled": (
        ["statement", "truth", "note"],
        {"columns": {"sentence": "statement", "label": "truth"}, "good_label": "0"},
        lambda n, a, b, c, d: [[a, "0", b], [c, "1", d]][:: 1 if n % 2 else -1],
    ),
    "bare": (["sentence", "note"], {"scores_only": True}, lambda n, a, b, c, d: [[a, b]]),
    "design": (
        ["item", "condition", "A", "B"],
        {},
        lambda n, a, b, c, d: [[str(n), "x", a, b], [str(n), "y", c, d]],
    ),
    "prompts": (
        ["p", "t", "r", "w"],
        {"columns": {"prompt": "p", "twin": "t", "right": "r", "wrong": "w"}},
        lambda n, a, b, c, d: [[a, b, c, json.dumps([f"not {d}", "no"])]],
    ),
}
ITEMS = st.lists(st.tuples(WORDS, WORDS, WORDS, WORDS), min_size=1, max_size=5)


def save(path, header, rows):
    rows = [header] * bool(header) + [list(row) for row in rows]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    elif ".json" in path.name:
        objects = [dict(zip(header, row, strict=True)) for row in rows[1:]]
        text = "\n".join(map(json.dumps, objects)) if "jsonl" in path.name else json.dumps(objects)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    else:
        encoding, separator = {"t.csv": ("utf-8-sig", ","), "eu.csv": ("utf-8", ";")}.get(
            path.name, ("utf-16", "\t")
        )
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
    return path


def read(folder, layout, numbered, name="t.tsv"):
    header, keys, rows_of = LAYOUTS[layout]
    path = save(folder / name, header, [row for n, cells in numbered for row in rows_of(n, *cells)])
    (suite,) = read_suites([path], TableKeys(**keys))
    return [
        {side: (s.cells, s.answers, s.notes) for side, s in item.sentences.items()}
        for item in suite.items
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(items=ITEMS)
def test_each_row_is_read_as_it_would_be_alone(tmp_path_factory, layout, items):
    folder, (header, _, rows_of) = tmp_path_factory.getbasetemp(), LAYOUTS[layout]
    # A row that repeats the header is taken for that of a file that was joined on.
    numbered = [(n, c) for n, c in enumerate(items, 1) if header not in map(list, rows_of(n, *c))]
    if numbered:
        alone = [item for each in numbered for item in read(folder, layout, [each])]
        assert read(folder, layout, numbered) == alone
        assert len(alone) == len(numbered)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(items=ITEMS, name=st.sampled_from(["t.csv", "t.tsv"]))
def test_no_words_in_the_cells_make_an_unknown_header_readable(tmp_path_factory, items, name):
    path = save(tmp_path_factory.getbasetemp() / name, ["a", "b", "c", "d"], items)
    with pytest.raises(UserError, match="first row has 'a', 'b', 'c', 'd'"):
        list(read_suites([path], TableKeys()))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["t.csv", "eu.csv", "t.txt", "t.xlsx", "t.json", "t.jsonl.gz"])
def test_the_way_of_saving_changes_nothing(tmp_path, layout, name):
    if LAYOUTS[layout][0] or "json" not in name:
        items = [
            (1, ("Zoë's", 'said "hi"', "007", "NA")),
            (2, ("a; b", "1,5 m", "A: x\nB: y", "é")),
        ]
        assert read(tmp_path, layout, items, name) == read(tmp_path, layout, items)


def test_a_first_row_that_may_be_a_header_is_asked_about(tmp_path):
    path = save(tmp_path / "t.tsv", [], [["cat", "cats"], ["dog", "dogs"]])
    keys = {"columns": {"good": 1, "bad": 2}}
    with pytest.raises(UserError, match="'cat', 'cats' may be a header or data"):
        list(read_suites([path], TableKeys(**keys)))
    for header, count in ((True, 1), (False, 2)):
        assert len(next(read_suites([path], TableKeys(**keys, header=header))).items) == count


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        (" are", (" are",)),
        ("are ", ("are",)),
        ('["07", 8, " x"]', ("07", "8", " x")),
        ("['a', 'b', 'a']", ("a", "b")),
        ("[MASK]", ("[MASK]",)),
    ],
)
def test_a_cell_has_one_answer_or_a_list(tmp_path, cell, answers):
    path = save(tmp_path / "t.tsv", ["prompt", "right", "wrong"], [["They", cell, "is"]])
    assert next(read_suites([path], TableKeys())).items[0].sentences["right"].answers == answers


def test_a_date_in_a_workbook_is_a_fault_only_where_it_is_read(tmp_path):
    path = save(tmp_path / "t.xlsx", ["good", "bad", "on"], [["a", "b", datetime.date(2020, 1, 2)]])
    assert next(read_suites([path], TableKeys())).notes == ("on",)
    with pytest.raises(UserError, match="cell C2: holds a date"):
        list(read_suites([path], TableKeys(columns={"good": "good", "bad": "on"})))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"good": "a", "right": "b"}}, "no layout with the roles good, right"),
        ({"columns": {"prompt": "a", "right": "b", "wrong": "c"}}, "prompt, twin, right, wrong"),
        ({"regions": "tokens"}, "`regions: tokens` is for prompts"),
        ({"chat": {"system": "Hi."}}, "`reply_from` is missing"),
        ({"first_word": 0}, "role `critical`"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, message):
    study = {"name": "s", "kind": "pairs", "suite": "t.csv"} | keys
    with pytest.raises(UserError, match=message):
        validated({"models": ["m"], "studies": [study]})
