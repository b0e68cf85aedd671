"""Attention step by step, so that both engines can step in between its parts."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from probegrid.engines.treatments import Component

# By component, a function from its values [token, width] to those that the model goes on with.
Taps = Mapping[Component, Callable[[Tensor], Tensor]]
NO_TAPS: Taps = {}
IN_ATTENTION = ("query", "key", "value", "pattern", "score")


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

    def tap(component: Component, x: Tensor) -> Tensor:
        if component not in taps:
            return x
        by_token = x.transpose(1, 2)
        rows = taps[component](by_token.flatten(2).flatten(0, 1))
        return rows.view(by_token.shape).transpose(1, 2)

    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], dim=1) for x in (k, v))
    scores = tap("query", q) @ tap("key", k).mT * (scale or q.shape[-1] ** -0.5)
    if cap:
        scores = cap * torch.tanh(scores / cap)
    if mask is not None and mask.is_floating_point():
        scores, mask = scores + mask, mask > torch.finfo(mask.dtype).min / 2
    allowed = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device)
    allowed = allowed.tril() if causal else allowed
    scores = scores.masked_fill(~(allowed if mask is None else allowed & mask), -torch.inf)
    scores = tap("score", scores)
    pattern = scores.softmax(-1)
    if "score" in taps:
        pattern = pattern.masked_fill(scores.isneginf().all(-1, keepdim=True), 0)
    return tap("pattern", pattern) @ tap("value", v)
