import csv
import datetime
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probegrid.errors import UserError
from probegrid.stimuli.delimited import split_text
from probegrid.stimuli.sheets import read_named
from probegrid.text import clean

HEADER = ["pair", "label", "A", "B"]
ROWS = [["1", "x", "null", "007"], ["1", "y", "NA", ""], ["2", "x", '"No, sir', "true"]]


def read(path):
    sheet = read_named(path, ("pair", "label"))
    assert list(sheet.columns) == HEADER
    return [list(row.cells.values()) for row in sheet.rows]


def write(folder, text, name="table.tsv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def write_csv(path, rows, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def save(book, folder):
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", "\t,;")
def test_titles_padding_and_empty_rows_change_nothing(tmp_path, separator, quoting):
    table = [["Pair", "LABEL ", "A", "B"], [], *ROWS, []]
    rows = [["My stimuli, v2"], [], *(["", *row, ""] for row in table)]
    assert read(write_csv(tmp_path / "t.txt", rows, delimiter=separator, quoting=quoting)) == ROWS


def test_workbooks_and_json_lines_give_the_same_rows(tmp_path):
    assert read(save(workbook([["Title"], [], HEADER, *ROWS]), tmp_path)) == ROWS
    lines = "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS)
    assert read(write(tmp_path, lines, "t.jsonl")) == ROWS


def test_rows_keep_their_numbers_after_a_hint_and_a_cell_of_two_lines(tmp_path):
    path = write(tmp_path, 'sep=;\npair;label;A;B\n1;x;"a\nb";c\n1;y;d;e\n')
    rows = read_named(path, ("pair", "label")).rows
    assert [(row.line, row.cells["A"]) for row in rows] == [(3, "a b"), (5, "d")]


@pytest.mark.parametrize(
    "cells", [['"Hello', 'there"'], ['"Hello"', "she"], ['"', '"'], ['"Hi,"', "well,"]]
)
def test_quotation_marks_typed_into_a_tsv_stay(tmp_path, cells):
    rows = [["1", "x", *cells], ["1", "y", *cells]]
    assert read(write(tmp_path, "\n".join(map("\t".join, [HEADER, *rows])))) == rows


@pytest.mark.parametrize("cells", [['"Hello"', "she"], ['"Hello', 'there"']])
def test_a_stray_tab_does_not_turn_typed_quotation_marks_into_quoting(tmp_path, cells):
    rows = [["1", "x", *cells], ["1", "y", *cells]]
    assert read(write(tmp_path, "\n".join(map("\t".join, [HEADER, *rows])) + "\t")) == rows


def test_a_wrapped_comma_in_every_row_does_not_fill_an_empty_last_column(tmp_path):
    text = 'pair,label,A,B\n1,x,"Well, he",\n1,y,"Well, they",\n'
    assert read(write(tmp_path, text)) == [["1", "x", "Well, he", ""], ["1", "y", "Well, they", ""]]


def test_a_wrapped_comma_is_excels_in_txt_and_doubtful_in_tsv(tmp_path):
    text = 'pair\tlabel\tA\tB\n1\tx\t"Well,"\tyes\n'
    assert read(write(tmp_path, text, "t.txt")) == [["1", "x", "Well,", "yes"]]
    with pytest.raises(UserError, match="row 2: the quotation marks"):
        read(write(tmp_path, text))


CELLS = st.text('"",;| a0é\'#\\', max_size=5).map(clean)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from("\t,;"))
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, cells, separator):
    rows = [[str(index), "x", *row] for index, row in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "round_trip.tsv"
    assert read(write_csv(path, [HEADER, *rows], delimiter=separator)) == rows


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["", "pair,label,A\n", "sep=", '{"pair":']), st.text('",\t\n a1{}:[\\'))
def test_junk_raises_only_user_errors(tmp_path_factory, start, junk):
    path = write(tmp_path_factory.getbasetemp(), start + junk)
    try:
        rows = read_named(path, ("pair", "label")).rows
    except UserError:
        return
    assert rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("pair,A\n1,a", "row 1: no column is named 'label'"),
        ("pair,label,A,a\n1,x,a,b", "row 1: the column 'a' occurs twice"),
        ("pair,label,A,B\n1,x,a,b\n1,y,a", "row 3: has 3 cells"),
        ("pair,label,A,B\n1,x,a,\n1,y,a,b,", "row 3: has 5 cells"),
        (",pair,label,A\n0,1,x,a", "row 2: '0' is in column 1, which has no name"),
        ("pair,label,A\n1,x,#NAME?", "row 2: .* spreadsheet error"),
        ("1,x,a\npair,label,A\n1,y,a", "row 1: looks like data"),
        ('pair,label,A\n1,x,"a\n1,y,"b, c"', "row 2: a cell starts with a quotation mark"),
        ('{"pair": 1, "label": "x", "label": "y"}', "row 1: the key 'label' occurs twice"),
        ('{"pair": 1, "label": ["x"]}', "row 1: 'label' is not text"),
        ('{"pair":1,"label":"x","A":""}\n{"pair":1,"label":"y"}', "row 2: the key 'A'"),
        pytest.param("pair,label\n" + "1,x\n" * 500_001, "500,000 rows", id="long"),
        pytest.param(f"pair,label,{','.join(map(str, range(199)))}", "200 columns", id="wide"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, text))


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = workbook([HEADER, [1, True, 7, 2.5], [None, False, 7, 3.0]])
    book.active["C2"].number_format = "000"
    book.active.merge_cells("A2:A3")
    book.create_sheet("Notes", 0).append(["About these stimuli"])
    assert read(save(book, tmp_path)) == [["1", "true", "007", "2.5"], ["1", "false", "7", "3"]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (datetime.date(2024, 5, 1), "a date"),
        (True, "the truth value TRUE"),
        ("#REF!", "the error #REF!"),
        ("=A2", "no saved result"),
    ],
)
def test_workbook_cells_that_lost_their_text_are_named(tmp_path, value, message):
    with pytest.raises(UserError, match=f"row 2, cell C2: .*{message}"):
        read(save(workbook([HEADER, [1, "x", value, "b"]]), tmp_path))


def test_two_tables_and_damaged_workbooks_are_refused(tmp_path):
    book = workbook([HEADER, *ROWS])
    book.copy_worksheet(book.active)
    with pytest.raises(UserError, match="each hold a table"):
        read(path := save(book, tmp_path))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(UserError, match="damaged"):
        read(path)


@pytest.mark.parametrize("separator", ",;")
def test_a_quoted_cell_whose_lines_have_the_headers_width_is_one_cell(separator):
    text = 'text,class\n"Good, very good.\nAgain",pos\nBad.,neg\n'.replace(",", separator)
    grid = split_text(text, Path("a.csv"), lambda cells: "text" in cells, True, False)
    assert grid[2] == [f"Good{separator} very good.\nAgain", "pos"]
    assert grid[4] == ["Bad.", "neg"]
