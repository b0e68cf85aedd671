"""Each token's surprisal in bits: left to right, or masked in turn (pseudo-log-likelihood).

A token's scores are its surprisal, the entropy of its prediction, and its surprisal by the logit
lens of each of some `layers`.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from probegrid.behaviour.words import ENTROPY, SURPRISAL
from probegrid.engines.engine import Engine
from probegrid.tokens.tokenizer import Boundary, Encoded

# Causal sentences of up to this many tokens share batches. Longer ones go with those of their size.
_SHORT = 32
# Padding costs only attention, so a batch may have this many places for each computed token.
_PLACES_A_TOKEN = 4


# The tokens of each kind of word boundary.
Members = Mapping[Boundary, Collection[int]]


class Cloze(NamedTuple):
    """A masked sentence, the position to predict, and the token that belongs there."""

    ids: tuple[int, ...]
    position: int
    token: int


def token_scores(
    engine: Engine,
    sentences: Sequence[Encoded],
    scoring: str,
    mask: int | None,
    members: Members | None = None,
    layers: Sequence[int] = (),
) -> list[np.ndarray]:
    """Returns each sentence's scores [token, column] in bits. A token that is not scored has 0.

    `mask` is the mask token, which a causal model lacks. `members` is needed if any sentence has
    `boundaries`.
    """
    if mask is None:
        return causal_scores(engine, sentences, members or {}, layers)
    clozes = [clozes_of(sentence, mask, scoring == "pll_word_l2r") for sentence in sentences]
    bits = iter(cloze_scores(engine, [cloze for fillings in clozes for cloze in fillings], layers))
    scores = [np.zeros((len(sentence.ids), 2 + len(layers))) for sentence in sentences]
    for of_sentence, fillings in zip(scores, clozes, strict=True):
        for cloze in fillings:
            of_sentence[cloze.position] = next(bits)
    return scores


def causal_scores(
    engine: Engine, sentences: Sequence[Encoded], members: Members, layers: Sequence[int] = ()
) -> list[np.ndarray]:
    """For each sentence, -log2 P(token | the tokens before it). The first token has 0.

    A boundary's surprisal is added to the token before it, and taken off the token after it
    (Pimentel and Meister 2024).

    The sentences form a tree of prefixes, whose leaves include the boundaries. Each node is scored
    once, so sentences have exactly the same surprisals up to their first difference.
    """
    nodes: dict[tuple[int, int], int] = {}  # By the parent, and the token or boundary after it.
    paths: list[list[int]] = [[] for _ in sentences]
    inputs: list[list[int]] = []
    novel: list[list[tuple[int, int, int]]] = []  # Each input's position, node and what follows.
    classes: list[int] = []
    due: set[int] = set()
    order = sorted(enumerate(sentences), key=lambda each: (_size_class(each[1].ids), each[1].ids))
    for index, sentence in order:
        path = [-1]
        for token in sentence.ids:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths[index] = path = path[1:]
        first = max(0, sentence.scored.start - 1) if sentence.scored else 0
        steps = [*enumerate(sentence.ids[first + 1 :], first), *sentence.boundaries.items()]
        if new := [
            (at, path[at], following)
            for at, following in steps
            if nodes.setdefault((path[at], following), len(nodes)) not in due
        ]:
            due.update(nodes[parent, following] for _, parent, following in new)
            inputs.append(sentence.ids[: max(new)[0] + 1])
            novel.append(new)
            classes.append(_size_class(sentence.ids))
    bits, sets = np.zeros((len(nodes), 2 + len(layers))), _indicators(members, engine.device)

    def score(batch: slice) -> None:
        places: dict[int, tuple[int, int]] = {}  # Where in the batch each prefix is continued.
        asked, questions = [], []
        for index, new in enumerate(novel[batch]):
            for at, parent, following in new:
                questions.append((*places.setdefault(parent, (index, at)), following))
                asked.append(nodes[parent, following])
        bits[asked] = _answer(engine, inputs[batch], questions, layers, sets)

    costs: list[int] = []
    for _, group in groupby(range(len(inputs)), classes.__getitem__):
        alike = [(len(inputs[n]), len({at for at, _, _ in novel[n]})) for n in group]
        computed = sum(positions for _, positions in alike) / len(alike)
        costs += [math.ceil(max(computed, max(alike)[0] / _PLACES_A_TOKEN))] * len(alike)
    for _ in engine.batches(costs, score):
        pass
    scores, is_surprisal = [bits[path] for path in paths], np.arange(bits.shape[1]) != ENTROPY
    for found, sentence, path in zip(scores, sentences, paths, strict=True):
        places = np.array([*sentence.boundaries], dtype=int)
        moved = bits[[nodes[path[at], kind] for at, kind in sentence.boundaries.items()]]
        found[places] += moved * is_surprisal
        followed = places + 1 < len(found)
        found[places[followed] + 1] -= moved[followed] * is_surprisal
    return scores


def _indicators(members: Members, device: torch.device) -> torch.Tensor | None:
    """[token, boundary]: 1 where the token is of the boundary. A `Boundary` indexes the columns."""
    if not members:
        return None
    sets = torch.zeros(max(map(max, members.values())) + 1, len(Boundary))
    for boundary, tokens in members.items():
        sets[list(tokens), int(boundary)] = 1
    return sets.to(device)


def _size_class(ids: Sequence[int]) -> int:
    return (len(ids) // _SHORT).bit_length()


def clozes_of(sentence: Encoded, mask: int, rest_of_word: bool) -> list[Cloze]:
    """One cloze for each token of the text (Salazar et al. 2020).

    With `rest_of_word`, the later tokens of its word are masked too (Kauf and Ivanova 2023).
    """
    ids, words, clozes = sentence.ids, sentence.words, []
    for position, word in enumerate(words):
        if word is None or (sentence.scored and position not in sentence.scored):
            continue
        end = position + 1
        while rest_of_word and end < len(ids) and words[end] == word:
            end += 1
        masked = (*ids[:position], *[mask] * (end - position), *ids[end:])
        clozes.append(Cloze(masked, position, ids[position]))
    return clozes


def cloze_scores(engine: Engine, clozes: Sequence[Cloze], layers: Sequence[int] = ()) -> np.ndarray:
    """The scores [cloze, column]. Clozes that differ only in their answer share one pass."""
    answers: dict[tuple[tuple[int, ...], int], set[int]] = {}
    for cloze in clozes:
        answers.setdefault((cloze.ids, cloze.position), set()).add(cloze.token)
    inputs = sorted(answers, key=lambda masked: (len(masked[0]), masked))
    found: dict[Cloze, np.ndarray] = {}

    def score(batch: slice) -> None:
        asked = [
            (index, Cloze(ids, position, token))
            for index, (ids, position) in enumerate(inputs[batch])
            for token in answers[ids, position]
        ]
        questions = [(index, cloze.position, cloze.token) for index, cloze in asked]
        bits = _answer(engine, [ids for ids, _ in inputs[batch]], questions, layers)
        found.update(zip((cloze for _, cloze in asked), bits, strict=True))

    for _ in engine.batches([len(ids) for ids, _ in inputs], score):
        pass
    return np.array([found[cloze] for cloze in clozes])


@torch.no_grad()
def _answer(
    engine: Engine,
    inputs: Sequence[Sequence[int]],
    questions: Sequence[tuple[int, int, int]],
    layers: Sequence[int],
    sets: torch.Tensor | None = None,
) -> np.ndarray:
    """The scores of each question: an input's index, a position, and a token or a boundary."""
    length = max(map(len, inputs))
    padded = [[*ids, *[ids[-1]] * (length - len(ids))] for ids in inputs]
    ids = torch.tensor(padded, device=engine.device)
    sentence, position, token = torch.tensor(questions, device=engine.device).T
    wanted, row = (sentence * length + position).unique(return_inverse=True)
    nats = torch.empty(len(token), 2 + len(layers), device=engine.device)
    outputs = engine.lenses(ids, wanted, layers) if layers else [engine.predictions(ids, wanted)]
    for column, pieces in zip([*range(2, 2 + len(layers)), SURPRISAL], outputs, strict=True):
        done = 0
        for logits in pieces:
            here = (row >= done) & (row < done + len(logits))
            rows, asked = row[here] - done, token[here]
            # Each pass over the vocabulary costs a tenth of the head, so there are few.
            shares = logits.softmax(-1)
            total = logits.amax(-1) - shares.amax(-1).log()
            found = logits[rows, asked.clamp(min=0)] - total[rows]
            if sets is not None:
                sums = shares[:, : len(sets)] @ sets
                found = torch.where(asked < 0, sums[rows, asked.clamp(max=-1)].log(), found)
            nats[here, column] = -found
            if column == SURPRISAL:
                nats[here, ENTROPY] = (total - shares.mul_(logits).nansum(-1))[rows]
            done += len(logits)
    return nats.cpu().double().numpy() / math.log(2)
