import gzip
from collections import Counter

import pytest

from probegrid.errors import UserError
from probegrid.stimuli import attractors
from probegrid.stimuli.records import Recipe, Source

HEADER = (
    "sentence\torig_sentence\tsubj\tverb\tverb_pos\tverb_index\tn_intervening\tn_diff_intervening\n"
)
TEXT = "".join(f"owl {n} -lrb- {['flies', 'fly'][n % 2]} . <eos>\n" for n in range(20))
GOLD = "3\tflies\tfly\t1\n3\tfly\tflies\t1\n" * 10


def row(n, index=3, nouns=0, others=0):
    verb, tag = [("is", "VBZ"), ("are", "VBP")][n % 2]
    return f"NN\towl {n} {verb} here\ts{n // 4}\t{verb}\t{tag}\t{index}\t{nouns}\t{others}\n"


def build(path, size=None, split_by=None):
    return attractors.build(
        Source("", {"table": path}), Recipe(size=size or {}, seed=0, split_by=split_by)
    )


def verbs(corpus):
    return {(s.text[m.start : m.end], m.label) for s in corpus.sentences for m in s.marks}


@pytest.fixture(params=["sheet", "stream"])
def table(request, write, monkeypatch):
    if request.param == "stream":
        monkeypatch.setattr(attractors, "STREAM_FROM_BYTES", 0)
    return lambda rows: write("t.tsv.gz", gzip.compress((HEADER + "".join(rows)).encode()))


def test_the_gold_file_is_found_beside_the_text(write):
    text, gold = write("a.text", TEXT), write("a.gold", GOLD)
    assert attractors.companions(text) == [gold]
    corpus = build(text)
    assert verbs(corpus) == {("flies", "singular"), ("fly", "plural")}
    assert Counter(s.split for s in corpus.sentences) == {"train": 12, "dev": 2, "test": 6}
    first = next(s for s in corpus.sentences if s.id == "a.text:1")
    assert (first.text, first.annotations) == ("owl 0 ( flies .", {"attractors": "1"})


@pytest.mark.parametrize(
    ("text", "gold", "message"),
    [
        (TEXT, GOLD + "3\tis\tare\t0\n", "20 sentences, but .* 21 rows"),
        (TEXT, GOLD.replace("3", "4"), r"a\.gold, line 1: word 4 of"),
        (TEXT, GOLD.replace("\t1\n", "\n"), r"a\.gold, line 1: found 3 fields"),
        (TEXT, GOLD.replace("1\n", "no\n"), r"a\.gold, line 1: the number of attractors is 'no'"),
        (TEXT.replace("<eos>", "<eos> more"), GOLD, r"a\.text, line 1: words follow <eos>"),
        (TEXT, None, "half of a pair"),
    ],
    ids=["lengths", "index", "fields", "count", "eos", "alone"],
)
def test_a_bad_pair_of_files_is_refused(write, text, gold, message):
    if gold:
        write("a.gold", gold)
    with pytest.raises(UserError, match=message):
        build(write("a.text", text))


def test_the_full_format(table):
    odd = [row(900, nouns=2, others=1), row(901, nouns=5, others=5), row(902, index=2)]
    corpus = build(table([*map(row, range(200)), *odd]))
    assert Counter(s.split for s in corpus.sentences) == {"train": 18, "dev": 2, "test": 180}
    assert verbs(corpus) == {("is", "singular"), ("are", "plural")}
    assert [(item.item, item.reason) for item in corpus.dropped] == [
        ("t.tsv.gz:202", "an intervening noun is no attractor"),
        ("t.tsv.gz:203", "more than 4 attractors"),
        ("t.tsv.gz:204", "verb_index does not point at the verb"),
    ]


def test_the_full_format_splits_by_a_column(table):
    size = {"train": 40, "dev": 20, "test": 20}
    corpus = build(table(map(row, range(80))), size, "subj")
    assert Counter(s.split for s in corpus.sentences) == size
    assert len({(s.annotations["subj"], s.split) for s in corpus.sentences}) == 20


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(1, index=2), "line 3: verb_index does not point"),
        (row(1, index="x"), "line 3: verb_index is 'x'"),
        (row(1).replace("VBP", "VBD"), "line 3: verb_pos is 'VBD'"),
        ("too\tshort\n", "3: (has|found) 2"),
    ],
)
def test_a_bad_table_row_is_refused(table, bad, message):
    with pytest.raises(UserError, match=message):
        build(table([row(0), bad]))


@pytest.mark.parametrize("size", [None, {"train": 601, "dev": 100, "test": 300}])
def test_the_stand_in_is_balanced_in_every_count_and_split(public, size):
    corpus = attractors.build(
        public("linzen", "attractors"), Recipe(size=size or {}, seed=0, split_by=None)
    )
    cells = Counter(
        (s.split, s.annotations["attractors"], s.marks[0].label) for s in corpus.sentences
    )
    assert all(
        n == cells[split, count, "plural"] == cells[split, count, "singular"]
        for (split, count, _), n in cells.items()
    )
    assert cells.total() == (1000 if size else 4088)


def test_the_stand_in_without_balance(public):
    source = public("linzen", "attractors")
    corpus = attractors.build(source, Recipe(balance=False))
    assert Counter(s.split for s in corpus.sentences) == {"train": 4491, "dev": 749, "test": 2245}
