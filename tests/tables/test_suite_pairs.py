import gzip
import json
from collections import Counter
from dataclasses import replace
from itertools import permutations

import pandas as pd
import pytest
import tokenizers

from in_process import build as run
from in_process import planned
from probegrid.errors import UserError
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import Recipe, Source, TableKeys
from probegrid.stimuli.storage import write_stimuli
from probegrid.stimuli.suites.twins import build
from probegrid.stimuli.table import read_pairs
from probegrid.tokens.cue import WIDENED
from probegrid.tokens.pairs import tokenise
from probegrid.tokens.tokenised import Tokenisation
from probegrid.tokens.tokenizer import Tokenizer
from tiny_models import save_tiny_model

FILLERS = [(f"A {n} owl hoots.", f"A {n} owls hoots.") for n in range(6)]


def pairs(path, **settings):
    return build(Source("", {"suite": path}), Recipe(**{"target": "TARGET"} | settings))


def good_and_bad(folder, rows):
    path = folder / "suite.tsv"
    path.write_text("\n".join(map("\t".join, [("good", "bad"), *rows])), "utf-8")
    return path


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("The|key|to it is here.", "The|keys|to it is here."),
        ("|No|one has ever left.", "|The|one has ever left."),
        ("He|doesn't|go, Al.", "He|don't|go, Al."),
        ("It|costs 1.5|euros.", "It|cost 1.7|euros."),
        ("The man|who was sent|it fell.", "The man|sent|it fell."),
        ("Он|ищет|, где дом.", "Он|ищут|, где дом."),
        ("他有一|双|手套。", "他有一|枚|手套。"),
        ("他 有 一|双|手套 。", "他 有 一|枚|手套 。"),
        ("猫|が|寝ている。", "猫|を|寝ている。"),
        ("แมวสอง|ตัว|กินปลา", "แมวสอง|คน|กินปลา"),
        ("लड़का|आता|है।", "लड़का|आती|है।"),
    ],
)
def test_whole_sentences_are_cut_around_the_words_that_differ(tmp_path, good, bad):
    cells = [tuple(text.split("|")) for text in (good, bad)]
    texts = [" ".join(own) if " " in good and "一" in good else join_cells(own)[0] for own in cells]
    table = pairs(good_and_bad(tmp_path, [texts, *FILLERS]))
    assert table.columns == ("BEFORE", "CUE", "TARGET")
    assert [(t.label, t.cells, t.annotations["sentence"]) for t in table.pairs[0].twins] == [
        ("good", cells[0], texts[0]),
        ("bad", cells[1], texts[1]),
    ]


def test_twins_that_differ_last_are_sent_to_a_behaviour_study(tmp_path, caplog):
    last = [("Owls hoot.", "Owls hoots."), ("我很喜欢音乐。", "我很喜欢。")]
    with pytest.raises(UserError, match=r"2 of 2 .* last words.* nothing to swap.*kind: behaviour"):
        pairs(good_and_bad(tmp_path, last))
    table = pairs(good_and_bad(tmp_path, last + FILLERS))
    assert [item.text for item in table.dropped] == [good for good, _ in last]
    assert "in 2 of 8 pairs the twins differ only in their last words" in caplog.text


@pytest.fixture
def design(tmp_path):
    rows = ["item,condition,subject,a/b,verb"]
    for n in range(6):
        rows += [
            f"{n},{noun}_{verb},{noun},by {n},{verb}"
            for noun in ("it", "they")
            for verb in ("is", "are")
        ]
    (path := tmp_path / "design.csv").write_text("\n".join(rows))
    return path


def test_two_conditions_of_a_design_keep_its_regions(design, tmp_path):
    table = pairs(design, conditions=["it_is", "They_are"], target="verb")
    assert table.columns == ("subject", "a_b", "verb")
    assert [(twin.label, twin.cells) for twin in table.pairs[0].twins] == [
        ("it_is", ("it", "by 0", "is")),
        ("they_are", ("they", "by 0", "are")),
    ]
    write_stimuli(table, tmp_path / "stimuli.tsv")
    assert read_pairs(tmp_path / "stimuli.tsv") == replace(table, answers="")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "`conditions: .a, b.`, from it_is, it_are, they_is, they_are"),
        ({"conditions": ["it_is", "it_is"]}, "compares two conditions"),
        ({"conditions": ["it_is", "they_is"]}, "Add `target:` with one of subject, a_b, verb"),
        ({"conditions": ["it_is", "it_are"], "target": "verb"}, "only in the target.*behaviour"),
        ({"task": "other"}, "has no task 'other'. Set `task:` to one of design"),
    ],
)
def test_what_a_design_leaves_open_is_asked_for(design, settings, message):
    with pytest.raises(UserError, match=message):
        pairs(design, **settings)


@pytest.mark.parametrize("task", ["cleft", "npi_ever_obj-relc", "gss_subord"])
def test_causalgym_keeps_its_rows_and_splits(shared, tmp_path, task):
    files, published = {}, Counter()
    for split, name, opener in (("train", "train.json.gz", gzip.open), ("test", "test.json", open)):
        with opener(shared / "data/causalgym" / name, "rt") as file:
            rows = [row for row in json.load(file) if row["task"] in (task, "agr_gender")]
        files[split] = tmp_path / f"{split}.json"
        files[split].write_text(json.dumps(rows))
        for row in (row for row in rows if row["task"] == task):
            base, src = ("".join(row[k])[13:] + row[f"{k}_label"] for k in ("base", "src"))
            published[split, row["base_type"], base, src] += 1
    table = build(Source("", files), Recipe(target="TARGET", answers="pair", task=task))
    assert table.uses_both(None)
    assert table.start_token
    assert published == Counter(
        (pair.split, own.label, own.annotations["sentence"], twin.annotations["sentence"])
        for pair in table.pairs
        for own, twin in (pair.twins, pair.twins[::-1])
    )


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["A", "owl", "owls", "hoot", "hoots"]
    model = str(save_tiny_model(tmp_path / "gpt2", "gpt2", words=words))
    study = {"name": "s", "kind": "pairs", "probes": [], "interventions": ["interchange"]}
    return lambda **keys: {"models": [model], "studies": [study | keys]}


