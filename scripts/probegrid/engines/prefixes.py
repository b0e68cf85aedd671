"""The tokens that a causal model must compute, where sentences share their beginnings."""

from typing import NamedTuple

import torch
from torch import Tensor


class Prefixes(NamedTuple):
    """One row for each distinct prefix. Tokens are numbered through the batch's sentences."""

    tokens: Tensor  # [row]: the first token that ends this prefix
    slots: Tensor  # [sentence, token]: each token's row


def share_prefixes(ids: Tensor, wanted: Tensor) -> Prefixes:
    """The prefixes of `ids` [sentence, token] that the `wanted` tokens depend on.

    Any other token, such as padding, gets row 0. No wanted token attends to it.

    >>> share_prefixes(torch.tensor([[5, 6, 7], [5, 8, 8]]), torch.tensor([2, 4])).slots.tolist()
    [[0, 1, 3], [0, 2, 0]]
    """
    asked = torch.zeros_like(ids).flatten().index_fill_(0, wanted, 1).view_as(ids)
    needed = (asked.flip(1).cumsum(1).flip(1) > 0).flatten().nonzero()[:, 0]
    prefix, numbers = torch.zeros_like(ids[:, 0]), []
    for position, column in enumerate(ids.T):
        prefix = (column * len(ids) + prefix).unique(return_inverse=True)[1]
        numbers.append(position * len(ids) + prefix)
    distinct, rows = torch.stack(numbers, 1).flatten()[needed].unique(return_inverse=True)
    tokens = torch.empty_like(distinct).scatter_reduce_(0, rows, needed, "amin", include_self=False)
    return Prefixes(tokens, torch.zeros_like(asked).put_(needed, rows))
