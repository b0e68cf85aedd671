"""One corpus from all the files of a study."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.records import SPLITS, Corpus, Dropped, Sentence
from probegrid.stimuli.source import Source
from probegrid.stimuli.spreadsheets.grid import check_sentence_length


def gather(source: Source, read: Callable[[Path], Corpus]) -> Corpus:
    """Every file's sentences, with the splits that the roles give and with unique ids."""
    # The order of keys in a config must not change the sample.
    roles = sorted(
        source.files, key=lambda role: (SPLITS.index(role) if role in SPLITS else 3, role)
    )
    parts = {role: read(source.files[role]) for role in roles}
    ids = [sentence.id for part in parts.values() for sentence in part.sentences]
    ids_clash = len(set(ids)) < len(ids)

    sentences: list[Sentence] = []
    dropped: list[Dropped] = []
    for role, part in parts.items():
        prefix = f"{role}/" if ids_clash else ""
        dropped += [replace(item, item=prefix + item.item) for item in part.dropped]
        for sentence in part.sentences:
            if not source.corpus:  # A user cannot mend a named corpus.
                check_sentence_length(len(sentence.text), f"{source.files[role]}, {sentence.id}")
            split = role if role in SPLITS else sentence.split
            if sentence.split not in ("", split):
                raise UserError(
                    f"{source.files[role]} is given as the {role} file, but {sentence.id} says "
                    f"that it is in {sentence.split}. Give a file with its own splits as `table`."
                )
            if prefix or split != sentence.split:
                sentence = replace(sentence, id=prefix + sentence.id, split=split)
            sentences.append(sentence)
    return Corpus(tuple(sentences), tuple(dropped))
