"""One spelling for each label of a corpus."""

from dataclasses import replace

from probegrid.stimuli.labels import unify_labels
from probegrid.stimuli.records import Corpus


def unify_spellings(corpus: Corpus) -> Corpus:
    canonical = unify_labels(mark.label for s in corpus.sentences for mark in s.marks)
    if all(spelling == label for spelling, label in canonical.items()):
        return corpus
    sentences = (
        replace(s, marks=tuple(replace(mark, label=canonical[mark.label]) for mark in s.marks))
        for s in corpus.sentences
    )
    return replace(corpus, sentences=tuple(sentences))
