"""Sentences that a corpus holds more than once."""

from probegrid.stimuli.records import SPLITS, Corpus, Dropped, Sentence


def drop_repeats(corpus: Corpus) -> Corpus:
    """Keep the first sentence of each text."""
    first: dict[str, Sentence] = {}
    dropped = list(corpus.dropped)
    for sentence in corpus.sentences:
        kept = first.setdefault(sentence.text, sentence)
        if kept is not sentence:
            other = "" if kept.marks == sentence.marks else ", with other labels"
            dropped.append(
                Dropped(sentence.id, sentence.text, f"repeats an earlier sentence{other}")
            )
    return Corpus(tuple(first.values()), tuple(dropped))


def drop_leaks(corpus: Corpus) -> Corpus:
    """Keep each text in one split: test wins over dev, and dev over train."""
    home = {s.text: split for split in SPLITS for s in corpus.sentences if s.split == split}
    kept = tuple(s for s in corpus.sentences if s.split == home[s.text])
    leaks = tuple(
        Dropped(s.id, s.text, f"also in the {home[s.text]} split")
        for s in corpus.sentences
        if s.split != home[s.text]
    )
    return Corpus(kept, corpus.dropped + leaks)
