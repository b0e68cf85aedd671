"""The right and the wrong answers of each trial, in one model's tokens."""

import json
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.joining import join_cells
from probegrid.text import clean
from probegrid.tokens.alignment import UnalignedError, tokens_of
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import Trial
from probegrid.tokens.verbs import present_tense_verbs

Answer = list[int]


@dataclass(frozen=True)
class AnswerKey:
    """`choices[item]` indexes `sets`: the right answers and then, if any, the wrong ones."""

    sets: list[list[Answer]] = field(default_factory=list)
    choices: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "AnswerKey":
        plain = json.loads(path.read_text(encoding="utf-8"))
        return cls(plain["sets"], {int(item): own for item, own in plain["choices"].items()})

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)), encoding="utf-8")


def answer_key(
    answers: str | Mapping[str, Sequence[str]],
    trials: Sequence[Trial],
    labels: Sequence[str],
    tokenizer: Tokenizer,
    seed: int = 0,
) -> AnswerKey:
    """`answers` is as in the config, or `arbitrary`: one random word a label, for controls."""
    key = _key(answers, trials, labels, tokenizer, seed)
    longest = [max(map(len, own)) for own in key.sets]
    for trial in trials:
        slots = max(longest[choice] for choice in key.choices[trial.item])
        if max(trial.own.needs(slots), trial.twin.needs(slots)) > tokenizer.longest:
            raise UserError(
                f"`answers`: with an answer of {slots} tokens, {trial.own.text[:60]!r}… is longer "
                f"than this model's limit of {tokenizer.longest} tokens. Shorten the sentence."
            )
    if tokenizer.mask is None:
        _warn_of_prefixes(key, trials)
    return key


def _warn_of_prefixes(key: AnswerKey, trials: Sequence[Trial]) -> None:
    """Nothing tells a causal model that the word has ended, so P(feed) includes P(feed + s)."""
    whole = [set(map(tuple, own)) for own in key.sets]
    starts = [{answer[:cut] for answer in own for cut in range(1, len(answer))} for own in whole]
    nested = [
        trial
        for trial in trials
        if any(whole[a] & starts[b] for a, b in permutations(key.choices[trial.item], 2))
    ]
    if nested:
        logging.warning(
            "in %d of %d items, such as %r, one answer's tokens begin the other's, so a causal "
            "model never prefers the longer. Read `log_odds` there, or choose other words.",
            len(nested),
            len(trials),
            nested[0].own.text[:80],
        )


def _key(
    answers: str | Mapping[str, Sequence[str]],
    trials: Sequence[Trial],
    labels: Sequence[str],
    tokenizer: Tokenizer,
    seed: int,
) -> AnswerKey:
    if answers in ("pair", "surprisal"):
        key = AnswerKey()
        for trial in trials:
            sides = (trial.own, trial.twin) if answers == "pair" else (trial.own,)
            key.choices[trial.item] = [len(key.sets) + index for index in range(len(sides))]
            key.sets.extend([side.target] for side in sides)
        return key
    if not isinstance(answers, str):
        return _from_words(answers, trials, labels, tokenizer, whole_words=False)
    known = sorted({text.strip() for text in tokenizer.vocabulary()})
    known = [word for word in known if word.isalpha() and word == word.lower()]
    if answers == "english_verb_number":
        return _from_words(present_tense_verbs(known), trials, labels, tokenizer, whole_words=True)
    random.Random(seed).shuffle(known)
    whole = (word for word in known if len(_spell(word, "a", tokenizer)) == 1)
    words = {label: [word] for label, word in zip(labels, whole, strict=False)}
    return _from_words(words, trials, labels, tokenizer, whole_words=False)


def _from_words(
    words: Mapping[str, Sequence[str]],
    trials: Sequence[Trial],
    labels: Sequence[str],
    tokenizer: Tokenizer,
    whole_words: bool,
) -> AnswerKey:
    by_label = {label.casefold(): own for label, own in words.items()}
    key = AnswerKey()
    places: dict[tuple[int, str], int] = {}
    for trial in trials:
        # A word's tokens depend on whether it opens the sentence.
        lead = "a" if trial.own.lead else ""
        for label in (trial.own.label, trial.twin.label):
            if (label, lead) not in places:
                places[label, lead] = len(key.sets)
                own = by_label.get(labels[label].casefold(), [])
                key.sets.append(_answers(labels[label], own, lead, tokenizer, whole_words))
            key.choices.setdefault(trial.item, []).append(places[label, lead])
        if not whole_words:
            right, wrong = (key.sets[index] for index in key.choices[trial.item])
            if set(map(tuple, right)) & set(map(tuple, wrong)):
                raise UserError(
                    f"`answers`: a word of {labels[trial.own.label]!r} and one of "
                    f"{labels[trial.twin.label]!r} are the same tokens to this model, which may "
                    "ignore case or accents. Remove one."
                )
    return key


def _answers(
    label: str, words: Sequence[str], lead: str, tokenizer: Tokenizer, whole_words: bool
) -> list[Answer]:
    spelled = {word: _spell(word, lead, tokenizer) for word in words}
    if whole_words:
        spelled = {word: tokens for word, tokens in spelled.items() if len(tokens) == 1}
    for word, tokens in spelled.items():
        if not tokens:
            raise UserError(f"`answers`: this model has no tokens for {word!r}. Remove the word.")
    if not spelled:
        raise UserError(
            f"`answers`: this model's vocabulary has no word for {label!r}. Use `answers: pair`."
        )
    return [list(tokens) for tokens in dict.fromkeys(map(tuple, spelled.values()))]


def _spell(word: str, lead: str, tokenizer: Tokenizer) -> Answer:
    """The word's tokens as the cell after `lead`; none if it has none of its own, or unknowns."""
    text, (_, span) = join_cells([lead, clean(word)])
    encoded = tokenizer.encode(text)
    try:
        positions = tokens_of(encoded, *span, word)
    except UnalignedError:
        return []
    tokens = [encoded.ids[position] for position in positions]
    return [] if tokenizer.unknown in tokens else tokens
