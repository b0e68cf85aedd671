"""The two ways in which each peer runs the sweep: as its docs show, and tuned."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

from benchmarks.contestants.contest import Contest


class Peer(Protocol):
    def cells(self, own: Tensor, twin: Tensor, contest: Contest) -> Iterator[Tensor]:
        """As its docs show: the logits [pair, token, vocabulary] of each layer and region."""

    def states(self, ids: Tensor) -> list[Tensor]:
        """Every layer's states [sentence, token, width], without running the head."""

    def resume(self, layer: int, ids: Tensor, states: Tensor, read: int) -> Tensor:
        """The logits [sentence, vocabulary] at `read`, from a layer's patched states."""


def documented(peer: Peer, contest: Contest) -> Tensor:
    """log P(right) and log P(wrong) [layer, region, pair, 2], from one whole pass a cell."""
    cells = peer.cells(torch.tensor(contest.own), torch.tensor(contest.twin), contest)
    choices, answers = torch.tensor(contest.choices), _answers(contest)
    outcomes = [_outcomes(logits[:, contest.read], answers, choices) for logits in cells]
    return torch.stack(outcomes).unflatten(0, (len(contest.layers), -1))


def tuned(peer: Peer, contest: Contest) -> Tensor:
    """The same, with both twins' states cached once and a layer's regions in one batch.

    The head runs at one position, and a patch that cannot change the outcome is not run.
    """
    ids, pairs, read = torch.tensor(contest.own + contest.twin), len(contest), contest.read
    choices, answers = torch.tensor(contest.choices), _answers(contest)
    inside = torch.zeros(len(contest.positions), ids.shape[1], dtype=torch.bool)
    for row, positions in zip(inside, contest.positions.values(), strict=True):
        row[positions] = True
    states = peer.states(ids)
    last = len(states) - 1
    clean = _outcomes(peer.resume(last, ids[:pairs], states[last][:pairs], read), answers, choices)
    outcomes = clean.repeat(len(contest.layers), len(inside), 1, 1)
    for layer, table in zip(contest.layers, outcomes, strict=True):
        own, twin = states[layer].chunk(2)
        changed = inside[:, None] & (own != twin).any(-1)
        region, pair = (changed[..., read] if layer == last else changed.any(-1)).nonzero().T
        if len(pair):
            patched = torch.where(inside[region, :, None], twin[pair], own[pair])
            logits = peer.resume(layer, ids[pair], patched, read)
            table[region, pair] = _outcomes(logits, answers, choices[pair])
    return outcomes


def _answers(contest: Contest) -> list[Tensor]:
    return [torch.tensor(tokens) for tokens in contest.answers]


def _outcomes(logits: Tensor, answers: list[Tensor], choices: Tensor) -> Tensor:
    sets = torch.stack([logits[:, tokens].logsumexp(-1) for tokens in answers], 1)
    return sets.gather(1, choices) - logits.logsumexp(-1, keepdim=True)
