"""The right and the wrong answers of each trial, in one model's tokens."""

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from probegrid.errors import UserError
from probegrid.stimuli.prompts import LISTED
from probegrid.text import clean
from probegrid.tokens.boundaries import Boundaries
from probegrid.tokens.json_file import JsonFile
from probegrid.tokens.slots import TargetSlot
from probegrid.tokens.tokenizer import Boundary, Tokenizer
from probegrid.tokens.trials import Prompt, Trial

Answer = list[int]
Words = Mapping[str, Sequence[str]]
# LemmInflect inflects the modals as if they were "to can" and "to will".
_NOT_BY_NUMBER = {"am", "can", "could", "may", "might", "must", "shall", "should", "will", "would"}
# Only an auxiliary can open a question, and these two hold much of the probability there.
_OPENING_PAST = {"singular": ["was"], "plural": ["were"]}


@dataclass(frozen=True)
class AnswerKey(JsonFile):
    """`choices[item]` indexes `sets`: the right answers and then, if any, the wrong ones.

    An answer may end in a `Boundary`, whose tokens `boundaries` has. It then includes the
    probability that one of those follows, and none by which a longer answer goes on.
    """

    sets: list[list[Answer]] = field(default_factory=list)
    choices: dict[int, list[int]] = field(default_factory=dict)
    boundaries: dict[int, list[int]] = field(default_factory=dict)


def answer_key(
    answers: str | Words,
    trials: Sequence[Trial],
    labels: Sequence[str],
    tokenizer: Tokenizer,
    seed: int = 0,
    spacing: str = "natural",
    word_boundary: bool = True,
) -> AnswerKey:
    """The trials' answers. `answers` is as in the config, or `arbitrary`: a random word a label."""
    key, bounded = AnswerKey(), word_boundary and tokenizer.mask is None
    if answers == LISTED:
        places: dict[tuple[tuple[int, ...], ...], int] = {}  # The engine sums each set once.
        for trial in trials:
            listed = (tuple(map(tuple, side.answers)) for side in (trial.own, trial.twin))
            key.choices[trial.item] = [places.setdefault(each, len(places)) for each in listed]
        key.sets.extend([*map(list, each)] for each in places)
    elif answers in ("pair", "surprisal"):
        for trial in trials:
            sides = (trial.own, trial.twin) if answers == "pair" else (trial.own,)
            key.choices[trial.item] = [len(key.sets) + index for index in range(len(sides))]
            key.sets.extend([side.target] for side in sides)
    else:
        words = _named(answers, labels, tokenizer, seed) if isinstance(answers, str) else answers
        whole = answers == "english_verb_number"
        rivals = _other_forms(words) if whole and bounded else {}
        key = _from_words(words, trials, labels, tokenizer, whole, spacing, rivals)
    if bounded:
        _end_nested_answers(key, trials, tokenizer)
    longest = [max(map(len, answers)) for answers in key.sets]
    for trial in trials:
        slots = max(longest[choice] for choice in key.choices[trial.item])
        if max(trial.own.needs(slots), trial.twin.needs(slots)) > tokenizer.longest:
            raise UserError(
                f"`answers`: with an answer of {slots} tokens, {trial.own.text[:60]!r}… is longer "
                f"than this model's limit of {tokenizer.longest} tokens. Shorten the sentence."
            )
    return key


def present_tense_verbs(words: Iterable[str]) -> dict[str, list[str]]:
    """Those English `words` that agree with a third-person subject of one number only.

    >>> present_tense_verbs(["is", "are", "am", "be", "walks", "walk", "walked", "can", "the"])
    {'singular': ['is', 'walks'], 'plural': ['are', 'walk']}
    """
    from lemminflect import getAllInflections, getAllLemmas

    verbs: dict[str, list[str]] = {"singular": [], "plural": []}
    for word in words:
        lemmas = getAllLemmas(word, upos="VERB").get("VERB", ())
        tables = [getAllInflections(lemma, upos="VERB") for lemma in lemmas]
        singular = any(word in table.get("VBZ", ()) for table in tables)
        plural = any(word in table.get("VBP", ()) and "VBZ" in table for table in tables)
        if singular != plural and word not in _NOT_BY_NUMBER:
            verbs["singular" if singular else "plural"].append(word)
    return verbs


def _other_forms(verbs: Words) -> Words:
    """For each verb, its present forms in the other number, however many tokens they have.

    >>> _other_forms({"singular": ["has"], "plural": ["annoy"]})
    {'has': ['have'], 'annoy': ['annoys']}
    """
    from lemminflect import getAllInflections, getAllLemmas

    return {
        word: [
            form
            for lemma in getAllLemmas(word, upos="VERB").get("VERB", ())
            for form in getAllInflections(lemma, upos="VERB").get(other, ())
        ]
        for number, other in (("singular", "VBP"), ("plural", "VBZ"))
        for word in verbs[number]
    }


