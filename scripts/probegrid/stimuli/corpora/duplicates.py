"""Sentences that a corpus holds more than once."""

from statistics import multimode

from probegrid.stimuli.records import SPLITS, Corpus, Dropped, Sentence


def drop_repeats(corpus: Corpus) -> Corpus:
    """Keep one copy of each text, with the labels that most copies have. A tie keeps none."""
    copies_of: dict[str, list[Sentence]] = {}
    for sentence in corpus.sentences:
        copies_of.setdefault(sentence.text, []).append(sentence)
    sentences, dropped = [], list(corpus.dropped)
    for copies in copies_of.values():
        kept = copies[0] if len(copies) == 1 else _commonest(copies)
        if kept:
            sentences.append(kept)
        reason = "a copy of another sentence" if kept else "its copies disagree on the label"
        dropped += [Dropped(copy.id, copy.text, reason) for copy in copies if copy is not kept]
    return Corpus(tuple(sentences), tuple(dropped))


def _commonest(copies: list[Sentence]) -> Sentence | None:
    # Copies that mark other words, such as a second verb, do not contradict the first.
    spans = [[(mark.start, mark.end) for mark in copy.marks] for copy in copies]
    rivals = [copy for copy, marked in zip(copies, spans, strict=True) if marked == spans[0]]
    winners = multimode(copy.marks for copy in rivals)
    return next(copy for copy in rivals if copy.marks == winners[0]) if len(winners) == 1 else None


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