def test_a_file_of_bare_lines_runs_to_its_interventions(config, tmp_path):
    (tmp_path / "lines.txt").write_text("".join(f"{bad}\n{good}\n" for good, bad in FILLERS))
    run(config(suite="lines.txt", first="bad", folds=2), "results/s/gpt2/warnings.txt")
    assert "almost no probability" not in (tmp_path / "results/s/gpt2/warnings.txt").read_text()
    scores = pd.read_csv("results/s/gpt2/interventions.tsv", sep="\t").dropna(subset="region")
    assert set(scores.n[scores.subset == "all"]) == {12}
    moved = scores.query("metric == 'surprisal_change' and value != 0")
    assert set(moved.region) == {"CUE"}


def test_causalgym_brings_its_answers_and_its_start_token(config, tmp_path):
    for split, numbers in (("train", range(4)), ("test", range(4, 6))):
        rows = [
            {"task": "t", "base_type": a, "src_type": b, "base_label": x, "src_label": y}
            | {"base": ["<|endoftext|>", f"A {n}", a], "src": ["<|endoftext|>", f"A {n}", b]}
            for n in numbers
            for (a, x), (b, y) in permutations([(" owl", " hoots"), (" owls", " hoot")])
        ]
        (tmp_path / f"{split}.json").write_text(json.dumps(rows))
    suite = {"train": "train.json", "test": "test.json"}
    (own,) = planned(config(suite=suite)).runs
    assert (own.study.answers, own.start_token) == ("pair", True)
    assert list(own.reachable) == ["span2", "span3"]
    assert own.survey.items == {"train": 8, "dev": 0, "test": 4}
    assert planned(config(suite=suite, start_token=False)).runs[0].start_token is False


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"table": "t.csv", "task": "a"}, "`task` says how to read a `suite`"),
        ({"suite": "."}, "is the folder"),
        ({"suite": {}}, "no stimuli"),
        ({"suite": {"tset": "a"}}, "tset"),
        ({"suite": "a", "conditions": ["one"]}, "conditions"),
        ({"suite": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_misplaced_key_is_named(config, keys, message):
    with pytest.raises(UserError, match=message):
        planned(config(**keys))


@pytest.mark.parametrize("folds", [None, 3])
def test_pairs_from_one_row_stay_together(tmp_path, folds):
    rows = (f"{n} a b,{n} c b,{n} c d,{n} a d\n" for n in range(20))
    (path := tmp_path / "t.csv").write_text("good_1,bad_1,good_2,bad_2\n" + "".join(rows))
    pairs = build(Source("", {"suite": path}), Recipe(target="TARGET", folds=folds)).pairs
    places = [(pair.split, pair.first.annotations.get("fold")) for pair in pairs]
    assert places[::2] == places[1::2]
    assert len(set(places)) == 3


def test_the_cue_grows_to_whole_tokens_where_the_tokenizer_joins_it(tmp_path):
    pieces = [*"他有一双枚手套纽扣。", "一双", "枚纽", "手套", "套。"]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], 0))
    tokenizer = Tokenizer(backend.to_str(), None, None, [0], 50)
    rows = [
        ("有一双手套。", "有一枚手套。"),
        ("有双纽扣。", "有枚纽扣。"),
        ("有双手。", "有枚手。"),
    ]
    rows.append(("有双纽。", "有枚纽。"))  # This one would keep no target.
    (path := tmp_path / "zh.csv").write_text("good,bad\n" + "\n".join(map(",".join, rows)), "utf-8")
    table = build(Source("", {"suite": path}), Recipe(target="TARGET", folds=2))
    assert table.cut_at_difference
    settings = Tokenisation("TARGET", "last_token", True, cut_at_difference=True)
    done = tokenise(table, tokenizer, settings)
    cues = [
        "".join(tokenizer.pieces([trial.own.sentence[i] for i in trial.own.regions["CUE"]]))
        for trial in done.trials["test"]
    ]
    assert cues == ["一双", "一枚", "双纽", "枚纽", "双", "枚"]
    assert [own.item for own in done.dropped] == ["4"]
    assert f"In 2 of 4 pairs, {WIDENED}" in done.warnings
    assert len(tokenise(table, tokenizer, replace(settings, cut_at_difference=False)).dropped) == 3


@pytest.mark.parametrize(
    ("name", "key", "kept"),
    [
        ("clams_french/prep_anim.txt", {}, 8),
        ("mandarin_suites/Classifier_none.csv", {}, 79),
        ("mandarin_suites/cls_none_tkd.csv", {}, 66),
        ("marvin_linzen/sample_sents.txt", {}, 41),
        ("rublimp", {"columns": {"good": "source_sentence", "bad": "target_sentence"}}, 40),
        ("zorro", {"first": "bad"}, 50),
    ],
)
def test_the_published_samples_are_pairs_too(shared, name, key, kept):
    source = Source("", {"suite": shared / "data/suites" / name})
    table = build(source, Recipe(target="TARGET", keys=TableKeys(**key)))
    assert (len(table.pairs), table.answers) == (kept, "surprisal")
    for first, second in (pair.twins for pair in table.pairs):
        assert [a == b for a, b in zip(first.cells, second.cells, strict=True)] == [1, 0, 1]