def _end_nested_answers(key: AnswerKey, trials: Sequence[Trial], tokenizer: Tokenizer) -> None:
    """Where one answer's tokens begin another's, gives both the boundary that follows the target.

    Without it a causal model's P(annoy) includes P(annoy + s), and `annoys` can never win.
    """
    boundaries = Boundaries(tokenizer)

    @cache
    def nested(choices: tuple[int, ...]) -> set[tuple[int, ...]]:
        answers = {tuple(answer) for choice in choices for answer in key.sets[choice]}
        pairs = ((answer[:cut], answer) for answer in answers for cut in range(1, len(answer)))
        return {answer for pair in pairs if pair[0] in answers for answer in pair}

    def ended(answer: Answer, following: int | None) -> Answer:
        # Where no token marks a word's end, all that is known is that no longer answer follows.
        boundary = boundaries.between(tokenizer.decode(answer), following) or Boundary.ANY
        if boundary not in key.boundaries:
            key.boundaries[int(boundary)] = sorted(boundaries.tokens[boundary])
        return [*answer, int(boundary)]

    @cache
    def place(choices: tuple[int, ...], following: int | None) -> list[int]:
        for choice in choices:
            answers = key.sets[choice]
            key.sets.append(
                [ended(a, following) if tuple(a) in nested(choices) else a for a in answers]
            )
        return list(range(len(key.sets) - len(choices), len(key.sets)))

    for trial in trials:
        if nested(choices := tuple(key.choices[trial.item])):
            key.choices[trial.item] = place(choices, next(iter(trial.own.after), None))


def _named(name: str, labels: Sequence[str], tokenizer: Tokenizer, seed: int) -> Words:
    """The words that a named set takes from the model's vocabulary."""
    known = sorted({text.strip() for text in tokenizer.vocabulary()})
    known = [word for word in known if word.isalpha() and word == word.lower()]
    if name == "english_verb_number":
        return present_tense_verbs(known)
    random.Random(seed).shuffle(known)
    whole = ([word] for word in known if len(TargetSlot().spell(word, tokenizer)) == 1)
    return dict(zip(labels, whole, strict=False))


def _from_words(
    words: Words,
    trials: Sequence[Trial],
    labels: Sequence[str],
    tokenizer: Tokenizer,
    whole: bool,
    spacing: str,
    rivals: Words,
) -> AnswerKey:
    """With `whole`, a word is kept only if it is one token, which begins none of its `rivals`."""
    by_label = {label.casefold(): [*map(clean, listed)] for label, listed in words.items()}
    listed = {word for texts in by_label.values() for word in texts}
    key = AnswerKey()
    places: dict[tuple[tuple[int, ...], ...], int] = {}

    @cache
    def place(label: str, slot: TargetSlot, capital: bool) -> int:
        def spell(word: str) -> Answer:
            return slot.spell(word[:1].upper() + word[1:] if capital else word, tokenizer)

        texts = by_label.get(label.casefold(), [])
        if capital and whole:
            texts = [*texts, *_OPENING_PAST.get(label.casefold(), ())]
        answers = _answers(label, texts, spell, whole, rivals)
        # Most slots spell a list alike, and the engine sums each set once.
        found = places.setdefault(tuple(map(tuple, answers)), len(key.sets))
        if found == len(key.sets):
            key.sets.append(answers)
        return found

    for trial in trials:
        slot, word = TargetSlot.of(trial.own, spacing), _first_word(trial.own)
        # Where the sentence has `Is`, the answers that are listed as `is` and `are` get capitals.
        capital = word[:1].isupper() and word not in listed and (whole or word.lower() in listed)
        right, wrong = labels[trial.own.label], labels[trial.twin.label]
        first, second = place(right, slot, capital), place(wrong, slot, capital)
        key.choices[trial.item] = [first, second]
        if not whole and set(map(tuple, key.sets[first])) & set(map(tuple, key.sets[second])):
            raise UserError(
                f"`answers`: a word of {right!r} and one of {wrong!r} are the same tokens to this "
                "model, which may ignore case or accents. Remove one."
            )
    return key


def _answers(
    label: str, words: Sequence[str], spell: Callable[[str], Answer], whole: bool, rivals: Words
) -> list[Answer]:
    found = {}
    for word in words:
        if not (tokens := spell(word)) and not whole:
            raise UserError(f"`answers`: this model has no tokens for {word!r}. Remove the word.")
        begins_rival = any(spell(rival)[:1] == tokens for rival in rivals.get(word, ()))
        if not whole or (len(tokens) == 1 and not begins_rival):
            found[tuple(tokens)] = tokens
    if not found:
        raise UserError(f"`answers`: this model has no word for {label!r}. Use `answers: pair`.")
    return list(found.values())


def _first_word(side: Prompt) -> str:
    """The word that the target begins with."""
    return re.split(r"\W", side.text[len(side.lead) :], maxsplit=1)[0]
