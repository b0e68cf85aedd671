import gzip
from collections import Counter

import pytest

from probegrid.errors import UserError
from probegrid.stimuli import phrases
from probegrid.stimuli.phrases import read_chunks
from probegrid.stimuli.records import Recipe, Source

CHUNKS = """\
# a comment
Old JJ B-NP
owls NNS I-NP
-LRB- ( O
pay VBP I-VP
# # B-NP
1\\/2 CD I-NP
each DT B-NP

Go VB B-VP
"""


@pytest.mark.parametrize(
    "content",
    [
        CHUNKS,
        "\ufeff" + CHUNKS.replace("\n", "\r\n").replace(" ", "\t"),
        gzip.compress(CHUNKS.encode()),
    ],
    ids=["plain", "bom-crlf-tabs", "gzip"],
)
def test_chunks_are_marked(write, content):
    first, second = read_chunks(write("c.txt", content)).sentences
    assert (first.id, first.text, second.id) == ("c.txt:2", "Old owls ( pay # 1/2 each", "c.txt:10")
    assert [(first.text[m.start : m.end], m.label) for m in first.marks] == [
        ("Old owls", "NP"),
        ("pay", "VP"),
        ("# 1/2", "NP"),
        ("each", "NP"),
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("owls NNS", "owls", "line 3: 'owls I-NP' is no CoNLL-2000 row"),
        ("I-VP", "VP", "line 5: 'pay VBP VP' is no"),
        ("Go VB B-VP", "# # B-", "line 10: '# # B-' is no"),
        ("I-VP", "I-none", "c.txt:2 has a chunk of type none"),
        ("VP", "NP", "only NP chunks"),
    ],
)
def test_bad_chunks_are_refused(write, right, wrong, message):
    source = Source("", {"table": write("c.txt", CHUNKS.replace(right, wrong))})
    with pytest.raises(UserError, match=message):
        phrases.build(source, Recipe(size=None, seed=0, split_by=None))


def test_size_counts_spans_and_a_non_chunk_is_no_chunk(write):
    text = "".join(f"owl NN B-NP\n{n} CD I-NP\nhoots VBZ B-VP\n\n" for n in range(50))
    source = Source("", {"table": write("c.txt", text)})
    corpus = phrases.build(source, Recipe(size={"train": 50, "test": 20}, seed=0, split_by=None))
    spans = [(s.text[m.start : m.end], m.label) for s in corpus.sentences for m in s.marks]
    assert Counter(label for _, label in spans) == {"NP": 30, "VP": 30, "none": 10}
    chunks = {"hoots", *(f"owl {n}" for n in range(50))}
    assert all((words in chunks) == (label != "none") for words, label in spans)
    assert corpus != phrases.build(source, Recipe(size={"test": 70}, seed=1, split_by=None))


def test_conll2000(public):
    corpus = phrases.build(public("conll2000", "phrases"), Recipe(size=None, seed=0, split_by=None))
    labels = Counter(mark.label for s in corpus.sentences for mark in s.marks)
    assert (labels.total(), labels["none"]) == (3500, 500)
    assert {s.split for s in corpus.sentences} == {"test"}
    assert len({s.id for s in corpus.sentences}) == len(corpus.sentences)
    spans = [(f" {s.text} ", mark) for s in corpus.sentences for mark in s.marks]
    assert all(text[mark.start] == text[mark.end + 1] == " " for text, mark in spans)
