"""From the sentences that were read to the train, dev and test splits of a study."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from probegrid.errors import UserError
from probegrid.stimuli.corpora.duplicates import drop_leaks, drop_repeats
from probegrid.stimuli.records import SPLITS, Corpus, Sentence
from probegrid.stimuli.sampling import sample
from probegrid.stimuli.source import Source
from probegrid.stimuli.splits import assign_splits, proportions

Size = Mapping[str, int] | None


def first_label(sentence: Sentence) -> str:
    return sentence.marks[0].label


def partition(
    corpus: Corpus,
    source: Source,
    shares: Mapping[str, float],
    seed: int,
    split_by: str | None,
    stratum: Callable[[Sentence], str] = first_label,
) -> Corpus:
    """Give every sentence a split, and no text two.

    A corpus with splits keeps them, and a missing dev split is carved from train.
    """
    if not any(sentence.split for sentence in corpus.sentences):
        corpus = drop_repeats(corpus)
        free = corpus.sentences
    else:
        # A split that the study does not use must take no sentence away from another.
        used = tuple(sentence for sentence in corpus.sentences if shares[sentence.split])
        corpus = drop_leaks(replace(corpus, sentences=used))
        if split_by:
            _check_groups(corpus.sentences, source, split_by)
        if not shares["dev"] or any(sentence.split == "dev" for sentence in used):
            return corpus
        free = tuple(sentence for sentence in corpus.sentences if sentence.split == "train")
        shares = {**shares, "test": 0}

    groups = _groups(free, source, split_by)
    splits = assign_splits(groups, [stratum(sentence) for sentence in free], shares, seed)
    placed = {s.id: replace(s, split=split) for s, split in zip(free, splits, strict=True)}
    return replace(corpus, sentences=tuple(placed.get(s.id, s) for s in corpus.sentences))


def limit(
    corpus: Corpus, size: Size, seed: int, stratum: Callable[[Sentence], str] = first_label
) -> Corpus:
    """Sample each split down to its size."""
    kept: list[Sentence] = []
    for split in SPLITS:
        members = [sentence for sentence in corpus.sentences if sentence.split == split]
        kept += sample(members, [stratum(s) for s in members], (size or {}).get(split), seed)
    return replace(corpus, sentences=tuple(kept))


def check_learnable(corpus: Corpus, source: Source, advice: str = "") -> None:
    """Refuse splits on which no probe can be fitted and scored."""
    labels = {
        split: {mark.label for s in corpus.sentences if s.split == split for mark in s.marks}
        for split in ("train", "test")
    }
    for split, found in labels.items():
        if len(found) < 2:
            holds = f"only the label {min(found)!r}" if found else "no sentences"
            reasons = Counter(item.reason for item in corpus.dropped).most_common()
            left_out = "".join(f" {count} left out: {reason}." for reason, count in reasons)
            raise UserError(
                f"{source}: the {split} split has {holds}, but a probe needs two labels in both "
                f"train and test.{left_out} Add sentences to {split}, or raise `size`.{advice}"
            )
    if labels["train"].isdisjoint(labels["test"]):
        train, test = (", ".join(sorted(found)[:5]) for found in labels.values())
        raise UserError(
            f"{source}: train ({train}) and test ({test}) have no label in common. "
            "Use the same labels in both."
        )


def split_and_sample(
    corpus: Corpus, source: Source, size: Size, seed: int, split_by: str | None
) -> Corpus:
    corpus = limit(partition(corpus, source, proportions(size), seed, split_by), size, seed)
    check_learnable(corpus, source)
    return corpus


def _groups(sentences: Sequence[Sentence], source: Source, split_by: str | None) -> list[str]:
    """What ties each sentence to others that must share its split."""
    if not split_by:
        return [sentence.text for sentence in sentences]
    wanted = split_by.lstrip("#").strip().casefold()
    group_of: dict[str, str] = {}
    for sentence in sentences:
        values = {name.casefold(): value for name, value in sentence.annotations.items()}
        if wanted not in values:
            names = ", ".join(sentence.annotations)
            fix = f"Choose one of {names}." if names else "It has none, so remove `split_by`."
            raise UserError(f"{source}: `split_by: {split_by}` names no annotation column. {fix}")
        if not values[wanted]:
            raise UserError(f"{source}: {sentence.id} has no {split_by} to split by. Fill it in.")
        group_of.setdefault(sentence.text, values[wanted].casefold())
    return [group_of[sentence.text] for sentence in sentences]


def _check_groups(sentences: Sequence[Sentence], source: Source, split_by: str) -> None:
    first: dict[str, Sentence] = {}
    for group, sentence in zip(_groups(sentences, source, split_by), sentences, strict=True):
        other = first.setdefault(group, sentence)
        if other.split != sentence.split:
            raise UserError(
                f"{source}: the {split_by} {group!r} is in both {other.split} ({other.id}) and "
                f"{sentence.split} ({sentence.id}). Remove `split_by`, or give one `table` "
                "without splits."
            )
