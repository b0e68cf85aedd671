import gzip
from collections import Counter

import pytest
from openpyxl import Workbook

from probegrid.errors import UserError
from probegrid.stimuli import sentences
from probegrid.stimuli.records import Dropped, Mark, Recipe, Source

SENTEVAL = """\
tr\tPAST\t" It rained .
tr\tPRES\tIt rains , " she says .
va\tPAST\tIt snowed .
te\tPAST\tIt hailed .
te\tPRES\tIt hails .
"""


def build(size=None, split_by=None, **files):
    return sentences.build(Source("", files), Recipe(size=size or {}, seed=0, split_by=split_by))


def rows(numbers):
    return "".join(f"Owl number {n} hoots .\t{'ab'[n % 2]}\n" for n in numbers)


def counts(corpus):
    return Counter(sentence.split for sentence in corpus.sentences)


@pytest.mark.parametrize(
    "content",
    [
        SENTEVAL,
        "\ufeff" + SENTEVAL.replace("\n", "\r\n"),
        gzip.compress(SENTEVAL.encode()),
        SENTEVAL.replace("T\t", "T\textra\t").replace("S\t", "S\textra\t"),
    ],
    ids=["plain", "bom-crlf", "gzip", "middle-field"],
)
def test_senteval_rows(write, content):
    corpus = build(table=write("s.txt", content))
    assert [(s.id, s.split, s.text, s.marks) for s in corpus.sentences[:3]] == [
        ("s.txt:1", "train", '" It rained .', (Mark(0, 13, "PAST"),)),
        ("s.txt:2", "train", 'It rains , " she says .', (Mark(0, 23, "PRES"),)),
        ("s.txt:3", "dev", "It snowed .", (Mark(0, 11, "PAST"),)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SENTEVAL.replace("va\tPAST", "va"), "line 3: found 2 fields"),
        (SENTEVAL.replace("It snowed", "It\tsnowed"), "line 3: found 4 fields"),
        (SENTEVAL.replace("va\tPAST", "va\t"), "line 3: the label is empty"),
        (SENTEVAL.replace("va\t", "xx\t"), "line 3: the split is 'xx'"),
        (SENTEVAL.replace("It snowed .", '"It ""snowed"" ."'), "line 3: this row is quoted"),
        (
            SENTEVAL.replace("va\tPAST", "va\tPAST."),
            r"s.txt:3: the label 'PAST\.' is nearly 'PAST'",
        ),
        (SENTEVAL.replace("te\tPRES", "te\tPAST"), "test split has only the label 'PAST'"),
        (SENTEVAL.replace("te\tP", "te\tQ"), "no label in common"),
        ("text\tclass\n" + rows(range(12)), "line 1: 'text' and 'class' look like a header"),
        ("".join(f"{n % 2}\tOwl {n} .\n" for n in range(12)), "more labels than sentences"),
        (rows(range(12)) + "No label .\n", "line 13: found 1 fields"),
        ("sentence,label,split\nA.,x,train\nB.,y,\n", "line 3: the split is empty"),
        (SENTEVAL.replace("\n", "\tchecked\n"), "line 1: .* is not the last field"),
        ("tr\tPAST\ntr\tPRES\nte\tPAST\nte\tPRES\n", "line 1: found 2 fields, not 3"),
        (SENTEVAL.replace("snowed", "o" * 10_000), "s.txt:3: the sentence has 10,005 characters"),
        ("", "no rows"),
    ],
    ids=lambda value: value[-25:],
)
def test_bad_rows_are_refused(write, content, message):
    with pytest.raises(UserError, match=rf"s\.txt.*{message}"):
        build(table=write("s.txt", content))


def test_a_workbook_split_by_an_annotation(tmp_path):
    workbook = Workbook()
    workbook.active.append(["Sentence", "Label", "#Noun"])
    for n in range(60):
        workbook.active.append([f"Cafe\u0301 {n}", ["yes", "no", "Yes", "no"][n % 4], f"n{n // 5}"])
    workbook.save(tmp_path / "s.xlsx")
    corpus = build(table=tmp_path / "s.xlsx", split_by="noun")
    assert len({(s.annotations["Noun"], s.split) for s in corpus.sentences}) == 12
    assert {s.marks[0].label for s in corpus.sentences} == {"yes", "no"}
    assert all(
        s.text.startswith("Café ") and s.marks[0].end == len(s.text) for s in corpus.sentences
    )
    with pytest.raises(UserError, match="Choose one of Noun"):
        build(table=tmp_path / "s.xlsx", split_by="verb")


def test_split_by_must_hold_in_given_splits(write):
    path = write("s.csv", "sentence,label,split,#noun\nA,x,train,owl\nB,y,test,owl\n")
    with pytest.raises(UserError, match="'owl' is in both train"):
        build(table=path, split_by="#noun")


def test_test_wins_over_dev_over_train(write):
    corpus = build(
        train=write("a", rows(range(6))),
        dev=write("b", rows([4, 5, 6])),
        test=write("c", rows([5, 8])),
    )
    assert counts(corpus) == {"train": 4, "dev": 2, "test": 2}
    assert [(item.item, item.reason) for item in corpus.dropped] == [
        ("a:5", "also in the dev split"),
        ("a:6", "also in the test split"),
        ("b:2", "also in the test split"),
    ]


def test_dev_is_carved_from_train_unless_its_size_is_0(write):
    files = {"train": write("a", rows(range(50))), "test": write("c", rows(range(50, 60)))}
    assert counts(build(**files)) == {"train": 40, "dev": 10, "test": 10}
    assert counts(build({"dev": 0}, **files)) == {"train": 50, "test": 10}


def test_a_role_must_agree_with_the_rows(write):
    path = write("s.txt", SENTEVAL)
    with pytest.raises(UserError, match=r"s\.txt:3 says that it is in dev"):
        build(train=path, test=path)


def test_size_samples_without_dropping(write):
    size = {"train": 20, "dev": 4, "test": 6}
    corpus = build(size, table=write("a", rows([*range(100), 0])))
    assert counts(corpus) == size
    assert corpus.dropped == (
        Dropped("a:101", "Owl number 0 hoots .", "a copy of another sentence"),
    )


def test_copies_vote_on_their_label(write):
    extra = "Won .\ta\nWon .\tb\nWon .\tb\nTied .\ta\nTied .\tb\n"
    corpus = build(table=write("a", rows(range(12)) + extra))
    labels = {s.text: s.marks[0].label for s in corpus.sentences}
    assert (labels["Won ."], "Tied ." in labels, len(corpus.dropped)) == ("b", False, 4)


def test_the_xprobe_files_are_pooled(public):
    source = public("xprobe/subj_number", "sentences")
    corpus = sentences.build(source, Recipe())
    assert len({s.text for s in corpus.sentences}) == len(corpus.sentences) == 19885
    assert len(corpus.dropped) == 115
