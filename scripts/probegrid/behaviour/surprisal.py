"""Each token's surprisal in bits: left to right, or masked in turn (pseudo-log-likelihood)."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from probegrid.engines.engine import Engine
from probegrid.tokens.tokenizer import Encoded

# Causal sentences of up to this many tokens share batches. Longer ones go with those of their size.
_SHORT = 32
# Padding costs only attention, so a batch may have this many places for each computed token.
_PLACES_A_TOKEN = 4


class Cloze(NamedTuple):
    """A masked sentence, the position to predict, and the token that belongs there."""

    ids: tuple[int, ...]
    position: int
    token: int


def token_surprisals(
    engine: Engine, sentences: Sequence[Encoded], scoring: str, mask: int | None
) -> list[np.ndarray]:
    """For each sentence, its tokens' surprisals in bits. A token that is not scored has 0.

    `mask` is the mask token, which a causal model lacks.
    """
    if mask is None:
        return causal_surprisals(engine, [tuple(s.ids) for s in sentences])
    clozes = [clozes_of(sentence, mask, scoring == "pll_word_l2r") for sentence in sentences]
    bits = iter(cloze_surprisals(engine, [cloze for own in clozes for cloze in own]))
    surprisals = [np.zeros(len(sentence.ids)) for sentence in sentences]
    for surprisal, own in zip(surprisals, clozes, strict=True):
        for cloze in own:
            surprisal[cloze.position] = next(bits)
    return surprisals


def causal_surprisals(engine: Engine, sentences: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    """For each sentence, -log2 P(token | the tokens before it). The first token has 0.

    The sentences form a tree of prefixes. Each node is scored once, so sentences have exactly
    the same surprisals up to their first difference.
    """
    nodes: dict[tuple[int, int], int] = {}
    paths: dict[tuple[int, ...], list[int]] = {}
    novel: dict[tuple[int, ...], range] = {}  # The positions that no earlier sentence reached.
    for ids in sorted(set(sentences), key=lambda ids: (_size_class(ids), ids)):
        known, path = len(nodes), [-1]
        for token in ids:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths[ids] = path[1:]
        if positions := range(max(1, len(ids) - (len(nodes) - known)), len(ids)):
            novel[ids] = positions
    inputs, bits = list(novel), np.zeros(len(nodes))

    def score(batch: slice) -> None:
        places: dict[int, tuple[int, int]] = {}  # Where in the batch each prefix is continued.
        asked, questions = [], []
        for index, ids in enumerate(inputs[batch]):
            for position in novel[ids]:
                place = places.setdefault(paths[ids][position - 1], (index, position - 1))
                questions.append((*place, ids[position]))
                asked.append(paths[ids][position])
        bits[asked] = _answer(engine, [ids[:-1] for ids in inputs[batch]], questions)

    costs: list[int] = []
    for alike in (list(group) for _, group in groupby(inputs, _size_class)):
        computed = sum(len(novel[ids]) for ids in alike) / len(alike)
        costs += [math.ceil(max(computed, max(map(len, alike)) / _PLACES_A_TOKEN))] * len(alike)
    for _ in engine.batches(costs, score):
        pass
    return [bits[paths[ids]] for ids in sentences]


def _size_class(ids: Sequence[int]) -> int:
    return (len(ids) // _SHORT).bit_length()


def clozes_of(sentence: Encoded, mask: int, rest_of_word: bool) -> list[Cloze]:
    """One cloze for each token of the text (Salazar et al. 2020).

    With `rest_of_word`, the later tokens of its word are masked too (Kauf and Ivanova 2023).
    """
    ids, words, clozes = sentence.ids, sentence.words, []
    for position, word in enumerate(words):
        if word is None:
            continue
        end = position + 1
        while rest_of_word and end < len(ids) and words[end] == word:
            end += 1
        masked = (*ids[:position], *[mask] * (end - position), *ids[end:])
        clozes.append(Cloze(masked, position, ids[position]))
    return clozes


def cloze_surprisals(engine: Engine, clozes: Sequence[Cloze]) -> np.ndarray:
    """The surprisal [cloze] in bits. Clozes that differ only in their answer share one pass."""
    answers: dict[tuple[tuple[int, ...], int], set[int]] = {}
    for cloze in clozes:
        answers.setdefault((cloze.ids, cloze.position), set()).add(cloze.token)
    inputs = sorted(answers, key=lambda masked: (len(masked[0]), masked))
    found: dict[Cloze, float] = {}

    def score(batch: slice) -> None:
        asked = [
            (index, Cloze(ids, position, token))
            for index, (ids, position) in enumerate(inputs[batch])
            for token in answers[ids, position]
        ]
        questions = [(index, cloze.position, cloze.token) for index, cloze in asked]
        bits = _answer(engine, [ids for ids, _ in inputs[batch]], questions)
        found.update(zip((cloze for _, cloze in asked), bits, strict=True))

    for _ in engine.batches([len(ids) for ids, _ in inputs], score):
        pass
    return np.array([found[cloze] for cloze in clozes])


@torch.no_grad()
def _answer(
    engine: Engine, inputs: Sequence[Sequence[int]], questions: Sequence[tuple[int, int, int]]
) -> list[float]:
    """The surprisal of each question: an input's index, a position in it, and a token."""
    length = max(map(len, inputs))
    padded = [[*ids, *[ids[-1]] * (length - len(ids))] for ids in inputs]
    ids = torch.tensor(padded, device=engine.device)
    sentence, position, token = torch.tensor(questions, device=engine.device).T
    wanted, row = (sentence * length + position).unique(return_inverse=True)
    nats, done = torch.empty(len(token), device=engine.device), 0
    for logits in engine.predictions(ids, wanted):
        here = (row >= done) & (row < done + len(logits))
        nats[here] = -logits.log_softmax(-1)[row[here] - done, token[here]]
        done += len(logits)
    return (nats.cpu().double() / math.log(2)).tolist()
