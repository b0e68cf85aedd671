"""Which token states the tuned engine must compute, and which copies share them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from probegrid.engines.interface import Patches


@dataclass(frozen=True)
class Grid:
    """Sentences of one length over a table of distinct rows.

    `slots` [sentence, token] gives each token's row; None means that no row is shared.
    """

    length: int
    slots: Tensor | None = None

    def spread(self, rows: Tensor) -> Tensor:
        """[row, width] to [sentence, token, width]."""
        if self.slots is not None:
            rows = rows.index_select(0, self.slots.flatten())
        return rows.unflatten(0, (-1, self.length))

    def pick(self, rows: Tensor, tokens: Tensor | None) -> Tensor:
        """The rows of some tokens, which are numbered through all sentences. None is all."""
        if tokens is None:
            return self.spread(rows).flatten(0, 1)
        return rows[tokens if self.slots is None else self.slots.flatten()[tokens]]


@dataclass(frozen=True)
class Sharing:
    """The rows at the patched layer, and the tokens whose states differ in the layers above."""

    rows: Tensor
    at_patch: Grid
    above: Grid
    distinct: Tensor | None


def share_rows(patches: Patches, causal: bool) -> Sharing:
    """At the patched layer, copies share every unpatched token with their sentence.

    Above it, a masked model's tokens all differ. A causal model's are clean up to the first
    patched one, so the clean sentences run along, after the copies, as far as they are needed.
    """
    sentences, length, _ = patches.clean.shape
    source, device = patches.source, patches.clean.device
    changed = (patches.patched != patches.clean[source]).any(-1)
    rows = torch.cat([patches.clean.flatten(0, 1), patches.patched[changed]])
    clean_slots = torch.arange(sentences * length, device=device).view(sentences, length)
    slots = torch.where(changed, _number(changed) + sentences * length, clean_slots[source])
    if not causal:
        return Sharing(rows, Grid(length, slots), Grid(length), None)

    own = changed.cumsum(1) > 0
    borrowers = torch.zeros_like(clean_slots).index_add_(0, source, (~own).long())
    distinct = torch.cat([own, borrowers > 0])
    # A clean token that nobody borrows gets some row; no needed token attends to it.
    above = _number(distinct).clamp_(min=0)
    above[: len(source)] = torch.where(own, above[: len(source)], above[len(source) :][source])
    return Sharing(
        rows,
        Grid(length, torch.cat([slots, clean_slots])),
        Grid(length, above),
        distinct.flatten().nonzero()[:, 0],
    )


def _number(mask: Tensor) -> Tensor:
    """Counts the true entries from 0, in reading order."""
    return mask.flatten().cumsum(0).view_as(mask) - 1
