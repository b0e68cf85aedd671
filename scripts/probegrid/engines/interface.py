"""What both engines offer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


@dataclass(frozen=True)
class Patches:
    """Edited copies of one layer's states, for a batch of sentences of one length."""

    layer: int
    ids: Tensor  # [sentence, token]
    clean: Tensor  # [sentence, token, width]
    read: Tensor  # [sentence]: the position whose prediction is wanted
    source: Tensor  # [patch]: the sentence that each copy was made from
    patched: Tensor  # [patch, token, width]


class Engine(Protocol):
    blocks: int
    causal: bool
    device: torch.device

    def states(self, ids: Tensor, wanted: Tensor | None = None) -> Iterator[Tensor]:
        """Each layer's states [sentence, token, width], from layer 0 up.

        With `wanted` [sentence, token], only those tokens' states need be right.
        """

    def resume(self, patches: Patches) -> Tensor:
        """The logits [patch, vocabulary] that follow from the patched states."""
