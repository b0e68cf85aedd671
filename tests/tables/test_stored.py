from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probegrid.stimuli.records import Corpus, Mark, Pair, PairTable, Sentence, Twin
from probegrid.stimuli.storage import read_stimuli, write_stimuli
from probegrid.stimuli.table import read_pairs
from probegrid.text import clean

WORDS = ["", "null", "NA", "nan", "007", '"', '""', '"Well,"', '"No', "a,b", "#1", "\\t", "猫"]
ANY_TEXT = st.sampled_from(WORDS) | st.text("\"\t\n\r ,;\\'#aé\u00a0\u2028\ufeff", max_size=6)
QUICK = settings(derandomize=True, max_examples=100, deadline=None)


def tables(text):
    def pair(index, cells):
        first = Twin("x", (cells[0], "is", cells[1]), {"kind": cells[2]})
        second = Twin("y", (cells[3], "are", cells[1]), {"kind": ""})
        return Pair(f"00{index}", ("train", "dev", "test")[index], first, second)

    def table(rows):
        return PairTable(("SUBJ", "VERB", "_end"), tuple(pair(*row) for row in enumerate(rows)))

    return st.lists(st.tuples(text, text, text, text), min_size=1, max_size=3).map(table)


def stored(stimuli, folder) -> Path:
    write_stimuli(stimuli, folder / "stimuli.tsv")
    return folder / "stimuli.tsv"


@QUICK
@given(tables(ANY_TEXT))
def test_pairs_come_back_unchanged(tmp_path_factory, table):
    assert read_stimuli(stored(table, tmp_path_factory.getbasetemp())) == table


@QUICK
@given(tables(ANY_TEXT.map(clean).map(clean)))
def test_stored_pairs_are_a_table_that_a_user_can_give(tmp_path_factory, table):
    assert read_pairs(stored(table, tmp_path_factory.getbasetemp())) == table


@QUICK
@given(ANY_TEXT, ANY_TEXT, ANY_TEXT)
def test_a_corpus_comes_back_unchanged(tmp_path_factory, text, label, note):
    marks = (Mark(0, 1, label), Mark(1, len(text), "None"))
    corpus = Corpus(tuple(Sentence(name, "test", text, marks, {"note": note}) for name in "ab"))
    assert read_stimuli(stored(corpus, tmp_path_factory.getbasetemp())) == corpus


@pytest.mark.parametrize("text", ["word " * 40_000, "pair"], ids=["long", "a column's name"])
def test_a_sentence_without_annotations_comes_back_whole(tmp_path, text):
    corpus = Corpus((Sentence("pair", "train", text, (Mark(0, len(text), "007"),)),))
    assert read_stimuli(stored(corpus, tmp_path)) == corpus
