import gzip
import unicodedata
from collections import Counter

import pytest

from probegrid.errors import UserError
from probegrid.stimuli import tagging
from probegrid.stimuli.records import Recipe, Source
from probegrid.stimuli.trees import read_conllu

TREEBANK = """\
# newdoc
# sent_id = en
# text = Zoë can't go.
1 Zoë Zoë PROPN NNP Number=Sing 4 nsubj _ _
2-3 can't _ _ _ _ _ _ _ _
2 ca can AUX MD _ 4 aux _ _
3 n't not PART RB _ 4 advmod _ _
3.1 be be AUX VB _ _ _ 4:aux _
4 go go VERB VB _ 0 root _ SpaceAfter=No
5 . . PUNCT . _ 4 punct _ _

1 Eulen Eule NOUN NN Case=Nom|Number=Plur 0 root _ _
2-3 im _ _ _ _ _ _ _ _
2 in in ADP APPR _ 4 case _ _
3 dem der DET ART Number=Sing 4 det _ _
4 Wald Wald NOUN NN Number=Sing 1 nmod _ SpaceAfter=No
5 ! ! PUNCT $. _ 1 punct _ _
"""
TREEBANK = "\n".join(r if r[:1] == "#" else r.replace(" ", "\t") for r in TREEBANK.split("\n"))
OTHER = TREEBANK.replace("Zoë", "Ida").replace("Wald", "Haus")


def build(write, label="upos"):
    source = Source("", {"train": write("a/x", TREEBANK), "test": write("b/x", OTHER)})
    return tagging.build(source, Recipe(size={"dev": 0}, seed=0, split_by=None, label=label))


def marked(sentence):
    return [(sentence.text[mark.start : mark.end], mark.label) for mark in sentence.marks]


@pytest.mark.parametrize(
    "content",
    [
        TREEBANK,
        TREEBANK.rstrip(),
        "\ufeff" + TREEBANK.replace("\n", "\r\n"),
        TREEBANK.replace("\n", "\t\n"),
        gzip.compress(TREEBANK.encode()),
        unicodedata.normalize("NFD", TREEBANK),
    ],
    ids=["plain", "no-final-newline", "bom-crlf", "trailing-tabs", "gzip", "decomposed"],
)
def test_words_have_their_spans(write, content):
    english, german = read_conllu(write("x.conllu", content))
    assert (english.id, english.line, english.text) == ("en", 1, "Zoë can't go.")
    assert [english.text[w.start : w.end] for w in english.words] == ["Zoë", "ca", "n't", "go", "."]
    assert [w.head for w in english.words] == [4, 4, 4, 0, 4]
    assert (german.id, german.text) == ("x.conllu:12", "Eulen im Wald!")
    assert [(w.form, w.start, w.end) for w in german.words if w.fused] == [
        ("in", 6, 8),
        ("dem", 6, 8),
    ]
    assert german.words[0].feats == {"Case": "Nom", "Number": "Plur"}


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("\tMD", "", "line 6: .* has 9"),
        ("\tMD", "\t", "line 6: XPOS is empty"),
        ("4\tgo", "7\tgo", "line 9: the ID is 7"),
        ("2-3\tcan't", "2-9\tcan't", "line 5: this range lacks word 6"),
        ("2-3\tcan't", "3-2\tcan't", "line 5: .*'3-2' is not a valid ID"),
        ("4\tnsubj", "9\tnsubj", "line 4: HEAD is 9"),
        ("Case=Nom", "Nom", "line 12: FEATS"),
        ("\n\n", "\n", "line 11: the ID is 1"),
        ("can't go.", "can't stay.", "line 9: the word is 'go'"),
        ("can't go.", "can't go. Yet", "line 10: the words end before 'Yet'"),
        ("go.\n", "go.\n\n", "line 1: this sentence has no words"),
    ],
)
def test_a_malformed_row_is_refused_with_its_line(write, right, wrong, message):
    with pytest.raises(UserError, match=f"x.conllu, {message}"):
        read_conllu(write("x.conllu", TREEBANK.replace(right, wrong)))


def test_fused_words_are_counted_and_not_marked(write):
    corpus = build(write)
    assert marked(corpus.sentences[1]) == [("Eulen", "NOUN"), ("Wald", "NOUN"), ("!", "PUNCT")]
    assert [item.item for item in corpus.dropped[:2]] == ["train/x:12 word 2", "train/x:12 word 3"]
    assert [s.id for s in corpus.sentences] == ["train/en", "train/x:12", "test/en", "test/x:12"]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Number", [("Eulen", "Plur"), ("Wald", "Sing")]),
        ("DEPREL", [("Eulen", "root"), ("Wald", "nmod"), ("!", "punct")]),
        ("feats", [("Eulen", "Case=Nom|Number=Plur"), ("Wald", "Number=Sing")]),
        ("head", [("Eulen", "0"), ("Wald", "1"), ("!", "1")]),
    ],
)
def test_the_label_is_any_column_or_feature(write, label, expected):
    assert marked(build(write, label).sentences[1]) == expected


def test_an_unknown_label_lists_the_choices(write):
    with pytest.raises(UserError, match=r"label: Tense.*misc, Case, Number"):
        build(write, "Tense")


def test_the_german_treebank(shared):
    files = {"train": "de_gsd-ud-dev.conllu", "test": "de_gsd-ud-test.conllu"}
    source = Source("", {role: shared / "data/ud" / name for role, name in files.items()})
    corpus = tagging.build(source, Recipe(seed=0, split_by=None))
    assert Counter(s.split for s in corpus.sentences) == {"train": 634, "dev": 159, "test": 977}
    assert sum("fused" in item.reason for item in corpus.dropped) == 876


def test_the_english_test_split(shared):
    trees = read_conllu(shared / "data/ud/en_ewt-ud-test.conllu")
    assert len(trees) == 2077
    assert all(t.text[w.start : w.end] == w.form for t in trees for w in t.words if not w.fused)
