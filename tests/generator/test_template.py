import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from probegrid.errors import UserError
from probegrid.stimuli.generator import generate
from probegrid.stimuli.templates import load_template, template_files

ONE = {"train": 1, "dev": 0, "test": 0}


def test_files_are_the_template_then_its_lexicons(small, tmp_path):
    assert [path.name for path in template_files("french_gender")] == [
        "french_gender.yaml",
        "french.yaml",
    ]
    small(("[words.yaml]", "words.yaml"))
    path = tmp_path / "template.yaml"
    assert template_files(str(path)) == (path, tmp_path / "words.yaml")


@pytest.mark.parametrize("name", ["subject_numbr", "", ".", "x" * 5000, "a\0b"], ids=len)
def test_unknown_name_lists_the_built_ins(name):
    with pytest.raises(UserError, match=r"agreement_pp, .*subject_number"):
        template_files(name)


def test_own_lexicon_mixes_with_a_built_in_one(tmp_path):
    (tmp_path / "names.yaml").write_text("robots: {groups: [{kind: pet, words: [robot dog]}]}")
    text = template_files("subject_number")[0].read_text(encoding="utf-8")
    text = text.replace("[english]", "[english, names.yaml]")
    text = text.replace("OBJ: {from: nouns}", "OBJ: {from: robots}")
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    table = generate(load_template(str(tmp_path / "mine.yaml")), {**ONE, "train": 50}, 0)
    assert {pair.first.cells[6] for pair in table.pairs} == {"robot dog"}
    verbs = {pair.first.cells[4].removesuffix("s") for pair in table.pairs}
    assert verbs == {"feed", "pet", "groom", "train"}


def test_words_stay_text(small):
    words = ["no", "null", "true", "007", "1e3", "~", "2020-01-01", "off"]
    template = small(("often, never", ", ".join(words)))
    assert [filler[0].text for filler in template.grammar.fillers["ADV"]] == words


def test_answers(small):
    assert small().answers == "pair"
    listed = small(("flip:", "answers: {singular: [is, has], plural: are}\nflip:"))
    assert listed.answers == {"singular": ["is", "has"], "plural": ["are"]}
    assert small(("target: VERB", "target: ADV\nanswers: surprisal")).answers == "surprisal"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("flip:", "flips:", "template.yaml, line 8, `flips`: unknown key `flips`"),
        ("target: VERB\n", "", "the key `target` is missing"),
        ("target: VERB", "target: _end", "unknown region `_end`"),
        ("target: VERB", "target:", "the value is empty"),
        ("target: VERB", "target: [VERB]", "expected text"),
        ("target: VERB", "target: ADV", "ADV is the same in both twins"),
        ("SUBJ.number", "SUBJ", "such as `SUBJ.number`"),
        ("SUBJ.number", "SUBJ.case", "unknown feature of SUBJ `case`"),
        ("SUBJ.number", "_end.number", "fixed text"),
        ("SUBJ.number", "SUBJ.kind", "has no form that differs from it only in being"),
        ("  ADV:", "  SUBJ:", "`SUBJ` is given twice"),
        ("  ADV:", "  subj:", "only in case"),
        ("  ADV:", "  label:", "keeps this name"),
        ("  ADV:", "  ../ADV:", "letters, digits"),
        ("  ADV:", "\tADV:", "is not valid YAML"),
        ("from: adverbs", "from: adverb", "unknown word class `adverb`"),
        ("from: nouns", "from: nouns, where: {kind: animl}", "unknown value `animl`"),
        ("from: nouns", "from: nouns, where: {number: plural}", "needs a second value"),
        ("from: nouns", "from: nouns, where: {kind: thing, lemma: dog}", "meets all of `where`"),
        ("from: nouns", "from: nouns, agree: {number: SUBJ}", "cannot depend on itself"),
        ("from: verbs", "from: verbs, where: {number: plural}", "only in being singular"),
        ("{subject: SUBJ.kind}", "{subject: ADV.lemma}", "asks for `animal`"),
        ("[words.yaml]", "[word.yaml]", "or a built-in lexicon: english, french"),
        ("[words.yaml]", "[words.yaml, english]", "has a class of this name"),
        ("flip:", "answers: verbs\nflip:", "unknown answers `verbs`"),
        ("flip:", "answers: {singular: [is]}\nflip:", "the key `plural` is missing"),
        ("flip:", "distinct: [SUBJ, OBJ]\nflip:", "unknown slot `OBJ`"),
        ("flip:", "annotations: {a: [SUBJ.kind, SUBJ.kind, SUBJ.kind]}\nflip:", "two to compare"),
        ("dog/dogs", "dog", "words.yaml, line 8, `nouns.groups.words`: `dog` must have 2 form"),
        ("dog/dogs,", "dog/dogs", "must have 2 form"),
        ("cat/cats", "dog/dogs", "`dog` is in this class twice"),
        ("kind: thing", "kinds: thing", "unknown key `kinds`"),
        ("subject: thing", "subject: thng", "asks for `thng`"),
        ("[often, never]", "often, never", "put a list in [brackets]"),
        ("[often, never]", "[]", "the list is empty"),
        ("often,", "!often ever,", "starts with `!`"),
        ("often,", '"\\ud800",', "no printable character"),
        ("often,", '"\\UFFFFFFFF",', "is no character"),
        ("{number: plural}]", "{number: singular}]", "two forms have the same features"),
        ("{number: plural}]", "{numbr: plural}]", "give every form the same features"),
    ],
)
def test_faults_are_named(small, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        small((old, new))


def test_slots_that_no_words_can_fill_together(small):
    with pytest.raises(UserError, match=r"no word's VERB\.subject is among .*\(thing\)"):
        small(
            ("from: nouns", "from: nouns, where: {kind: thing}"),
            ("from: verbs", "from: verbs, where: {subject: animal}"),
        )


PLACES = ["SUBJ", "number", "*numbers", "nouns", "kind", "words", "[often, never]", "VERB", "."]
JUNK = ["", "[]", "{}", "[[a]]", "{a: b}", "{[a]: b}", "&x [*x]", "lemma", "a/b", "ADV", "<<", ":"]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(old=st.sampled_from(PLACES), new=st.sampled_from(JUNK))
def test_junk_raises_nothing_but_user_errors(small, old, new):
    with contextlib.suppress(UserError):
        generate(small((old, new)), ONE, 0)


def test_the_manuals_example_works(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/templates.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"as `(\S+)`:\n\n```yaml\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(text, encoding="utf-8")
    template = load_template(str(tmp_path / "mine.yaml"))
    assert len(generate(template, {"train": 36, "dev": 10, "test": 10}, 0).pairs) == 56
