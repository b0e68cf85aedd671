import pytest

from probegrid.stimuli.templates import load_template

TEMPLATE = """\
lexicons: [words.yaml]
slots:
  DET: {from: determiners, agree: {number: SUBJ}}
  SUBJ: {from: nouns}
  ADV: {from: adverbs}
  VERB: {from: verbs, agree: {number: SUBJ}, suits: {subject: SUBJ.kind}}
  _end: .
flip: SUBJ.number
target: VERB
"""
LEXICON = """\
determiners:
  forms: &numbers [{number: singular}, {number: plural}]
  groups:
    - words: [this/these, that/those]
nouns:
  forms: *numbers
  groups:
    - {kind: animal, words: [dog/dogs, cat/cats]}
    - {kind: thing, words: [bell/bells]}
verbs:
  forms: *numbers
  groups:
    - {subject: animal, words: [sleeps/sleep, eats/eat]}
    - {subject: thing, words: [rings/ring]}
adverbs:
  groups:
    - words: [often, never]
"""


@pytest.fixture
def small(tmp_path):
    """Loads a template of 12 pairs, after each (old, new) edit to it or to its lexicon."""

    def load(*edits):
        template, lexicon = TEMPLATE, LEXICON
        for old, new in edits:
            assert old in template + lexicon
            template, lexicon = template.replace(old, new), lexicon.replace(old, new)
        (tmp_path / "template.yaml").write_text(template, encoding="utf-8")
        (tmp_path / "words.yaml").write_text(lexicon, encoding="utf-8")
        return load_template(str(tmp_path / "template.yaml"))

    return load
