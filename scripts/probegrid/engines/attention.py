"""Attention step by step, so that both engines can step in between its parts."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# By component, a function from its values [token, width] to those that the model goes on with.
Taps = Mapping[str, Callable[[Tensor], Tensor]]
NO_TAPS: Taps = {}


def tapped_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    taps: Taps,
    causal: bool = False,
    mask: Tensor | None = None,
    scale: float | None = None,
    cap: float | None = None,
) -> Tensor:
    """Returns the heads' outputs. They and q, k and v are [sentence, head, token, head width].

    `mask` [..., query, key] is true where a token may attend, or else is added to the scores.
    `cap` is Gemma's soft bound on the scores.
    """

    q, k, v = _tapped_inputs(q, k, v, taps)
    bias = None
    if mask is not None and mask.is_floating_point():
        bias, mask = mask, mask > torch.finfo(mask.dtype).min / 2
    allowed = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device)
    allowed = allowed.tril() if causal else allowed
    allowed = allowed if mask is None else allowed & mask
    if not (cap or taps.keys() & {"score", "pattern"}):  # The fused kernel makes no pattern.
        given = allowed if bias is None else bias.to(q.dtype).masked_fill(~allowed, -torch.inf)
        return F.scaled_dot_product_attention(q, k, v, given, scale=scale)
    # On a long prompt these [sentence, head, query, key] outweigh the model, so few live at once.
    scores = (q @ k.mT).mul_(scale or q.shape[-1] ** -0.5)
    if cap:
        scores = cap * scores.div_(cap).tanh_()
    if bias is not None:
        scores += bias
    scores = _tap(taps, "score", scores.masked_fill_(~allowed, -torch.inf))
    pattern = scores.softmax(-1)
    if "score" in taps:
        pattern = pattern.masked_fill(scores.amax(-1, keepdim=True).isneginf(), 0)
    del scores
    return _tap(taps, "pattern", pattern) @ v


class Past(NamedTuple):
    """One block's keys and values [prefix, key head, token, head width] of tokens that are done.

    Sentence i of a batch goes on from prefix i modulo their number.
    """

    keys: Tensor
    values: Tensor

    @property
    def length(self) -> int:
        """The tokens of each prefix."""
        return self.keys.shape[2]


def attention_after(
    past: Past,
    taps: Taps,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor,
    scale: float | None,
    cap: float | None,
) -> Tensor:
    """As `tapped_attention`, for tokens that follow a `past`, which is never copied.

    `mask` [query, key] has the past's keys first.
    """
    prefixes, shared = past.keys.shape[:2]
    q, k, v = _tapped_inputs(q, k, v, taps)
    q = q * (scale or q.shape[-1] ** -0.5)

    def by_prefix(x: Tensor) -> Tensor:
        return x.unflatten(1, (shared, -1)).unflatten(0, (-1, prefixes))

    early = torch.einsum("spkgtw,pklw->spkgtl", by_prefix(q), past.keys)
    scores = torch.cat([early.flatten(2, 3).flatten(0, 1), q @ k.mT], -1)
    scores = cap * torch.tanh(scores / cap) if cap else scores
    weights = scores.masked_fill_(~mask, -torch.inf).softmax(-1)
    early = torch.einsum("spkgtl,pklw->spkgtw", by_prefix(weights[..., : past.length]), past.values)
    return early.flatten(2, 3).flatten(0, 1) + weights[..., past.length :] @ v


def _tapped_inputs(q: Tensor, k: Tensor, v: Tensor, taps: Taps) -> tuple[Tensor, Tensor, Tensor]:
    """Each head gets its own key and value."""
    if (copies := q.shape[1] // k.shape[1]) > 1:
        k, v = (x.repeat_interleave(copies, dim=1) for x in (k, v))
    return _tap(taps, "query", q), _tap(taps, "key", k), _tap(taps, "value", v)


def _tap(taps: Taps, component: str, x: Tensor) -> Tensor:
    if component not in taps:
        return x
    by_token = x.transpose(1, 2)
    rows = taps[component](by_token.flatten(2).flatten(0, 1))
    return rows.view(by_token.shape).transpose(1, 2)
