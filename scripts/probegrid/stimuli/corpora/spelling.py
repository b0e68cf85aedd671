"""One spelling for each label of a corpus."""

from dataclasses import replace

from probegrid.errors import UserError
from probegrid.stimuli.labels import bare_label, unify_labels
from probegrid.stimuli.records import Corpus
from probegrid.stimuli.source import Source


def unify_spellings(corpus: Corpus, source: Source) -> Corpus:
    """Labels that differ only in case become one. Other near misses are refused."""
    canonical = unify_labels(mark.label for s in corpus.sentences for mark in s.marks)
    lookalikes: dict[str, str] = {}
    for spelling, label in canonical.items():
        if (other := lookalikes.setdefault(bare_label(label), label)) != label:
            where = next(s.id for s in corpus.sentences for m in s.marks if m.label == spelling)
            raise UserError(
                f"{source}: the label {spelling!r} of {where} is nearly {other!r}. "
                "Spell them alike, or more differently if they are two labels."
            )
    if all(spelling == label for spelling, label in canonical.items()):
        return corpus
    sentences = (
        replace(s, marks=tuple(replace(mark, label=canonical[mark.label]) for mark in s.marks))
        for s in corpus.sentences
    )
    return replace(corpus, sentences=tuple(sentences))
