"""Suites as people publish and type them."""

import gzip
import json
import zipfile

import openpyxl
import pytest

from probegrid.behaviour.stimuli import study_suites
from probegrid.errors import UserError
from probegrid.stimuli.records import TableKeys

PAIRS = [("Cats, too, sleep.", "Cats, too, sleeps."), ("Zoë's here.", "Zoë're here.")]
(G1, B1), (G2, B2) = PAIRS
DESIGN = "item,condition,SUBJ,VERB,end\n1,match,The cat,is,.\n1,mismatch,The cat,are,.\n"
MATCH = ["(VERB;%mismatch%) > (VERB;%match%)"]


def read(folder, name, content, predictions=None, spacing="natural", **reading):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(study_suites([folder / name], TableKeys(**reading), predictions, spacing))


def texts(suite):
    return [tuple(item.sentences[c].text for c in suite.conditions) for item in suite.items]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def objects(good, bad, **other):
    return [{bad: second, good: first, **other} for first, second in PAIRS]


def sides(good, bad):
    return {"columns": {"good": good, "bad": bad}}


def labelled(sentence, label, good):
    return {"columns": {"sentence": sentence, "label": label}, "good_label": good}


SPELLINGS = {
    "blimp.jsonl": lines(*objects("sentence_good", "sentence_bad", UID="x", tags=[1], pairID=0)),
    "array.json": json.dumps(objects("goodSentence", "badSentence"), indent=1),
    "packed.jsonl.gz": gzip.compress(lines(*objects("sen", "wrong_sen")).encode()),
    "index.csv": f',Ungrammatical,Grammatical\r\n0,"{B1}","{G1}"\r\n1,{B2},{G2}\r\n',
    "excel.csv": f"My title\n\ngood sentence;bad sentence\n{G1};{B1}\n{G2};{B2}\n".encode("cp1252"),
    "unicode.txt": f"acceptable\tunacceptable\n{G1}\t{B1}\n\n{G2}\t{B2}".encode("utf-16"),
    "conditions.tsv": f"item\tcondition\tgood\tbad\n1\ta\t{G1}\t{B1}\n1\tb\t{G2}\t{B2}\n",
    "clams.txt": f"True\t{G1}\nFalse\t{B1}\nTrue\t{G2}\nFalse\t{B2}\n",
    "titled.txt": f"My suite\n# Exported, today\nTrue\t{G1}\nFalse\t{B1}\nTrue\t{G2}\nFalse\t{B2}",
    "comment.txt": f"# Mine\n{G1}\n*{B1}\n{G2}\n*{B2}\n",
    "words.jsonl": lines(
        *({"good": "a", "bad": "b"} | o for o in objects("good_sent", "bad_sent"))
    ),
    "jblimp.jsonl": lines(
        *objects("good_sentence", "bad_sentence", good_sentence_raw="a", bad_sentence_raw="b")
    ),
    "turblimp.tsv": "good_sentence\tbad_sentence\tgood_cue\tbad_cue\n"
    + f"{G1}\t{B1}\ta\tb\n{G2}\t{B2}\ta\tb\n",
    "starred.txt": f"{G1}\n*{B1}\n* {B2}\n{G2}\n",
    "by_id.tsv": f"pair\tsentence\tlabel\n7\t{G1}\tyes\n8\t{G2}\tyes\n8\t{B2}\tno\n7\t{B1}\tno\n",
    "labels.jsonl": lines(
        *({"text": text, "label": text in (G1, G2)} for text in (G1, B1, B2, G2))
    ),
    "long.tsv": "item\tcondition\tsentence\trating\n"
    + f"1\tgood\t{G1}\t7\n\tbad\t{B1}\t2\n2\tgood\t{G2}\t6\n\tbad\t{B2}\t1\n",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_that_says_which_sentence_is_good_needs_no_key(tmp_path, name):
    [suite] = read(tmp_path, name, SPELLINGS[name])
    assert (suite.name, suite.conditions) == (name.split(".")[0], ("good", "bad"))
    assert (suite.regions, suite.predictions) == (("sentence",), ("(*;%good%) < (*;%bad%)",))
    assert texts(suite) == PAIRS
    assert len({item.name for item in suite.items}) == 2


@pytest.mark.parametrize(
    ("name", "content", "key"),
    [
        ("bare.txt", f"{B1}\n{G1}\n\n{B2}\n{G2}\n", {"first": "bad"}),
        ("bare.txt", f"{G1}\n{B1}\n{G2}\n{B2}\n", {"first": "good"}),
        ("t.tsv", f"source\ttarget\n{G1}\t{B1}\n{G2}\t{B2}", sides("Source", "target")),
        ("t.jsonl", lines(*objects("s1", "s2")), sides("s1", "s2")),
        ("t.txt", f"{B1}\t{G1}\n{B2}\t{G2}\n", sides(2, 1)),
        ("t.tsv", f"more\tless\n{G1}\t{B1}\n{G2}\t{B2}\n", sides(1, 2) | {"header": True}),
        ("sling.txt", f"{G1}@@@{B1}\n{G2}@@@{B2}\n", sides(1, 2)),
        ("t.txt", f"{G1} ||| {B1}\n{G2} ||| {B2}\n", sides(1, 2)),
        (
            "t.csv",
            f'0,ba,"{G1}"\n1,ba,"{B1}"\n2,ba,{G2}\n3,ba,{B2}\n',
            {"columns": {"sentence": 3}, "first": "good"},
        ),
        ("t.tsv", f"id\tsentence\n1\t{G1}\n1\t{B1}\n2\t{G2}\n2\t{B2}\n", {"first": "good"}),
        ("spaces.txt", f"bad {B1}\ngood {G1}\n\ngood {G2}\nbad {B2}\n", labelled(2, 1, None)),
        ("after.csv", f'"{G1}",1\n"{B1}",0\n{G2},1\n{B2},0\n', labelled(1, 2, "1")),
        (
            "more.tsv",
            f"5\tsv\t{G1}\t0\n6\tsv\t{B1}\t1\n7\tsv\t{G2}\t0\n8\tsv\t{B2}\t1\n",
            labelled(3, 4, "0"),
        ),
        (
            "climp.csv",
            ",0,1,2,3\n"
            + "".join(
                f'{n},sv,a,"{text}",{1 - n % 2}.0\n' for n, text in enumerate((G1, B1, G2, B2))
            ),
            labelled("2", "3", "1"),
        ),
    ],
)
def test_a_file_that_leaves_it_open_is_refused_until_the_key_is_given(tmp_path, name, content, key):
    with pytest.raises(UserError, match=f"(?s){name}: nothing says which.*{next(iter(key))}: "):
        read(tmp_path, name, content)
    assert texts(*read(tmp_path, name, content, **key)) == PAIRS


def test_several_pairs_in_a_row_are_items_that_are_resampled_together(tmp_path):
    header = "ID\tGrammatical_1\tUngrammatical_1\tGrammatical_2\tUngrammatical_2"
    [wide] = read(tmp_path, "a.tsv", f"{header}\n9\t{G1}\t{B1}\t{G2}\t{B2}\n")
    assert [(item.name, item.row) for item in wide.items] == [("9_1", 2), ("9_2", 2)]
    assert texts(wide) == PAIRS
    [long] = read(tmp_path, "b.txt", f"True\t{G1}\nFalse\t{B1}\nFalse\t{B2}\n", first="good")
    assert texts(long) == [(G1, B1), (G1, B2)]


def test_columns_that_no_table_has_are_not_passed_over(tmp_path):
    table = f"good\tbad\tworse\n{G1}\t{B1}\t{B2}\n"
    assert texts(*read(tmp_path, "a.tsv", table, **sides("good", "worse"))) == [(G1, B2)]
    with pytest.raises(UserError, match="no table has all of the `columns` 'good' and 'wors'"):
        read(tmp_path, "a.tsv", table, **sides("good", "wors"))


def test_a_column_that_lacks_its_twin_is_named(tmp_path, caplog):
    [suite] = read(tmp_path, "a.tsv", f"bad_1\tgood_2\tbad_2\n{B1}\t{G2}\t{B2}\n")
    assert texts(suite) == PAIRS[1:]
    assert "the column bad_1 is not scored" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "holds no sentences"),
        ("a.csv", "good,bad\n", "holds no sentences"),
        ("a.txt", "one\ntwo\nthree\n", "which of two lines is good"),
        ("a.csv", "good,bad\nA cat.,\n", "row 2: the bad sentence is empty"),
        ("a.csv", "good,bad\nYes, he is.,Yes, he are.\n", "row 2: has 4 cells"),
        ("a.csv", "good,bad\nA cat.,#NAME?\n", "row 2: .*#NAME"),
        ("a.csv", "prefix,correct,wrong\nThe cat,is,are\n", "nothing says which"),
        ("a.txt", f"ok\t{G1}\nodd\t{B1}\nodd\t{B2}\nok\t{G2}\n", "which sentence is good"),
        ("a.txt", "True\ta\nFalse\tb\nTrue\tc\n", "row 3: 'c' has no bad twin"),
        ("a.txt", "True\ta\nFalse\tb\nTru\tc\nFalse\td\n", "row 3: the label 'Tru'"),
        ("a.json", '{"items": [1,]}', "line 1, character"),
        ("a.json", "[1]", "row 1: not a JSON object"),
        ("a.json", '{"items": [], "region_meta": {}, "meta": {"metric": "max"}}', "meta.metric"),
        ("a.json", '{"task": {"templates": []}}', "templates, not sentences"),
        ("a.parquet", "PAR1\0", "is in Parquet. Save it as CSV"),
        ("a.zip", "no zip", "cannot be read as a zip"),
        ("a.csv", DESIGN, "conditions match, mismatch should be likelier. Add `predictions`"),
        ("a.csv", DESIGN + "2,match,A,b,.\n", "row 4: item 2 lacks the condition 'mismatch'"),
        ("a.csv", DESIGN + "1,match,A,b,.\n", "row 4: item 1 has the condition 'match' twice"),
        ("a.csv", DESIGN.replace("end", "Notes"), "'Notes' would become part of the sentence"),
        ("a.csv", DESIGN.replace("end", "end,ID").replace(".\n", ".,7\n"), "'ID' would become"),
        ("a.csv", DESIGN + "2,match,A,b\n", "row 4: has no cell for end"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


def test_a_design_is_the_same_in_every_format(tmp_path):
    cells = {"match": ["The cat", "is", "."], "mismatch": ["The cat", "are", "."]}
    names = dict(enumerate(["SUBJ", "VERB", "end"], 1))
    by_region = "item_number,condition_name,region_number,region_name,content\n" + "".join(
        f"1,{c},{n:.1f},{names[n]},{cells[c][n - 1]}\n" for c in cells for n in (3, 1, 2)
    )
    conditions = [
        {
            "condition_name": c,
            "regions": [{"region_number": n, "content": f" {cells[c][n - 1]}"} for n in names],
        }
        for c in cells
    ]
    document = {
        "region_meta": names,
        "predictions": [{"type": "formula", "formula": MATCH[0]}],
        "items": [{"item_number": 1, "conditions": conditions}],
    }
    book = openpyxl.Workbook()
    for row in [
        ["Item", "Condition", *names.values(), "#note"],
        *([1, c, *cells[c]] for c in cells),
    ]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    for [suite] in (
        read(tmp_path, "a.csv", DESIGN, MATCH),
        read(tmp_path, "b.csv", by_region, {"b": MATCH}),
        read(tmp_path, "c.json", json.dumps(document)),
        read(tmp_path, "d.xlsx", (tmp_path / "book.xlsx").read_bytes(), MATCH),
    ):
        assert (suite.regions, suite.predictions) == (("SUBJ", "VERB", "end"), tuple(MATCH))
        assert texts(suite) == [("The cat is.", "The cat are.")]
    assert texts(*read(tmp_path, "a.csv", DESIGN, MATCH, "spaces"))[0][0] == "The cat is ."


def test_words_after_every_full_stop_are_warned_of(tmp_path, caplog):
    read(tmp_path, "a.csv", DESIGN.replace("end", "end,by").replace(".\n", ".,AB\n"), MATCH)
    assert "every sentence ends in end, but 'AB' follows in by" in caplog.text


def test_an_exact_sentence_overrides_the_joining(tmp_path):
    table = "item,condition,A,B,#sentence\n1,good,un,do,undo\n1,bad,un,did,a note\n"
    assert texts(*read(tmp_path, "a.csv", table)) == [("undo", "un did")]


def test_predictions_go_to_the_suites_that_lack_them_or_are_named(tmp_path):
    (tmp_path / "design.csv").write_text(DESIGN)
    (tmp_path / "pairs.csv").write_text("good,bad\na,b\n")

    def formulas(predictions, name=""):
        return [s.predictions for s in study_suites([tmp_path / name], TableKeys(), predictions)]

    assert formulas(MATCH) == [tuple(MATCH), ("(*;%good%) < (*;%bad%)",)]
    assert formulas({"design": [], "pairs": ["1 > 0"]}) == [(), ("1 > 0",)]
    assert formulas(["1 > 0"], "pairs.csv") == [("1 > 0",)]
    with pytest.raises(UserError, match="no suite is named 'pair'"):
        formulas({"design": MATCH, "pair": MATCH})
    with pytest.raises(UserError, match=r"design\.csv, the study's prediction 2, character 2"):
        formulas([*MATCH, "(OBJ;%match%) > 0"])


def test_causalgym_gives_a_suite_for_each_task(tmp_path):
    row = {
        "base": ["<|endoftext|>The", " cat", ""],
        "src": ["<|endoftext|>The", " cats", " here"],
        "base_label": " is",
        "src_label": ".",
    }
    rows = [row | {"task": "b"}, row | {"task": "a"}, row | {"task": "b"}]
    first, second = read(tmp_path, "test.json", json.dumps(rows))
    assert [(own.name, len(own.items)) for own in (first, second)] == [("b", 2), ("a", 1)]
    assert texts(second) == [("The cat is", "The cats here.", "The cat.", "The cats here is")]
    assert first.start_token
    assert first.items[0].row == first.items[1].row


def test_folders_and_zips_skip_what_is_no_suite_and_tell_equal_stems_apart(tmp_path):
    members = ["en/a.csv", "fr/a.csv", "b.csv", "README.txt", "en/.b.csv", "__MACOSX/b.csv", "x.py"]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in members:
            archive.writestr(name, "good,bad\na,b\n")
        archive.extractall(tmp_path / "all")
    for path in ("all.zip", "all"):
        suites = study_suites([tmp_path / path], TableKeys())
        assert [suite.name for suite in suites] == ["b", "en/a", "fr/a"]


def test_the_published_samples_need_one_key_at_most(shared):
    reading = TableKeys(**sides("source_sentence", "target_sentence"), first="bad")
    predictions = {
        "number_prep": ["(matrix_v;%match_sing%) < (matrix_v;%mismatch_sing%)"],
        "npi_src_ever": ["(npi;%neg_pos%) < (npi;%pos_pos%)"],
    }
    found = {s.name: texts(s) for s in study_suites([shared / "data/suites"], reading, predictions)}
    assert list(map(len, found.values())) == [50, 80, 38, 66, 50, 50, 38, 19, 50]
    assert found["MObj_none"][0] == ("我很喜欢音乐。", "我很喜欢。")
    assert found["prep_anim"][0][1] == "les auteurs devant les gardes est vieux"
    zorro = found["agreement_subject_verb-across_prepositional_phrase"]
    assert zorro[0][0] == "the lie on the foot is flat ."
